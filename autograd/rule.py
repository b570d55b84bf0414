"""What an op is, and how it finds the kind of number that it is called on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, overload

from autograd.reals import as_float

S = TypeVar("S", bound="Scalar")
Rule = Callable[..., Any]


class Op:
    """A differentiable function of scalars.

    `value(*xs)` computes y from floats. `partials(y, *xs)` returns ∂y/∂x for each operand.

    >>> from autograd import Value
    >>> cube = Op("cube", lambda x: x**3, lambda y, x: (3 * x**2,))
    >>> x = Value(2.0)
    >>> cube(x).backward()
    >>> x.grad
    12.0
    """

    def __init__(self, name: str, value: Rule, partials: Rule) -> None:
        if not (isinstance(name, str) and callable(value) and callable(partials)):
            raise TypeError("Op takes a name and two functions: value(*xs) and partials(y, *xs)")
        self.name = name
        self.value = value
        self.partials = partials
        self.built_in = False  # the table's own rules are trusted; others' results are checked

    @overload
    def __call__(self, *xs: float) -> float:  # type: ignore[misc]
        ...

    @overload
    def __call__(self, *xs: S | float) -> S:
        ...

    def __call__(self, *xs: Any) -> Any:
        plain = True
        for x in xs:
            if type(x) is not float:
                if isinstance(x, Scalar):
                    return x.apply(self, xs)
                plain = False
        return self.on_floats(xs if plain else [as_float(x, self.name) for x in xs])

    def on_floats(self, xs: Sequence[float]) -> float:
        """Return the value at `xs`."""
        try:
            y = self.value(*xs)
        except (ArithmeticError, ValueError) as error:
            raise self.failure(error, xs) from None
        return y if type(y) is float else as_float(y, f"The value of {self.name}")

    def failure(self, error: Exception, xs: Sequence[float]) -> Exception:
        """Return `error` again, naming this op and its operands."""
        if type(error) not in (ValueError, ZeroDivisionError, OverflowError):
            return error
        reason = error.args[-1] if error.args else "undefined"
        return type(error)(f"{self.name}({', '.join(map(repr, xs))}): {reason}")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self.built_in:
            return _look_up, (self.name,)
        return type(self), (self.name, self.value, self.partials)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Scalar:
    """A kind of number that rules can run on. Every operator leads to `apply`."""

    __slots__ = ()

    def apply(self, op: Op, xs: Sequence[Any]) -> Any:
        """Return `op(*xs)`, where this number is one of `xs`."""
        raise NotImplementedError


TABLE: dict[str, Op] = {}  # the built-in ops, by name


def _look_up(name: str) -> Op:
    return TABLE[name]
