"""Takes the steps of a `fit`: in machine code where it can, on the plain engine where it must."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Value
from autograd.leaves import read, write
from autograd.reals import Array, Floats
from nn.optim import Optimizer

if TYPE_CHECKING:
    from autograd.compiler.descent import Descent

_BAD_DATA = ValueError, TypeError, LookupError, ZeroDivisionError


class Trainer:
    """One run of training. On leaving its `with` block, the model holds the last good weights."""

    def __init__(
        self,
        model: Any,
        loss: Callable[[Any, Any], Any],
        optimizer: Optimizer,
        X: Array,
        y: Array,
        batch: int,
        compile: bool,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be one like SGD(params, lr), got {optimizer!r}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        self.X, self.y, self.batch = X, y, batch
        self.per_epoch = -(-len(X) // batch)
        self.done = 0  # steps
        self.unwritten: tuple[int, Floats] | None = None  # newer than the model and the optimiser
        self.initial = optimizer.steps, np.array([read(optimizer.params), *optimizer.memory])

        first = self.sample_loss(X[0].tolist(), y[0].tolist())
        self.parameters = model.parameters() if hasattr(model, "parameters") else []
        held = set(optimizer.params)
        if held.isdisjoint(self.parameters) and held.isdisjoint(first.graph()):
            raise ValueError("the optimiser holds none of this model's parameters")
        self.descent = self._compile(first.data) if compile else None

    def sample_loss(self, x: list[Any], target: Any) -> Value:
        value = self.loss(self.model(x), target)
        if not isinstance(value, Value):
            raise TypeError(f"the loss must be one Value, got {type(value).__name__}")
        return value

    def _compile(self, first_loss: float) -> Descent | None:
        from autograd.compiler.descent import Descent
        from autograd.compiler.record import TooLarge, record

        X, y, optimizer = self.X, self.y, self.optimizer
        width, recorded = X.shape[1], []

        def row_loss(row: list[Value]) -> Value:
            recorded.append(self.sample_loss(row[:width], row[width:] if y.ndim > 1 else row[-1]))
            return recorded[-1]

        try:
            for name in ("step", "rates", "update"):  # another's may not mean the same compiled
                if getattr(getattr(optimizer, name), "__module__", "") != Optimizer.__module__:
                    raise TypeError(f"the optimiser has its own {name}()")
            tape = record(row_loss, np.append(X[0], y[0]).tolist(), optimizer.params)
            if abs(recorded[0].data - first_loss) > 1e-9 * (1 + abs(first_loss)):
                raise TypeError("the loss differs when its inputs are Values")
            shape = len(optimizer.params), len(optimizer.memory), len(optimizer.rates(1))
            tables = X, y.reshape(len(y), -1)
            descent = Descent(tape, tables, self.batch, optimizer.update, shape)
        except TooLarge:
            raise
        except Exception as error:  # it ran on plain numbers, so it is only recording that fails
            reason = str(error).partition("\n")[0]
            warnings.warn(f"fit is using the slower plain engine: {reason}", stacklevel=4)
            return None
        descent.start_from(optimizer.memory)
        return descent

    def run(self, order: Array, show: Callable[[float], None]) -> Floats:
        """Train on each row of `order` as an epoch, and return each batch's summed loss."""
        n, flat = order.shape[1], order.ravel()
        losses = np.empty(len(order) * self.per_epoch)
        stride = limit = self.descent.steps_per_call if self.descent else 1
        step = 0
        while step < len(losses):
            epoch, first = step // self.per_epoch, step % self.per_epoch * self.batch
            out = losses[step : step + stride]
            if self.descent and self._compiled_steps(
                self.descent, flat[epoch * n + first :], first, out
            ):
                stride = min(2 * stride, limit)
            elif len(out) > 1:  # something was not finite: find the step
                stride = len(out) // 2
                continue
            else:
                out[0] = self._plain_step(order[epoch, first : first + self.batch])
                if self.descent:
                    self.descent.start_from(self.optimizer.memory)
            step += len(out)
            self.done += len(out)
            show(self.done / self.per_epoch)
        return losses

    def _compiled_steps(self, descent: Descent, order: Array, first: int, out: Floats) -> bool:
        """Take a step for each entry of `out`, or none if the result is not finite."""
        steps = self.unwritten[0] if self.unwritten else self.optimizer.steps
        columns = self.optimizer.rates(np.arange(steps + 1.0, steps + 1 + len(out)))
        rates = np.empty((len(out), len(columns)))
        for i, column in enumerate(columns):
            rates[:, i] = column
        out[:], state = descent.run(order, first, rates)
        if np.isfinite(out).all() and np.isfinite(state).all():
            self.unwritten = steps + len(out), state
            return True
        self._write()
        descent.start_from(self.optimizer.memory)
        return False

    def _plain_step(self, rows: Array) -> float:
        self.optimizer.zero_grad()
        summed = 0.0
        try:
            for row in rows:
                try:
                    value = self.sample_loss(self.X[row].tolist(), self.y[row].tolist())
                except _BAD_DATA as error:
                    error.add_note(f"This happened at row {row} of the data.")
                    raise
                if not math.isfinite(value.data):
                    raise FloatingPointError(f"the loss of row {row} is {value.data}")
                summed += value.data
                (value / len(rows)).backward()
            self.optimizer.step()
        except (FloatingPointError, OverflowError) as error:
            raise FloatingPointError(
                f"training diverged in epoch {self.done // self.per_epoch + 1}: {error}. "
                "The model keeps its last finite weights; start again with a lower learning rate "
                "or standardised inputs"
            ) from None
        return summed

    def _write(self) -> None:
        if self.unwritten:
            self.optimizer.steps, (weights, *self.optimizer.memory) = self.unwritten
            write(self.optimizer.params, weights.tolist())
            self.unwritten = None

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Only the loss knows which targets are valid. The first epoch meets every row, so undoing
        # it means that bad data never changes a weight.
        if isinstance(error, _BAD_DATA) and self.done < self.per_epoch:
            self.unwritten = self.initial
        self._write()
        for p in (*self.parameters, *self.optimizer.params):
            p.grad = 0.0
