"""Arithmetic that overflows to ∞ or NaN where Python would raise. Local derivatives use it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from autograd import ops
from autograd.reals import as_float
from autograd.rule import Op, Scalar

# The built-in ops that can raise, each with the NumPy function that gives IEEE 754's answer.
CAN_RAISE = {ops.div: "divide", ops.power: "power", ops.pow_const: "power"} | {
    op: op.name
    for op in (ops.exp, ops.expm1, ops.log, ops.log1p, ops.sqrt, ops.sin, ops.cos, ops.tan)
}


class Operators(Scalar):
    """A kind of number whose operators are the table's ops."""

    __slots__ = ()

    def __add__(self, other: Any) -> Any:
        return self.apply(ops.add, (self, other))

    def __radd__(self, other: Any) -> Any:
        return self.apply(ops.add, (other, self))

    def __sub__(self, other: Any) -> Any:
        return self.apply(ops.sub, (self, other))

    def __rsub__(self, other: Any) -> Any:
        return self.apply(ops.sub, (other, self))

    def __mul__(self, other: Any) -> Any:
        return self.apply(ops.mul, (self, other))

    def __rmul__(self, other: Any) -> Any:
        return self.apply(ops.mul, (other, self))

    def __truediv__(self, other: Any) -> Any:
        return self.apply(ops.div, (self, other))

    def __rtruediv__(self, other: Any) -> Any:
        return self.apply(ops.div, (other, self))

    def __pow__(self, other: Any) -> Any:
        return self.apply(ops.power if isinstance(other, Scalar) else ops.pow_const, (self, other))

    def __rpow__(self, other: Any) -> Any:
        return self.apply(ops.power, (other, self))

    def __neg__(self) -> Any:
        return self.apply(ops.neg, (self,))

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self.apply(ops.absolute, (self,))


class LenientOp(Op):
    """The twin of the op `strict` that never raises."""

    def __init__(self, strict: Op) -> None:
        super().__init__(strict.name, self._value, strict.partials)
        self.strict = strict

    def _value(self, *xs: float) -> Any:
        try:
            return self.strict(*xs)
        except (ArithmeticError, ValueError) as error:
            if self.strict not in CAN_RAISE:
                return math.inf if isinstance(error, ArithmeticError) else math.nan
            import numpy as np

            with np.errstate(all="ignore"):
                return getattr(np, CAN_RAISE[self.strict])(*xs)

    def __reduce__(self) -> tuple[Any, ...]:
        return LenientOp, (self.strict,)


_TWINS = {op: LenientOp(op) for op in CAN_RAISE}


class Lenient(Operators):
    """Wraps a float or a `Value`, so that a rule run on it uses the ops that never raise."""

    __slots__ = ("inner",)

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def apply(self, op: Op, xs: Sequence[Any]) -> Lenient:
        twin = _TWINS.get(op, op) if op.built_in else LenientOp(op)
        return Lenient(twin(*map(_unwrap, xs)))

    def __bool__(self) -> bool:
        return bool(self.inner)

    def __float__(self) -> float:
        return float(self.inner)

    def __eq__(self, other: object) -> Any:
        return self.inner == _unwrap(other)

    def __lt__(self, other: object) -> Any:
        return self.inner < _unwrap(other)

    def __le__(self, other: object) -> Any:
        return self.inner <= _unwrap(other)

    def __gt__(self, other: object) -> Any:
        return self.inner > _unwrap(other)

    def __ge__(self, other: object) -> Any:
        return self.inner >= _unwrap(other)


def _unwrap(x: Any) -> Any:
    return x.inner if type(x) is Lenient else x


def one_each(op: Op, partials: Any, count: int) -> Sequence[Any]:
    """Check that a rule returned one partial for each of `count` operands."""
    partials = list(partials) if hasattr(partials, "__iter__") else [partials]
    if len(partials) != count:
        raise ValueError(f"{op.name} has {count} operands, but gave {len(partials)} partials")
    return partials  # type: ignore[no-any-return]


def lenient_partials(op: Op, y: Any, xs: Sequence[Any]) -> list[Any]:
    """Run `op`'s rule on floats or `Value`s, with overflow in place of errors."""
    wrapped = [Lenient(x) for x in xs]
    if op.partials is ops.pow_const.partials:
        wrapped[1] = xs[1]  # this rule counts on a plain exponent
    try:
        partials = op.partials(Lenient(y), *wrapped)
    except TypeError as error:
        raise TypeError(
            f"the partials of {op.name} cannot be differentiated again: write them with "
            "arithmetic and ops, such as autograd.exp(x) in place of math.exp(x)"
        ) from error
    return [_unwrap(p) for p in one_each(op, partials, len(xs))]


def float_partials(op: Op, y: float, xs: Sequence[float]) -> Sequence[float]:
    """Return ∂y/∂x for each operand. Plain floats are tried first, as they are far quicker."""
    try:
        partials: Sequence[Any] = op.partials(y, *xs)
        if op.built_in:
            return partials
        partials = one_each(op, partials, len(xs))
        if any(isinstance(p, complex) for p in partials):
            raise ValueError("Python's ** gave a complex number")
    except (ArithmeticError, ValueError):
        partials = lenient_partials(op, y, xs)
    return [as_float(p, f"A partial of {op.name}") for p in partials]
