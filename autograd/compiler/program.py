"""`compile` and `Program`: a recorded function, called like the plain one.

The machine code makes no decisions about errors. A row whose results are not all finite is done
again on the plain engine, which gives the right answer or raises the right error.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import calculus
from autograd.compiler.entries import Rows
from autograd.compiler.layout import TILE, Layout
from autograd.compiler.machine import host
from autograd.compiler.record import record
from autograd.compiler.schedule import Schedule
from autograd.compiler.steps import Steps
from autograd.compiler.tape import Tape, one_output
from autograd.compiler.workspace import Kernel, Workspace
from autograd.engine import Value
from autograd.reals import Array, Floats, as_array
from autograd.tracing import recordings, refuse

_FLOAT, _PLAIN = np.dtype(float), {float, int}


def compile(f: Callable[[Any], Any], example: Any) -> Program:
    """Record `f`, a function of one sequence of scalars, by calling it on `example`.

    >>> p = compile(lambda x: x[0] * x[1], [0.0, 0.0])
    >>> p.value_and_grad([2, 3])
    (6.0, array([3., 2.]))
    >>> p([[2, 3], [4, 5]])
    array([ 6., 20.])
    """
    row = as_array(example, "example")
    if row.ndim != 1:
        raise ValueError(f"example must be one flat row of numbers, got shape {row.shape}")
    return Program(record(lambda xs: f(calculus.like(example, xs)), row.tolist()))


class _Row(Workspace):
    """A workspace with buffers of its own, so that a call on one row sets up nothing."""

    def __init__(self, kernel: Kernel, tape: Tape) -> None:
        super().__init__(kernel, tape.leaves)
        self.x, self.gradient = np.zeros((2, tape.width))
        self.y = np.zeros(tape.shape)
        self.pack = struct.Struct(f"{tape.width}d").pack_into
        self.buffer = self.x.data
        self.set_arguments(self.x, self.y, self.gradient, 1)


class Program:
    """A function in machine code. Each method takes one row, or a 2-D batch of rows.

    The code for each kind of call is made the first time that it is needed.
    """

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._row_shape = (tape.width,)
        self._kernels: dict[tuple[str, int], Kernel] = {}
        self._idle: dict[tuple[str, int], list[Workspace]] = {}  # workspaces that no call is using
        self._idle_rows: tuple[list[_Row], list[_Row]] = [], []
        self._picker: Program | None = None

    def __call__(self, x: Any) -> Any:
        """Return f(x): a float or an array, with a leading axis for a batch."""
        return self._row(x, False)

    def value_and_grad(self, x: Any) -> tuple[Any, Floats]:
        """Return f(x) and its gradient with respect to x."""
        if self._tape.shape:
            raise self._not_scalar("value_and_grad")
        return self._row(x, True)  # type: ignore[no-any-return]

    def jacobian(self, x: Any) -> Floats:
        """Return J, where J[i, j] = ∂fᵢ/∂xⱼ. A scalar f gives its gradient."""
        tape = self._tape
        if not tape.shape:
            return self.value_and_grad(x)[1]
        if self._picker is None:
            self._picker = Program(one_output(tape))
        rows, count = self._checked(x), len(tape.outputs)
        picks = np.empty((*rows.shape[:-1], count, tape.width + 1))
        picks[..., :-1], picks[..., -1] = rows[..., None, :], np.arange(count)
        slopes = self._picker.value_and_grad(picks.reshape(-1, tape.width + 1))[1]
        return slopes[:, :-1].reshape(*rows.shape[:-1], *tape.shape, tape.width).copy()

    def backward(self, rows: Any) -> float:
        """Return the mean of f over `rows`, and add its gradient to the closed-over leaves."""
        if self._tape.shape:
            raise self._not_scalar("backward")
        rows = np.atleast_2d(self._checked(rows))
        if not (n := len(rows)):
            raise ValueError("backward needs at least one row, got none")
        key = "backward", 1 if n == 1 else TILE
        space = self._borrow(key)
        order, loss = np.arange(n), np.zeros(1)
        space.set_arguments(order, 0, loss, n, n, 0, 1, 0, n, 0, rows)
        space.run()
        gradient = space.doubles[space.kernel.layout.gradient :][: len(space.kernel.theta)]
        value, slopes = loss.item() / n, gradient[space.kernel.homes]
        gradient.fill(0.0)
        self._idle[key].append(space)
        if not (np.isfinite(value) and np.isfinite(slopes).all()):
            value, slopes = self._redo_backward(rows)
        for leaf, slope in zip(self._tape.leaves, slopes.tolist()):
            leaf.grad += slope
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._tape,)

    def __repr__(self) -> str:
        tape = self._tape
        return f"Program({tape.width} inputs, {len(tape.steps)} nodes, {len(tape.outputs)} outputs)"

    def _not_scalar(self, who: str) -> TypeError:
        return TypeError(
            f"{who} needs one scalar result, got shape {self._tape.shape}: use jacobian"
        )

    def _checked(self, x: Any) -> Array:
        refuse("calls a compiled program, where the plain function would serve")
        rows = as_array(x, "x")
        if rows.ndim not in (1, 2) or rows.shape[-1] != self._tape.width:
            raise ValueError(
                f"the program expects {self._tape.width} inputs a row, got shape {rows.shape}"
            )
        return np.ascontiguousarray(rows, float)

    def _kernel(self, key: tuple[str, int]) -> Kernel:
        if key not in self._kernels:
            kind, batch = key
            trained = len(self._tape.leaves) if kind == "backward" else 0
            schedule = Schedule(self._tape, host().lanes, trained, of_inputs=kind == "gradient")
            layout = Layout(schedule, batch)
            entry = (
                Steps(schedule, layout, [np.zeros((0, self._tape.width))])
                if kind == "backward"
                else Rows(schedule, layout, gradient=kind == "gradient")
            )
            self._kernels.setdefault(key, Kernel(entry))
        return self._kernels[key]

    def _borrow(self, key: tuple[str, int]) -> Workspace:
        try:
            space = self._idle.setdefault(key, []).pop()
        except IndexError:
            space = Workspace(self._kernel(key), self._tape.leaves)
        space.read_leaves()
        return space

    def _row(self, x: Any, gradient: bool) -> Any:
        """Evaluate one row of floats with as little Python as can be, and pass the rest on."""
        if type(x) is np.ndarray:
            if x.shape != self._row_shape or x.dtype is not _FLOAT or recordings:
                return self._rows(x, gradient)
        elif (
            type(x) is not list
            or len(x) != self._tape.width
            or recordings
            or not _PLAIN.issuperset(map(type, x))
        ):
            return self._rows(x, gradient)
        return self._one(x, gradient)

    def _one(self, x: Any, gradient: bool) -> Any:
        idle = self._idle_rows[gradient]
        try:
            space = idle.pop()
        except IndexError:
            space = _Row(self._kernel(("gradient" if gradient else "value", 1)), self._tape)
        if type(x) is list:
            space.pack(space.buffer, 0, *x)
        else:
            space.x[:] = x
        if self._tape.leaves:
            space.read_leaves()
        if space.run():
            self._redo(space.x, space.y, space.gradient if gradient else None)
        y = space.y.copy() if self._tape.shape else space.y.item()
        result = (y, space.gradient.copy()) if gradient else y
        idle.append(space)
        return result

    def _rows(self, x: Any, gradient: bool) -> Any:
        rows = self._checked(x)
        if rows.ndim == 1:
            return self._one(rows, gradient)
        key = "gradient" if gradient else "value", TILE
        ys = np.empty((len(rows), len(self._tape.outputs)))
        slopes = np.empty((len(rows), self._tape.width if gradient else 0))
        space = self._borrow(key)
        space.set_arguments(rows, ys, slopes, len(rows))
        if space.run():
            for i in np.flatnonzero(~(np.isfinite(ys).all(1) & np.isfinite(slopes).all(1))):
                self._redo(rows[i], ys[i], slopes[i] if gradient else None)
        self._idle[key].append(space)
        ys = ys.reshape(len(rows), *self._tape.shape)
        return (ys, slopes) if gradient else ys

    def _redo_backward(self, rows: Floats) -> tuple[float, Floats]:
        """Return the plain engine's mean over `rows`, and its gradient."""
        sums = np.zeros(1 + len(self._tape.leaves))
        for row in rows.tolist():
            ys = self._tape.replay(row)
            terms = _data(ys[0]), *calculus.slopes(ys, self._tape.leaves)[0]
            with np.errstate(all="ignore"):
                sums += np.divide(terms, len(rows))
        return sums[0].item(), sums[1:]

    def _redo(self, x: Floats, y: Floats, slopes: Floats | None) -> None:
        """Overwrite one row's results with the plain engine's."""
        xs = [Value(number) for number in x.tolist()]
        ys = self._tape.replay(xs)
        y.flat[:] = [_data(result) for result in ys]
        if slopes is not None:
            slopes[:] = calculus.slopes(ys, xs)[0]


def _data(y: Value | float) -> float:
    return y.data if isinstance(y, Value) else y
