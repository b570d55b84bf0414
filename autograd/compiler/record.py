"""Runs a function on `Value`s and writes down what it did."""

from __future__ import annotations

import pickle
import random
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from autograd import ops
from autograd.calculus import Function, results
from autograd.engine import Value, serials, split
from autograd.leaves import packed
from autograd.rule import Op
from autograd.tracing import Recording, TraceError

MAX_NODES = 500_000
MAX_OPERANDS = 10_000_000

# A step is an op and references to its operands. A reference r >= 0 is a number that varies by
# row: the inputs, then each step's result. A reference r < 0 is one that all rows share: ~r
# counts through the leaves, then the constants.
Step = tuple[Op, tuple[int, ...]]


class TooLarge(ValueError):
    """A graph is past the size limit."""


@dataclass
class Tape:
    """A recorded function."""

    width: int  # the number of inputs
    leaves: list[Value]  # that the function closes over
    constants: list[float]
    steps: list[Step]
    outputs: list[int]
    guards: list[int]  # steps that are there only to raise
    shape: tuple[int, ...]  # of the outputs

    def constant(self, ref: int) -> float | None:
        """Return the constant that `ref` refers to, if it is one."""
        return self.constants[~ref - len(self.leaves)] if ~ref >= len(self.leaves) else None

    def add_constant(self, number: float) -> int:
        self.constants.append(number)
        return -len(self.leaves) - len(self.constants)

    def add_step(self, op: Op, refs: Sequence[int]) -> int:
        self.steps.append((op, tuple(refs)))
        return self.width + len(self.steps) - 1

    def form(self) -> Hashable:
        """Return all that decides the machine code: everything but which the leaves are."""
        steps = tuple([(op.name, refs) for op, refs in self.steps])
        constants = tuple(map(float.hex, self.constants))
        return self.width, len(self.leaves), constants, steps, tuple(self.outputs), self.shape

    def replay(self, xs: Sequence[Any]) -> list[Any]:
        """Run the steps on the plain engine."""
        known, shared = list(xs), [*self.leaves, *self.constants]

        def look_up(ref: int) -> Any:
            return known[ref] if ref >= 0 else shared[~ref]

        for op, refs in self.steps:
            known.append(op(*map(look_up, refs)))
        return [look_up(ref) for ref in self.outputs]


def record(f: Function, example: Sequence[float], leaves: Sequence[Value] = ()) -> Tape:
    """Record `f` twice, and return the tape if it came out the same both times.

    The tape's leaves start with `leaves`, whether or not `f` uses them.
    """
    tape, evidence = _record_once(f, example, leaves)
    again, more_evidence = _record_once(f, example, tape.leaves)
    if (tape.form(), evidence) != (again.form(), more_evidence):
        raise TraceError(
            "the function did different things on two calls with one input: "
            "pass random numbers and other changing state in as inputs"
        )
    return tape


def _record_once(
    f: Function, example: Sequence[float], leaves: Sequence[Value]
) -> tuple[Tape, object]:
    start = next(serials)
    inputs = [Value(x) for x in example]
    with Recording() as recording:
        ys, shape = results(f(inputs[:]), "compile")
    if not ys:
        raise ValueError("the function returned no numbers")
    refs: dict[object, int] = dict(zip(leaves, count(-1, -1)))
    nodes, unknown = _inner_nodes([*ys, *recording.guards], start, refs)

    # A leaf that the function made for itself is as constant as a plain number.
    closed_over = [v for v in unknown if v._serial < start]
    tape = Tape(len(inputs), [*leaves, *closed_over], [], [], [], [], shape)
    refs.update(zip(closed_over, count(~len(leaves), -1)))
    refs.update(zip(inputs + nodes, count()))

    def constant(number: float) -> int:
        if (key := number.hex()) not in refs:
            refs[key] = tape.add_constant(number)
        return refs[key]

    def refer(operands: Sequence[Any], numbers: Sequence[float]) -> tuple[int, ...]:
        found: Any = tuple(map(refs.get, operands))
        if None in found:
            found = tuple([constant(x) if ref is None else ref for ref, x in zip(found, numbers)])
        return found  # type: ignore[no-any-return]

    tape.steps = [(node._op, refer(*node.operands())) for node in nodes]
    tape.outputs = list(refer(*split(ys, "compile")))
    tape.guards = [refs[guard] for guard in recording.guards]
    # Two coin flips often agree, but they cannot leave the generators as they were.
    generators = random.getstate(), pickle.dumps(np.random.get_state())
    numbers = packed([node._data for node in nodes]).tobytes()
    return tape, (numbers, generators)


def _inner_nodes(
    roots: list[Any], start: int, known: Container[object]
) -> tuple[list[Value], list[Value]]:
    """Return the computed nodes under `roots`, oldest first, and the leaves that are not known."""
    seen = {v: None for v in roots if isinstance(v, Value) and v not in known}
    nodes, operands = [v for v in seen if v._op], 0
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
            if v not in known and v not in seen and v is not None:
                seen[v] = None
                if v._op is not None:
                    nodes.append(v)
    return sorted(nodes, key=lambda node: node._serial), [v for v in seen if v._op is None]


def one_output(tape: Tape) -> Tape:
    """Return a tape with one more input, which picks the single output to keep."""
    width = tape.width + 1

    def moved(refs: Sequence[int]) -> tuple[int, ...]:
        return tuple(ref + (ref >= tape.width) for ref in refs)

    steps = [(op, moved(refs)) for op, refs in tape.steps]
    new = Tape(width, tape.leaves, tape.constants[:], steps, [], list(moved(tape.guards)), ())
    terms = []
    for i, output in enumerate(moved(tape.outputs)):
        chosen = new.add_step(ops.equal, (tape.width, new.add_constant(float(i))))
        terms.append(new.add_step(ops.times, (chosen, output)))
    new.outputs = [new.add_step(ops.total, terms)]
    return new
