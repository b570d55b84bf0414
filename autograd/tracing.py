"""The gate that keeps a function from looking at its numbers while it is being recorded."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Sequence
from functools import cache
from typing import Any

from autograd import ops
from autograd.rule import Op, Scalar


class TraceError(RuntimeError):
    """A function cannot be recorded faithfully."""


class Recording:
    """While one is entered, its thread may build graphs but not read them."""

    def __init__(self) -> None:
        self.error: TraceError | None = None
        self.guards: list[Any] = []

    def __enter__(self) -> Recording:
        refuse("calls compile or fit")
        recordings[get_ident()] = self
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        del recordings[get_ident()]
        if self.error and self.error is not error:  # the function swallowed it
            raise self.error


recordings: dict[int, Recording] = {}  # by thread; nearly always empty, so quick to test


def is_recording() -> bool:
    """Tell whether this thread is recording a function."""
    return get_ident() in recordings


def refuse(action: str) -> None:
    """Raise `TraceError` if this thread is recording."""
    if recording := recordings.get(get_ident()):
        recording.error = TraceError(
            f"the function {action}, which a recording cannot follow; "
            "make choices inside the graph, with where(c, a, b), maximum, minimum or nn.one_hot"
        )
        raise recording.error


class Guard(Op):
    """The node that `require` leaves in a recording."""

    def __init__(self, message: str) -> None:
        super().__init__("require", self._check, ops.flat)
        self.message = message

    def _check(self, margin: float, shown: float) -> float:
        if not margin >= 0.0:
            raise ValueError(self.message.format(shown))
        return 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Guard, (self.message,)

    def failure(self, error: Exception, xs: Sequence[float]) -> Exception:
        return error


_guard = cache(Guard)


def require(margin: Any, message: str, shown: Any) -> None:
    """Raise `ValueError(message.format(shown))` unless `margin >= 0`.

    A compiled program makes the same check at every call.
    """
    node = _guard(message)(margin, shown)
    if isinstance(node, Scalar) and is_recording():
        recordings[get_ident()].guards.append(node)
