"""The two functions that Python calls: one evaluates rows, and one takes steps of descent.

Each takes only the workspace. Its other arguments are integers and addresses at the start of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd import ops
from autograd.compiler.ir import Function, Index, Int, Module, vector
from autograd.compiler.layout import Layout
from autograd.compiler.machine import host
from autograd.compiler.registers import Lanes, Register
from autograd.compiler.schedule import Schedule, Unrolled
from autograd.compiler.sweep import Sweep
from autograd.reals import Array

ARGUMENTS = 1  # where they start in the workspace
OPTIMISE_UP_TO = 16_000  # unrolled steps; optimising triples the time to compile

Update = Callable[..., Sequence[Any]]

# Tables of these types are read where they lie: the LLVM type, and the way to a double.
_ELEMENTS = {np.dtype("f8"): ("double", "bitcast"), np.dtype("f4"): ("float", "fpext")}
_ELEMENTS |= {np.dtype(f"i{size}"): (f"i{8 * size}", "sitofp") for size in (1, 2, 4, 8)}
_ELEMENTS |= {np.dtype(f"u{size}"): (f"i{8 * size}", "uitofp") for size in (1, 2, 4, 8)}


def readable(table: Array) -> Array:
    """Return `table` as rows that machine code can read, copied only if it must be."""
    dtype = table.dtype if table.dtype in _ELEMENTS else np.uint8 if table.dtype == bool else float
    return np.ascontiguousarray(table, dtype)


class Entry:
    """The IR of one program."""

    def __init__(self, schedule: Schedule, layout: Layout) -> None:
        self.schedule, self.layout = schedule, layout
        unrolled = sum(len(stage.refs) for stage in schedule.stages if isinstance(stage, Unrolled))
        self.module = Module(optimise=unrolled <= OPTIMISE_UP_TO)
        self.code = Function(self.module)
        self.sweep = Sweep(self.module, schedule, layout)
        self.one = Lanes(self.code, 1)
        self.name = ""

    def _arguments(self, count: int) -> list[Int]:
        code = self.code
        return [code.load_int(code.pointer(ARGUMENTS + i, "i64")) for i in range(count)]

    def _array(self, address: Int, kind: str = "double") -> str:
        return self.code.let(f"inttoptr i64 {address} to {kind}*")

    def _finish(self, result: object) -> Entry:
        self.code.do(f"ret double {result}")
        self.name = self.module.define(self.code, "double")
        return self

    def _load_tile(
        self, tables: Sequence[tuple[Int, Array]], row_of: Callable[[Index], Index], count: Index
    ) -> None:
        """Turn `count` rows into the inputs' slots. Spare lanes repeat the last row."""
        code, layout = self.code, self.layout
        for v, lane in self.sweep.lanes(code):
            rows = [row_of(code.least(lane + i, count + -1)) for i in range(v.count)]
            slot = layout.values + lane
            for address, like in tables:
                (kind, convert), columns = _ELEMENTS[like.dtype], like.shape[1]
                base = self._array(address, kind)

                def read(at: Index, n: int) -> str:
                    stored = vector(n, kind)  # noqa: B023
                    x = code.load(stored, code.pointer(at, stored, base, kind))  # noqa: B023
                    return code.let(f"{convert} {stored} {x} to {vector(n)}")  # noqa: B023

                squares = columns - columns % v.count
                for k in code.range(0, squares, v.count, unroll=8 // v.count):
                    square = [Register(v, read(row * columns + k, v.count)) for row in rows]
                    for i, column in enumerate(v.transpose(square)):
                        v.store(column, slot + (k + i) * layout.tile)
                for k in code.range(squares, columns):
                    column = v.pack([read(row * columns + k, 1) for row in rows])
                    v.store(column, slot + k * layout.tile)
                slot += columns * layout.tile
            v.store(0.0, layout.fault + lane)

    def evaluate(self, like: Array, *, gradient: bool) -> Entry:
        """Arguments: rows, values, gradients, count. Returns NaN if any result is not finite."""
        code, layout, one = self.code, self.layout, self.one
        table, values, gradients, n = self._arguments(4)
        check = code.variable("double", "0.0")
        outputs = [
            (values, self.sweep.value_at(self.schedule.outputs[0]), len(self.schedule.outputs))
        ]
        if gradient:
            outputs.append((gradients, layout.adjoints, self.schedule.tape.width))
        for start in code.range(0, n, layout.tile):
            count = code.least(layout.tile, n - start)
            self._load_tile([(table, like)], lambda lane: start + lane, count)  # noqa: B023
            for v, lane in self.sweep.lanes(code):
                v.store(1.0, layout.seed + lane)
            self.sweep.write(code, backward=gradient)
            for lane in code.range(0, count):
                fault = one.load(layout.fault + lane)
                for address, slots, columns in outputs:
                    for j in code.range(0, columns, unroll=4):
                        y = one.load(slots + j * layout.tile + lane) - fault
                        at = code.pointer(
                            (start + lane) * columns + j, "double", self._array(address)
                        )
                        code.store("double", y, at)
                        so_far = Register(one, code.load("double", check))
                        code.store("double", one.fma(y, 0.0, so_far), check)
            if gradient:
                for at in code.range(0, self.schedule.tape.width * layout.tile, layout.lanes):
                    Lanes(code, layout.lanes).store(0.0, layout.adjoints + at)
        return self._finish(code.load("double", check))

    def descend(self, like: Sequence[Array], update: Update | None, rates: int = 0) -> Entry:
        """Arguments: order, rates, losses, n, batch, first, steps, low, high, then the tables.

        Takes `steps` batches from `order`, starting `first` rows into an epoch of `n`. Only rows
        `low` to `high` of each batch are worked on, so that a huge batch can be done in pieces.
        Without `update`, the batch's gradient is left in the workspace.
        """
        code, layout, one = self.code, self.layout, self.one
        order, rate_table, losses, n, batch, first, steps, low, high, *tables = self._arguments(
            9 + len(like)
        )
        taken, into_epoch = code.variable("i64", 0), code.variable("i64", first)
        for step in code.range(0, steps):
            done, offset = code.load_int(taken), code.load_int(into_epoch)
            size = code.least(batch, n - offset)
            share = 1.0 / one.let(f"sitofp i64 {size} to double")
            wide = Lanes(code, layout.lanes)
            loss = code.variable(wide.kind, "zeroinitializer")
            for start in code.range(low, code.least(high, size), layout.tile):
                count = code.least(layout.tile, code.least(high, size) - start)

                def row_of(lane: Index, start: Index = done + start) -> Index:
                    return code.load_int(
                        code.pointer(start + lane, "i64", self._array(order, "i64"), "i64")
                    )

                self._load_tile(list(zip(tables, like)), row_of, count)
                for v, lane in self.sweep.lanes(code):
                    v.store(
                        v.select(v.below(count - lane), v.repeat(share), 0.0), layout.seed + lane
                    )
                self.sweep.write(code, backward=True)
                for v, lane in self.sweep.lanes(code):
                    y = v.load(self.sweep.value_at(self.schedule.outputs[0]) + lane)
                    y = v.select(v.below(count - lane), y, 0.0) + v.load(layout.fault + lane)
                    code.store(v.kind, y + Register(v, code.load(v.kind, loss)), loss)
            by_lane = wide.unpack(Register(wide, code.load(wide.kind, loss)))
            before = one.broadcast(step, self._array(losses))
            total = sum((Register(one, x) for x in by_lane), before)
            code.store("double", total, code.pointer(step, "double", self._array(losses)))
            with code.when(high, "sge", size):
                self._gather()
                if update:
                    self._update(update, self._array(rate_table), step * rates, rates)
            code.store("i64", done + size, taken)
            code.store("i64", code.select(offset + size, "eq", n, 0, offset + size), into_epoch)
        return self._finish("0.0")

    def _aliases(self) -> Any:
        """Loop over the (alias, home) pairs in theta."""
        schedule, code = self.schedule, self.code
        pairs = np.column_stack(
            [schedule.aliases, schedule.homes[schedule.sources[schedule.aliases]]]
        )
        start = self.layout.table + self.module.tabulate(pairs.ravel().tolist())
        for at in code.range(start, start + pairs.size, 2):
            yield [code.load_int(code.pointer(at + i, "i64")) for i in range(2)]

    def _gather(self) -> None:
        """Bring each leaf's gradient together at its home."""
        layout, one, v = self.layout, self.one, Lanes(self.code, self.layout.lanes)
        for i in self.code.range(0, self.schedule.loose_count * (v.count > 1), v.count):
            square = [layout.lane_gradient + (i + j) * v.count for j in range(v.count)]
            v.store(
                v.evaluate(ops.total, v.transpose([v.load(at) for at in square])),
                layout.gradient + i,
            )
            for at in square:
                v.store(0.0, at)
        for alias, home in self._aliases():
            at = layout.gradient + home
            one.store(one.load(at) + one.load(layout.gradient + alias), at)

    def _update(self, update: Update, table: str, row: Index, count: int) -> None:
        layout, v = self.layout, Lanes(self.code, host().lanes)
        rates = [v.broadcast(row + i, table) for i in range(count)]
        # With one row a step, even this loop's branch is a tenth of a small net's time.
        unroll = 32 if layout.tile == 1 else 1
        for i in self.code.range(0, self.schedule.updated_count, v.count, unroll):
            places = [start + i for start in (layout.theta, *layout.memory)]
            w, *memory = map(v.load, places)
            for at, new in zip(places, update(w, v.load(layout.gradient + i), memory, *rates)):
                v.store(new, at)
            v.store(0.0, layout.gradient + i)
        for alias, home in self._aliases():
            self.one.store(self.one.load(layout.theta + home), layout.theta + alias)
