"""An entry is a function that Python calls. This file has what all share, and the one for rows.

An entry takes only the workspace. Its arguments are integers and addresses at the start of that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import ops
from autograd.compiler.ir import Function, Index, Int, Module, vector
from autograd.compiler.layout import ARGUMENTS, Layout
from autograd.compiler.registers import Lanes, Register, Variable
from autograd.compiler.schedule import Schedule, Unrolled
from autograd.compiler.sweep import Sweep
from autograd.reals import Array

# Optimising triples the time to compile, so long unrolled code goes without. Its length is counted
# in operands of arithmetic, and any other op comes to about six of those.
OPTIMISE_UP_TO = 32_000
_ARITHMETIC = {ops.add, ops.sub, ops.mul, ops.neg, ops.dot, ops.total}

# Tables of these types are read where they lie: the LLVM type, and the way to a double.
_ELEMENTS = {np.dtype("f8"): ("double", "bitcast"), np.dtype("f4"): ("float", "fpext")}
_ELEMENTS |= {np.dtype(f"i{size}"): (f"i{8 * size}", "sitofp") for size in (1, 2, 4, 8)}
_ELEMENTS |= {np.dtype(f"u{size}"): (f"i{8 * size}", "uitofp") for size in (1, 2, 4, 8)}


def readable(table: Array) -> Array:
    """Return `table` as rows that machine code can read, copied only if it must be."""
    dtype: Any = (
        table.dtype if table.dtype in _ELEMENTS else np.uint8 if table.dtype == bool else float
    )
    return np.ascontiguousarray(table, dtype)


class Entry:
    """The IR of one program."""

    def __init__(self, schedule: Schedule, layout: Layout) -> None:
        self.schedule, self.layout = schedule, layout
        blocks = [stage.refs for stage in schedule.stages if isinstance(stage, Unrolled)]
        steps = [schedule.step(ref) for refs in blocks for ref in refs]
        unrolled = sum(len(refs) if op in _ARITHMETIC else 6 for op, refs in steps)
        self.module = Module(optimise=unrolled <= OPTIMISE_UP_TO)
        self.code = Function(self.module)
        self.sweep = Sweep(self.module, schedule, layout)
        self.one = Lanes(self.code, 1)
        self.name = ""

    def arguments(self, count: int) -> list[Int]:
        code = self.code
        return [code.load_int(code.pointer(ARGUMENTS + i, "i64")) for i in range(count)]

    def element(self, address: Int, at: Index, kind: str = "double", count: int = 1) -> str:
        """Return a pointer to `count` elements of the array at `address`."""
        array = self.code.let(f"inttoptr i64 {address} to {kind}*")
        return self.code.pointer(at, vector(count, kind), array, kind)

    def finish(self, result: object) -> None:
        self.code.do(f"ret double {result}")
        self.name = self.module.define(self.code, "double")

    def load_tile(
        self, tables: Sequence[tuple[Int, Array]], start: Index, count: Index, order: Int | None
    ) -> None:
        """Turn `count` rows into the inputs' slots. Spare lanes repeat the last row."""
        code, layout = self.code, self.layout
        for v, lane in self.sweep.lanes(code):
            rows = [start + code.least(lane + i, count + -1) for i in range(v.count)]
            if order is not None:
                rows = [code.load_int(self.element(order, row, "i64")) for row in rows]
            slot = layout.values + lane
            for address, like in tables:
                self._load_columns(v, address, like, rows, slot)
                slot += like.shape[1] * layout.tile
            v.store(0.0, layout.fault + lane)

    def _load_columns(
        self, v: Lanes, address: Int, like: Array, rows: Sequence[Index], slot: Index
    ) -> None:
        code, tile = self.code, self.layout.tile
        (kind, convert), columns = _ELEMENTS[like.dtype], like.shape[1]

        def read(row: Index, k: Index, n: int) -> str:
            x = code.load(vector(n, kind), self.element(address, row * columns + k, kind, n))
            return code.let(f"{convert} {vector(n, kind)} {x} to {vector(n)}")

        squares = columns - columns % v.count
        for k in code.range(0, squares, v.count, unroll=8 // v.count):
            square = [Register(v, read(row, k, v.count)) for row in rows]
            for i, column in enumerate(v.transpose(square)):
                v.store(column, slot + (k + i) * tile)
        for k in code.range(squares, columns):
            v.store(v.pack([read(row, k, 1) for row in rows]), slot + k * tile)


class Rows(Entry):
    """Evaluates each row of a table. Returns NaN if any result is not finite, and otherwise 0.

    Arguments: the table, where the values go, where the gradients go, and the number of rows.
    """

    def __init__(self, schedule: Schedule, layout: Layout, *, gradient: bool) -> None:
        super().__init__(schedule, layout)
        code, one, width = self.code, self.one, schedule.tape.width
        table, values, gradients, n = self.arguments(4)
        results = [(values, self.sweep.value_at(schedule.outputs[0]), len(schedule.outputs))]
        if gradient:
            results.append((gradients, layout.adjoints, width))
        check = Variable(one)
        for start in code.range(0, n, layout.tile):
            count = code.least(layout.tile, n - start)
            self.load_tile([(table, np.zeros((0, width)))], start, count, None)
            for v, lane in self.sweep.lanes(code):
                v.store(1.0, layout.seed + lane)
            self.sweep.write(code, backward=gradient)
            for lane in code.range(0, count):
                fault = one.load(layout.fault + lane)
                for address, slots, columns in results:
                    for j in code.range(0, columns, unroll=4):
                        y = one.load(slots + j * layout.tile + lane) - fault
                        code.store("double", y, self.element(address, (start + lane) * columns + j))
                        check.set(one.fma(y, 0.0, check.get()))
            if gradient:
                for at in code.range(0, width * layout.tile, layout.lanes):
                    Lanes(code, layout.lanes).store(0.0, layout.adjoints + at)
        self.finish(check.get())
