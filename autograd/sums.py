"""Many scalars in, one node out. Given only plain numbers, each function returns a float."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from autograd import ops
from autograd.engine import Value, node, split

Number: TypeAlias = Value | float


class Shared(tuple[Number, ...]):
    """Inputs that several dots are about to share, taken apart only once."""

    def __init__(self, xs: Iterable[Number]) -> None:
        self.parts = split(self, "dot")


def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number = 0.0) -> Any:
    """Return Σ wᵢxᵢ + bias.

    >>> dot([Value(2.0), Value(3.0)], [10, 1], bias=0.5).data
    23.5
    """
    inputs, numbers = xs.parts if type(xs) is Shared else split([*xs], "dot")
    own: Any = (*ws, bias)
    if len(own) != len(inputs) + 1:
        raise ValueError(f"dot got {len(own) - 1} weights and {len(inputs)} inputs")
    try:
        held = tuple([w._data for w in own])  # a neuron's are all Values, and this is quickest
    except AttributeError:
        own, held = split(own, "dot")
        if all(v is None for v in own + inputs):
            return ops.dot(*held[:-1], *numbers, held[-1])
    numbers = held[:-1] + numbers + held[-1:]
    return node(ops.dot, ops.dot.value(*numbers), own[:-1] + inputs + own[-1:], numbers)


def total(xs: Iterable[Number]) -> Any:
    """Return Σ xᵢ.

    >>> total([Value(1.0), 2, 3]).data
    6.0
    """
    return ops.total(*xs)


def mean(xs: Iterable[Number]) -> Any:
    """Return Σ xᵢ / n.

    >>> mean([Value(1.0), 2]).data
    1.5
    """
    return ops.mean(*some(xs, "mean"))


def logsumexp(xs: Iterable[Number]) -> Any:
    """Return log Σ exp xᵢ, without overflow.

    >>> logsumexp([Value(1000.0), 0]).data
    1000.0
    """
    return ops.logsumexp(*some(xs, "logsumexp"))


def some(xs: Iterable[Number], who: str) -> list[Number]:
    """Return `xs` as a list that is not empty."""
    if not hasattr(xs, "__iter__"):
        raise TypeError(f"{who} needs a sequence of scalars, got one {type(xs).__name__}")
    if not (items := list(xs)):
        raise ValueError(f"{who} needs at least one number, got none")
    return items
