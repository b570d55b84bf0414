"""Many scalars in, one node out. Given only plain numbers, each function returns a float."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

from autograd import ops
from autograd.engine import Value, node

Number: TypeAlias = Value | float

NOT_SEQUENCES = str, bytes, Mapping, Set  # they can be iterated, but not over scalars in order


def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number = 0.0) -> Any:
    """Return Σ wᵢxᵢ + bias.

    >>> dot([Value(2.0), Value(3.0)], [10, 1], bias=0.5).data
    23.5
    """
    ws, xs = listed(ws, "dot"), listed(xs, "dot")
    if len(ws) != len(xs):
        raise ValueError(f"dot got {len(ws)} weights and {len(xs)} inputs")
    return ops.dot(*ws, *xs, bias)


def neuron_dot(
    ws: list[Any], inputs: tuple[Value | None, ...], xs: tuple[float, ...], bias: Any
) -> Value:
    """`dot` for the neurons of a layer, which `split` their inputs once between them."""
    numbers = [w._data for w in ws if type(w) is Value]
    if len(numbers) != len(xs) or len(ws) != len(xs) or type(bias) is not Value:
        y = dot(ws, [x if v is None else v for v, x in zip(inputs, xs)], bias)
        return y if isinstance(y, Value) else Value(y)
    y = ops.weighted_sum(numbers, xs, bias._data)
    return node(ops.dot, y, (*ws, *inputs, bias), (*numbers, *xs, bias._data))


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


def is_sequence(x: Any) -> bool:
    """Tell whether `x` holds scalars, as opposed to being one."""
    return hasattr(x, "__iter__") and getattr(x, "ndim", 1) > 0


def listed(xs: Iterable[Any], who: str) -> list[Any]:
    """Return a sequence of scalars as a new list."""
    if type(xs) is not list and (not is_sequence(xs) or isinstance(xs, NOT_SEQUENCES)):
        raise TypeError(f"{who} needs a sequence of scalars, got a {type(xs).__name__}")
    return list(xs)


def some(xs: Iterable[Any], who: str) -> list[Any]:
    """Return a sequence of scalars as a new list that is not empty."""
    if not (items := listed(xs, who)):
        raise ValueError(f"{who} needs at least one number, got none")
    return items
