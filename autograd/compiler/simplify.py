"""Rewrites a tape so that every step is either small or a row of a matrix.

A wide sum becomes a tree of small ones. Each level of the tree is then a run of one op, which
the scheduler makes into a loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from autograd import ops
from autograd.compiler.tape import Step, Tape
from autograd.lenient import Operators
from autograd.rule import Op

FAN_IN = 8  # terms in a small sum
MATRIX_SIZE = 128  # dots that share their inputs are a matrix from this many weights up

# One row of a matrix: a dot without its bias. `matrix.py` does the work.
ROW = Op("row", ops.dot.value, ops.dot.partials)


class Ref(Operators):
    """A place on a tape. Running an op's `value` on these spells the op out in steps."""

    def __init__(self, tape: Tape, ref: int) -> None:
        self.tape, self.ref = tape, ref

    def apply(self, op: Op, xs: Sequence[Ref | float]) -> Ref:
        refs = [x.ref if isinstance(x, Ref) else self.tape.add_constant(float(x)) for x in xs]
        return Ref(self.tape, _add_small(self.tape, op, refs))


def _add_small(tape: Tape, op: Op, refs: Sequence[int]) -> int:
    """Add `op(*refs)` to `tape` in steps of at most FAN_IN terms."""
    if op in (ops.mean, ops.logsumexp):
        result: Ref = op.value(*[Ref(tape, ref) for ref in refs])
        return result.ref
    if op in (ops.total, ops.peak) and len(refs) > FAN_IN:
        return _add_small(tape, op, [tape.add_step(op, part) for part in _parts(refs)])
    if op is ops.dot and len(refs) // 2 > FAN_IN:
        (ws, xs, bias), zero = _halves(refs), tape.add_constant(0.0)
        dots = [tape.add_step(op, (*w, *x, zero)) for w, x in zip(_parts(ws), _parts(xs))]
        return _add_small(tape, ops.total, [*dots, bias])
    return tape.add_step(op, refs)


def _parts(refs: Sequence[int]) -> list[Sequence[int]]:
    return [refs[i : i + FAN_IN] for i in range(0, len(refs), FAN_IN)]


def _halves(refs: Sequence[int]) -> tuple[Sequence[int], Sequence[int], int]:
    """Split a dot's operands into weights, inputs and bias. Shared numbers count as weights."""
    n = len(refs) // 2
    ws, xs = refs[:n], refs[n:-1]
    return (xs, ws, refs[-1]) if n and max(xs) < 0 <= max(ws) else (ws, xs, refs[-1])


def _long_sums(tape: Tape) -> Iterator[tuple[int, Step, list[int]]]:
    """Find each long chain of additions, such as `sum(w * x for ...) + b`.

    Yield it as one dot or total, and the terms that remain to be added to that.
    """
    zero = tape.add_constant(0.0)
    uses = Counter(chain(tape.outputs, *(refs for op, refs in tape.steps)))
    sums: dict[int, list[int]] = {}
    products: dict[int, list[int]] = {}
    for ref, (op, refs) in enumerate(tape.steps, tape.width):
        if op is ops.add or (op is ops.total and refs):
            first = refs[0]
            sums[ref] = sums.pop(first) if uses[first] == 1 and first in sums else [first]
            sums[ref] += refs[1:]
        elif op is ops.mul and uses[ref] == 1 and min(refs) < 0 <= max(refs):
            products[ref] = sorted(refs)
    for ref, terms in sums.items():
        pairs = [products[term] for term in terms if term in products]
        if len(pairs) > FAN_IN:
            ws, xs = zip(*pairs)
            rest = [term for term in terms if term not in products and tape.constant(term) != 0.0]
            yield ref, (ops.dot, (*ws, *xs, rest.pop() if rest else zero)), rest
        elif len(terms) > FAN_IN:
            yield ref, (ops.total, tuple(terms)), []


def _live_steps(tape: Tape) -> tuple[dict[int, Step], dict[int, list[int]]]:
    """Return the steps that the outputs need, and any terms to add to each, by reference."""
    steps, extra = dict(enumerate(tape.steps, tape.width)), {}
    for ref, step, rest in _long_sums(tape):
        steps[ref], extra[ref] = step, rest
    live = {*tape.outputs, *tape.guards}
    for ref in reversed(steps):
        if ref in live:
            live.update(steps[ref][1], extra.get(ref, ()))
    return {ref: step for ref, step in steps.items() if ref in live}, extra


def simplify(tape: Tape) -> Tape:
    """Return a tape that computes the same, to rounding."""
    tape = replace(tape, constants=tape.constants[:])
    steps, extra = _live_steps(tape)
    layers = {}
    weights: Counter[Sequence[int]] = Counter()
    for ref, (op, refs) in steps.items():
        if op is ops.dot and len(refs) > 1:
            ws, xs, bias = _halves(refs)
            if max(ws) < 0:
                layers[ref] = ws, xs, bias
                weights[xs] += len(ws)

    new = replace(tape, steps=[])
    moved: dict[int, int] = {}

    def move(refs: Sequence[int]) -> list[int]:
        return list(map(moved.get, refs, refs))

    for ref, (op, refs) in steps.items():
        if ref in layers and weights[layers[ref][1]] >= MATRIX_SIZE:
            ws, xs, bias = layers[ref]
            row = new.add_step(ROW, (*ws, *move(xs)))
            moved[ref] = new.add_step(ops.add, (row, *move([bias])))
        else:
            moved[ref] = _add_small(new, op, move(refs))
        if extra.get(ref):
            moved[ref] = _add_small(new, ops.total, move([ref, *extra[ref]]))
    return replace(new, outputs=move(tape.outputs), guards=move(tape.guards))
