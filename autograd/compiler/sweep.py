"""Writes the forward and backward pass over one tile of rows.

An adjoint is the gradient of a varying number. Whatever reads one from memory also clears it,
so the next tile finds zeros.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from autograd import ops
from autograd.compiler.ir import Function, Index, Module
from autograd.compiler.layout import Layout
from autograd.compiler.matrix import Product
from autograd.compiler.registers import Lanes, Operand, Register
from autograd.compiler.schedule import Loop, Matrix, Schedule, Unrolled, round_up
from autograd.lenient import CAN_RAISE, LenientOp
from autograd.rule import Op


def _risk(v: Lanes, op: Op, xs: Sequence[Operand], y: Operand) -> Operand | None:
    """Return a number that is not finite wherever Python might raise, if it ever might."""
    if op is ops.div:  # not `y`, as a masked logit may be divided
        if isinstance(xs[1], float) and xs[1]:
            return None
        return v.select(v.test(xs[1], "oeq", 0.0), math.nan, 0.0)
    return y if op in CAN_RAISE or not (op.built_in or isinstance(op, LenientOp)) else None


def _chain(
    v: Lanes, op: Op, operand: int, local: Operand, upstream: Operand, so_far: Operand | None
) -> Any:
    """Return so_far + local × upstream, for the adjoint of `operand`."""
    # Where a product's 0 × ∞ is rare it is left to give NaN, and the plain engine redoes the row.
    # It is not rare for a leaf that scales masked logits.
    rare = op in (ops.dot, ops.times, ops.exp) or (op is ops.mul and operand >= 0)
    if rare or isinstance(local, float):
        if so_far is not None:
            return v.fma(local, upstream, so_far)
        return v.binary("fmul", local, upstream)
    term = v.evaluate(ops.times, (local, upstream))
    return term if so_far is None else v.binary("fadd", so_far, term)


def _is_zero(x: Operand) -> bool:
    return isinstance(x, float) and not x


class Sweep:
    """The passes of one program."""

    def __init__(self, module: Module, schedule: Schedule, layout: Layout) -> None:
        self.module, self.schedule, self.layout = module, schedule, layout
        self.wanted = set(schedule.outputs)  # values that are read from memory
        self.spilled: set[int] = set()  # adjoints that are added to in memory

    def value_at(self, ref: int) -> int:
        if ref < 0:
            return self.layout.theta + int(self.schedule.homes[~ref])
        self.wanted.add(ref)
        return self.layout.values + self.schedule.slot(ref) * self.layout.tile

    def adjoint_at(self, ref: int) -> int:
        if ref < 0:
            return self.layout.lane_gradient + int(self.schedule.homes[~ref]) * self.layout.lanes
        self.spilled.add(ref)
        return self.layout.adjoints + self.schedule.slot(ref) * self.layout.tile

    def lanes(self, code: Function) -> Iterator[tuple[Lanes, Index]]:
        """Loop over the vectors of a tile."""
        for lane in code.range(0, self.layout.tile, self.layout.lanes):
            yield Lanes(code, self.layout.lanes), lane

    def write(self, code: Function, *, backward: bool) -> None:
        """Write the passes into `code`. The backward pass starts from the first output."""
        calls: list[Callable[[], None]] = []
        block: _Block | None = None

        def unrolled() -> _Block:
            nonlocal block
            if block is None:
                block = _Block(self)
                calls.append(partial(block.call, code))
            return block

        def close() -> None:
            nonlocal block
            if block is not None:
                block.close()
            block = None

        for stage in self.schedule.stages:
            close()
            if isinstance(stage, Unrolled):
                unrolled().forward(stage.refs)
            elif isinstance(stage, Loop):
                calls.append(_Loop(self, stage, backward=False).call(code))
            else:
                calls.append(self._matrix_forward(code, stage))
        if backward and self.schedule.outputs[0] in self.schedule.active:
            # The last block stays open, so a small graph goes there and back in registers.
            unrolled().seed(self.schedule.outputs[0])
            for stage in reversed(self.schedule.stages):
                if isinstance(stage, Unrolled):
                    unrolled().backward(stage.refs)
                close()
                if isinstance(stage, Loop) and stage.refs[0] in self.schedule.active:
                    calls.append(_Loop(self, stage, backward=True).call(code))
                elif isinstance(stage, Matrix) and stage.refs[0] in self.schedule.active:
                    calls.append(self._matrix_backward(code, stage))
        close()
        for call in calls:  # only now is it known which values must be stored
            call()

    def _matrix_forward(self, caller: Function, matrix: Matrix) -> Callable[[], None]:
        inputs, outputs, padded, tile = self._sizes(matrix)
        x, z = min(map(self.value_at, matrix.inputs)), self.value_at(matrix.refs[0])
        w = self.layout.theta + matrix.start
        if tile == 1:  # there is one row, so the vectors run across the outputs
            product = Product(
                (1, padded, inputs), (0, 1), padded, 0, self.schedule.pad, accumulate=False
            )
            return partial(caller.subroutine, product.write, x, w, z)
        lanes = self.layout.lanes
        product = Product((outputs, tile, inputs), (1, padded), tile, tile, lanes, accumulate=False)
        return partial(caller.subroutine, product.write, w, x, z)

    def _matrix_backward(self, caller: Function, matrix: Matrix) -> Callable[[], None]:
        inputs, outputs, padded, tile = self._sizes(matrix)
        layout = self.layout
        x, dz = self.value_at(matrix.inputs[0]), self.adjoint_at(matrix.refs[0])
        dx = min(map(self.adjoint_at, matrix.inputs))
        to_inputs = Product((inputs, tile, outputs), (padded, 1), tile, tile, layout.lanes)
        to_weights = Product((inputs, padded, tile), (tile, 1), padded, padded, self.schedule.pad)

        def transpose(code: Function, dz: Index) -> None:
            for j in code.range(0, padded, layout.lanes):
                for v, lane in self.lanes(code):
                    square = [dz + (j + i) * tile + lane for i in range(v.count)]
                    for i, row in enumerate(v.transpose([v.load(at) for at in square])):
                        v.store(row, layout.transposed + (lane + i) * padded + j)
                        v.store(0.0, square[i])

        def call() -> None:
            if not self.schedule.active.isdisjoint(matrix.inputs):
                caller.subroutine(to_inputs.write, layout.theta + matrix.start, dz, dx)
            caller.subroutine(transpose, dz)
            if matrix.trained:
                dw = layout.gradient + matrix.start
                caller.subroutine(to_weights.write, x, layout.transposed, dw)

        return call

    def _sizes(self, matrix: Matrix) -> tuple[int, int, int, int]:
        outputs = len(matrix.refs)
        return len(matrix.inputs), outputs, round_up(outputs, self.schedule.pad), self.layout.tile


class _Loop:
    """A loop over the steps of a stage. Its addresses come from the table, a row for each step."""

    def __init__(self, sweep: Sweep, stage: Loop, *, backward: bool) -> None:
        schedule, self.sweep, self.backward = sweep.schedule, sweep, backward
        self.op, self.first = schedule.step(stage.refs[0])
        self.active = [i for i, ref in enumerate(self.first) if ref in schedule.active]
        self.table: list[int] = []
        for ref in stage.refs:
            refs = schedule.step(ref)[1]
            self.table += map(sweep.value_at, (ref, *refs))
            if backward:
                self.table += map(sweep.adjoint_at, (ref, *(refs[i] for i in self.active)))
        self.columns = len(self.table) // len(stage.refs)
        # An operand that is one constant throughout is written into the code.
        self.constants = {
            i: number
            for i, ref in enumerate(self.first)
            if (number := schedule.tape.constant(ref)) is not None
            and all(schedule.step(other)[1][i] == ref for other in stage.refs)
        }

    def call(self, caller: Function) -> Callable[[], None]:
        start = self.sweep.layout.table + caller.module.tabulate(self.table)
        return partial(caller.subroutine, self._write, start, start + len(self.table))

    def _write(self, code: Function, start: Index, stop: Index) -> None:
        v, op, count = Lanes(code, self.sweep.layout.lanes), self.op, len(self.first)
        for row in code.range(start, stop, self.columns):
            y_at, *at = (code.load_int(code.pointer(row + i, "i64")) for i in range(self.columns))
            shared = {i: v.broadcast(at[i]) for i in range(count) if self.first[i] < 0}
            known = shared | self.constants
            for _, lane in self.sweep.lanes(code):
                xs = [known[i] if i in known else v.load(at[i] + lane) for i in range(count)]
                if not self.backward:
                    v.store(y := v.evaluate(op, xs), y_at + lane)
                    if (risk := _risk(v, op, xs, y)) is not None:
                        fault = self.sweep.layout.fault + lane
                        v.store(v.fma(risk, 0.0, v.load(fault)), fault)
                    continue
                upstream = v.load(at[count] + lane)
                v.store(0.0, at[count] + lane)
                partials = v.partials(op, v.load(y_at + lane), xs)
                for i, target in zip(self.active, at[count + 1 :]):
                    if not _is_zero(partials[i]):
                        target += 0 if i in shared else lane
                        v.store(
                            _chain(v, op, self.first[i], partials[i], upstream, v.load(target)),
                            target,
                        )


class _Block:
    """A function of unrolled code for one vector of rows, which keeps what it can in registers."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep, self.schedule, self.layout = sweep, sweep.schedule, sweep.layout
        self.code = Function(sweep.module, 1)
        self.v = Lanes(self.code, self.layout.lanes)
        self.lane: Index = self.code.arguments[0] if self.layout.tile > self.layout.lanes else 0
        self.values: dict[int, Operand] = {}
        self.adjoints: dict[int, Operand] = {}
        self.computed: list[tuple[int, int]] = []  # each step, and the line that follows it

    def value(self, ref: int) -> Operand:
        v, at = self.v, self.sweep.value_at
        if ref < 0:  # loaded at each use, which is cheaper than keeping it
            number = self.schedule.tape.constant(ref)
            return Register(v, lambda: v.broadcast(at(ref))) if number is None else number
        if ref not in self.values:
            self.values[ref] = Register(v, lambda: v.load(at(ref) + self.lane))
        return self.values[ref]

    def forward(self, refs: Sequence[int]) -> None:
        v, at = self.v, self.layout.fault + self.lane
        fault = None
        for ref in refs:
            op, operands = self.schedule.step(ref)
            xs = [self.value(r) for r in operands]
            y = self.values[ref] = Register(v, v.text(v.evaluate(op, xs)))
            self.computed.append((ref, len(self.code.lines)))
            if (risk := _risk(v, op, xs, y)) is not None:
                fault = v.fma(risk, 0.0, v.load(at) if fault is None else fault)
        if fault is not None:
            v.store(fault, at)

    def seed(self, ref: int) -> None:
        self.adjoints[ref] = self.v.load(self.layout.seed + self.lane)

    def backward(self, refs: Sequence[int]) -> None:
        v, active = self.v, self.schedule.active
        for ref in reversed(refs):
            upstream = self.adjoints.pop(ref, None)
            if ref in self.sweep.spilled and ref in active:
                at = self.sweep.adjoint_at(ref) + self.lane
                upstream = v.load(at) if upstream is None else v.load(at) + upstream
                v.store(0.0, at)
            if upstream is None:
                continue
            op, operands = self.schedule.step(ref)
            partials = v.partials(op, self.value(ref), [self.value(r) for r in operands])
            for r, local in zip(operands, partials):
                if r not in active or _is_zero(local):
                    continue
                if r >= 0:
                    self.adjoints[r] = _chain(v, op, r, local, upstream, self.adjoints.get(r))
                else:
                    at = self.sweep.adjoint_at(r)
                    v.store(_chain(v, op, r, local, upstream, v.load(at)), at)

    def close(self) -> None:
        """Hand the adjoints that earlier stages need over to memory."""
        for ref, adjoint in self.adjoints.items():
            at = self.sweep.adjoint_at(ref) + self.lane
            self.v.store(self.v.load(at) + adjoint, at)

    def call(self, caller: Function) -> None:
        """Store each value that another stage reads, right after it is computed, and call this."""
        code, lines, done = self.code, self.code.lines, 0
        code.lines, code.known = [], {}
        for ref, line in self.computed:
            if ref in self.sweep.wanted:
                code.lines += lines[done:line]
                done = line
                self.v.store(self.values[ref], self.sweep.value_at(ref) + self.lane)
        code.lines += lines[done:]
        name = code.module.define(code)
        for _, lane in self.sweep.lanes(caller):
            caller.call(name, lane)
