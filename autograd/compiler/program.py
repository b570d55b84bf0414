"""`compile` and `Program`: a recorded function, called like the plain one.

The machine code makes no decisions about errors. A row whose results are not all finite is done
again on the plain engine, which gives the right answer or raises the right error.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import calculus
from autograd.compiler import jacobians
from autograd.compiler.entries import Rows
from autograd.compiler.layout import TILE, Layout
from autograd.compiler.record import record
from autograd.compiler.schedule import Schedule
from autograd.compiler.steps import Arguments, Steps
from autograd.compiler.tape import Tape
from autograd.compiler.workspace import Kernel, Workspace
from autograd.engine import Value
from autograd.reals import Array, Floats, as_array
from autograd.tracing import Guard, recordings, refuse

_FLOAT, _PLAIN = np.dtype(float), {float, np.float64}
_Kind = tuple[str, bool]  # "value", "gradient" or "backward", and whether it is for a batch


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


class _OneRow(Workspace):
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
        self._kernels: dict[_Kind, Kernel] = {}
        self._idle: dict[_Kind, list[Any]] = defaultdict(list)  # workspaces that are not in use
        self._picker: Program | None = None

    def __call__(self, x: Any) -> Any:
        """Return f(x): a float or an array, with a leading axis for a batch."""
        return self._evaluate(x, "value")

    def value_and_grad(self, x: Any) -> tuple[Any, Floats]:
        """Return f(x) and its gradient with respect to x."""
        if self._tape.shape:
            raise self._not_scalar("value_and_grad")
        return self._evaluate(x, "gradient")  # type: ignore[no-any-return]

    def jacobian(self, x: Any) -> Floats:
        """Return J, where J[i, j] = ∂fᵢ/∂xⱼ. A scalar f gives its gradient."""
        tape = self._tape
        if not tape.shape:
            return self.value_and_grad(x)[1]
        rows, n, m = self._checked(x), tape.width, len(tape.outputs)
        if self._picker is None:  # a least-squares fit has far fewer columns than rows
            tall = m > 8 * n > 0 and all(op.built_in or type(op) is Guard for op, _ in tape.steps)
            self._picker = Program((jacobians.by_column if tall else jacobians.by_row)(tape))
        count = n if self._picker._tape.shape else m
        picks = np.empty((*rows.shape[:-1], count, n + 1))
        picks[..., :-1], picks[..., -1] = rows[..., None, :], np.arange(count)
        if self._picker._tape.shape:
            slopes = self._picker(picks.reshape(-1, n + 1)).reshape(-1, n, m).swapaxes(1, 2)
        else:
            slopes = self._picker.value_and_grad(picks.reshape(-1, n + 1))[1][:, :-1]
        return np.array(slopes.reshape(*rows.shape[:-1], *tape.shape, n), order="C")

    def backward(self, rows: Any) -> float:
        """Return the mean of f over `rows`, and add its gradient to the closed-over leaves."""
        if self._tape.shape:
            raise self._not_scalar("backward")
        rows = np.atleast_2d(self._checked(rows))
        if not len(rows):
            raise ValueError("backward needs at least one row, got none")
        kind = "backward", len(rows) > 1
        space = self._borrow(kind)
        with np.errstate(all="ignore"):
            value, *slopes = self._means(space, rows).tolist()
        self._idle[kind].append(space)
        for leaf, slope in zip(self._tape.leaves, slopes):
            leaf.grad += slope
        return value  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._tape,)

    def __repr__(self) -> str:
        tape = self._tape
        return f"Program({tape.width} inputs, {len(tape.steps)} nodes, {len(tape.outputs)} outputs)"

    def _not_scalar(self, who: str) -> TypeError:
        shape = self._tape.shape
        return TypeError(f"{who} needs one scalar result, got shape {shape}: use jacobian")

    def _checked(self, x: Any) -> Array:
        refuse("calls a compiled program, where the plain function would serve")
        rows = as_array(x, "x")
        if rows.ndim not in (1, 2) or rows.shape[-1] != self._tape.width:
            raise ValueError(
                f"the program expects {self._tape.width} inputs a row, got shape {rows.shape}"
            )
        return np.ascontiguousarray(rows, float)

    def _borrow(self, kind: _Kind) -> Any:
        """Return a workspace that no other call is using, with the leaves' data in it."""
        try:
            space = self._idle[kind].pop()
        except IndexError:
            kernel = self._kernels.get(kind) or self._kernels.setdefault(kind, self._build(*kind))
            single = kind[0] != "backward" and not kind[1]
            space = _OneRow(kernel, self._tape) if single else Workspace(kernel, self._tape.leaves)
        if self._tape.leaves:
            space.read_leaves()
        return space

    def _build(self, result: str, batched: bool) -> Kernel:
        tape = self._tape
        trained = len(tape.leaves) if result == "backward" else 0
        schedule = Schedule(tape, trained, of_inputs=result == "gradient")
        layout = Layout(schedule, TILE if batched else 1)
        if result == "backward":
            return Kernel(Steps(schedule, layout, [np.zeros((0, tape.width))]))
        return Kernel(Rows(schedule, layout, gradient=result == "gradient"))

    def _evaluate(self, x: Any, result: str) -> Any:
        """Evaluate one row with as little Python as can be, or pass a batch on."""
        tape = self._tape
        if type(x) is list:
            ready = len(x) == tape.width and _PLAIN.issuperset(map(type, x))
        else:
            ready = type(x) is np.ndarray and x.shape == (tape.width,) and x.dtype is _FLOAT
        if (recordings or not ready) and (x := self._checked(x)).ndim == 2:
            return self._evaluate_batch(x, result)
        space = self._borrow(kind := (result, False))
        if type(x) is list:
            space.pack(space.buffer, 0, *x)
        else:
            space.x[:] = x
        if space.run():
            self._redo(space.x, space.y, space.gradient if result == "gradient" else None)
        y = space.y.copy() if tape.shape else space.y.item()
        answer = (y, space.gradient.copy()) if result == "gradient" else y
        self._idle[kind].append(space)
        return answer

    def _evaluate_batch(self, rows: Floats, result: str) -> Any:
        gradient = result == "gradient"
        ys = np.empty((len(rows), len(self._tape.outputs)))
        slopes = np.empty((len(rows), self._tape.width if gradient else 0))
        space = self._borrow(kind := (result, True))
        for start in range(0, len(rows), space.kernel.rows_per_call):
            x, y, slope = (a[start:][: space.kernel.rows_per_call] for a in (rows, ys, slopes))
            space.set_arguments(x, y, slope, len(x))
            if space.run():
                for i in np.flatnonzero(~(np.isfinite(y).all(1) & np.isfinite(slope).all(1))):
                    self._redo(x[i], y[i], slope[i] if gradient else None)
        self._idle[kind].append(space)
        ys = ys.reshape(len(rows), *self._tape.shape)
        return (ys, slopes) if gradient else ys

    def _redo(self, x: Floats, y: Floats, slopes: Floats | None) -> None:
        """Overwrite one row's results with the plain engine's."""
        xs = [Value(number) for number in x.tolist()]
        ys = self._tape.replay(xs)
        y.flat[:] = [_data(result) for result in ys]
        if slopes is not None:
            slopes[:] = calculus.slopes(ys, xs)[0]

    def _means(self, space: Workspace, rows: Floats) -> Floats:
        """Return the mean of f and then of each leaf's gradient, halving to find a row to redo."""
        n, kernel = len(rows), space.kernel
        if n <= kernel.rows_per_call:
            order, loss = np.arange(n), np.zeros(1)
            space.set_arguments(*Arguments(order, loss, n=n, batch=n, high=n), rows)
            space.run()
            gradient = space.doubles[kernel.layout.gradient :][: len(kernel.theta)]
            means: Floats = np.concatenate([loss / n, gradient[kernel.homes]])
            gradient.fill(0.0)
            if np.isfinite(means).all():
                return means
        if n == 1:
            ys = self._tape.replay(rows[0].tolist())
            return np.array([_data(ys[0]), *calculus.slopes(ys, self._tape.leaves)[0]])
        first, second = (
            self._means(space, half) * (len(half) / n) for half in np.array_split(rows, 2)
        )
        return first + second


def _data(y: Value | float) -> float:
    return y.data if isinstance(y, Value) else y
