"""Runs a function on `Value`s and writes down what it did."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd import ops
from autograd.calculus import results
from autograd.engine import Value, serials
from autograd.rule import Op
from autograd.tracing import Recording, TraceError

MAX_NODES = 500_000
MAX_OPERANDS = 10_000_000

# A step is an op and references to its operands. A reference r >= 0 is a number that varies by
# row: the inputs, then each step's result. A reference r < 0 is `Tape.shared[~r]`.
Step = tuple[Op, tuple[int, ...]]


class TooLarge(ValueError):
    """A graph is past the size limit."""


@dataclass
class Tape:
    """A recorded function."""

    width: int  # the number of inputs
    shared: list[Value | float]  # the closed-over leaves and the constants
    steps: list[Step]
    outputs: list[int]
    guards: list[int]  # steps that are there only to raise
    shape: tuple[int, ...]  # of the outputs

    def replay(self, xs: Sequence[Any]) -> list[Any]:
        """Run the steps on the plain engine."""
        known = list(xs)

        def look_up(ref: int) -> Any:
            return known[ref] if ref >= 0 else self.shared[~ref]

        for op, refs in self.steps:
            known.append(op(*map(look_up, refs)))
        return [look_up(ref) for ref in self.outputs]


def record(f: Callable[[list[Value]], Any], example: Sequence[float]) -> Tape:
    """Record `f` twice, and return the tape if it came out the same both times."""
    tape, fingerprint = _record_once(f, example)
    if _record_once(f, example)[1] != fingerprint:
        raise TraceError(
            "the function did different things on two calls with one input: "
            "pass random numbers and other changing state in as inputs"
        )
    return tape


def _record_once(f: Callable[[list[Value]], Any], example: Sequence[float]) -> tuple[Tape, object]:
    start = next(serials)
    inputs = [Value(x) for x in example]
    with Recording() as recording:
        ys, shape = results(f(inputs[:]), "compile")
    if not ys:
        raise ValueError("the function returned no numbers")
    nodes = _inner_nodes([*ys, *recording.guards], start)

    shared: list[Value | float] = []
    refs: dict[object, int] = {v: ref for ref, v in enumerate(inputs + nodes)}

    def refer(v: Value | None, number: float) -> int:
        # A leaf that the function made for itself is as constant as a plain number.
        constant = v is None or (v not in refs and v._serial > start)
        key = number.hex() if constant else v
        if key not in refs:
            refs[key] = ~len(shared)
            shared.append(number if constant or v is None else v)
        return refs[key]

    steps = [(node._op, tuple(map(refer, *node.operands()))) for node in nodes]
    outputs = [refer(y, y._data) if isinstance(y, Value) else refer(None, y) for y in ys]
    tape = Tape(len(inputs), shared, steps, outputs, [refs[g] for g in recording.guards], shape)
    # Two coin flips often agree, but they cannot leave the generators as they were.
    generators = random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]
    return tape, (
        [(op.name, args, node._data.hex()) for (op, args), node in zip(steps, nodes)],
        [id(s) if isinstance(s, Value) else s.hex() for s in shared],
        (outputs, shape, generators),
    )


def _inner_nodes(roots: list[Any], start: int) -> list[Value]:
    """List the computed nodes under `roots`, oldest first, within the size limit."""
    nodes = list({v: None for v in roots if isinstance(v, Value) and v._op})
    seen, operands = set(nodes), 0
    for node in nodes:
        if node._serial < start:
            raise TraceError(
                f"the function uses {node!r}, which was computed before the call and would go "
                "stale: compute it inside the function, or use its .detach()"
            )
        under = node.operands()[0]
        operands += len(under)
        if len(nodes) > MAX_NODES or operands > MAX_OPERANDS:
            raise TooLarge(
                f"the graph is too large to compile: the limit is {MAX_NODES:,} nodes with "
                f"{MAX_OPERANDS:,} operands in all; compile one sample and pass a batch of rows"
            )
        for v in under:
            if v is not None and v._op and v not in seen:
                seen.add(v)
                nodes.append(v)
    return sorted(nodes, key=lambda node: node._serial)


def one_output(tape: Tape) -> Tape:
    """Return a tape with one more input, which picks the single output to keep."""
    width = tape.width + 1

    def moved(refs: Sequence[int]) -> tuple[int, ...]:
        return tuple(ref + (ref >= tape.width) for ref in refs)

    steps = [(op, moved(refs)) for op, refs in tape.steps]
    shared, terms = list(tape.shared), []
    for i, output in enumerate(moved(tape.outputs)):
        shared.append(float(i))
        steps.append((ops.equal, (tape.width, -len(shared))))
        steps.append((ops.times, (width + len(steps) - 1, output)))
        terms.append(width + len(steps) - 1)
    steps.append((ops.total, tuple(terms)))
    return Tape(width, shared, steps, [width + len(steps) - 1], list(moved(tape.guards)), ())
