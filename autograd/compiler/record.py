"""Runs a function on `Value`s and writes down what it did."""

from __future__ import annotations

import pickle
import random
import sys
from collections.abc import Container, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from autograd.calculus import Function, results
from autograd.compiler.tape import Tape
from autograd.engine import Value, serials, split
from autograd.leaves import packed
from autograd.tracing import Recording, TraceError

MAX_NODES = 500_000
MAX_OPERANDS = 10_000_000


class TooLarge(ValueError):
    """A graph is past the size limit."""


def record(f: Function, example: Sequence[float], leaves: Sequence[Value] = ()) -> Tape:
    """Record `f` twice, and return the tape if it came out the same both times.

    The tape's leaves start with `leaves`, whether or not `f` uses them.
    """
    generators: set[object] = set()
    tape, numbers = _record_once(partial(_watched, f, generators), example, leaves)
    # Two coin flips often agree, but they cannot leave their generator as it was.
    first = tape.form(), numbers, [*map(pickle.dumps, generators)]
    again, numbers = _record_once(f, example, tape.leaves)
    if first != (again.form(), numbers, [*map(pickle.dumps, generators)]):
        raise TraceError(
            "the function did different things on two calls with one input: "
            "pass random numbers and other changing state in as inputs"
        )
    return tape


def _watched(f: Function, found: set[object], x: list[Value]) -> Any:
    """Call `f`, and collect the random generators that it draws from."""
    kinds = {random.Random, np.random.RandomState, np.random.Generator}

    def watch(frame: object, event: str, called: Any) -> None:
        if event == "c_call" and type(called.__self__) in kinds:
            found.add(called.__self__)

    if sys.getprofile():  # a profiler is watching, and there can be only one
        return f(x)
    sys.setprofile(watch)
    try:
        return f(x)
    finally:
        sys.setprofile(None)


def _record_once(
    f: Function, example: Sequence[float], leaves: Sequence[Value]
) -> tuple[Tape, bytes]:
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
    return tape, packed([node._data for node in nodes]).tobytes()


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
