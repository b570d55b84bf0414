"""Tapes for a Jacobian. Each has one more input, which picks a row or a column of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograd import ops
from autograd.compiler.simplify import Ref
from autograd.compiler.tape import Tape
from autograd.lenient import lenient_partials


def _with_a_picker(tape: Tape) -> tuple[Tape, Ref]:
    def moved(refs: Sequence[int]) -> list[int]:
        return [ref + (ref >= tape.width) for ref in refs]

    steps = [(op, tuple(moved(refs))) for op, refs in tape.steps]
    outputs, guards = moved(tape.outputs), moved(tape.guards)
    new = Tape(tape.width + 1, tape.leaves, tape.constants[:], steps, outputs, guards, tape.shape)
    return new, Ref(new, tape.width)


def by_row(tape: Tape) -> Tape:
    """Return a tape of the picked output alone. Its gradient is that row."""
    new, pick = _with_a_picker(tape)
    terms = [ops.times(ops.equal(pick, i), Ref(new, ref)) for i, ref in enumerate(new.outputs)]
    new.outputs, new.shape = [ops.total(*terms).ref], ()
    return new


def by_column(tape: Tape) -> Tape:
    """Return a tape of every output's derivative for the picked input, by a sweep forward."""
    new, pick = _with_a_picker(tape)
    steps = list(enumerate(new.steps, new.width))
    slopes = {j: ops.equal(pick, j) for j in range(tape.width)}
    for ref, (op, refs) in steps:
        if op.partials is not ops.flat and any(r in slopes for r in refs):
            xs = [Ref(new, r) if (number := new.constant(r)) is None else number for r in refs]
            partials: Any = zip(refs, lenient_partials(op, Ref(new, ref), xs))
            slopes[ref] = ops.total(*[ops.times(p, slopes[r]) for r, p in partials if r in slopes])
    new.guards += new.outputs  # they are still computed, as they may raise
    zero = new.add_constant(0.0)
    new.outputs = [slopes[ref].ref if ref in slopes else zero for ref in new.outputs]
    return new
