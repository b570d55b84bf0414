"""Optimisers, with PyTorch's rules and defaults.

Each rule is plain arithmetic, so the same lines run on NumPy arrays here and become machine
code in `fit`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd import Value
from autograd.leaves import packed, read, write
from autograd.reals import as_float


def _setting(value: float, name: str, below: float = math.inf) -> float:
    number = as_float(value, name)
    if not 0.0 <= number < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, got {value}")
    return number


class Optimizer:
    """What the optimisers share. A subclass gives `rates` and `update`."""

    def __init__(self, params: Iterable[Value], lr: float, memories: int) -> None:
        if not isinstance(params, Iterable):
            raise TypeError(f"pass model.parameters() to an optimiser, not {type(params).__name__}")
        given = list(params)
        for p in given:
            if not isinstance(p, Value):
                raise TypeError(f"a parameter must be a Value, got {type(p).__name__}")
            if p.op is not None:
                raise ValueError(f"a parameter must be a leaf, got the result of {p.op}")
        if not given:
            raise ValueError("an optimiser needs at least one parameter, got none")
        self.params = list(dict.fromkeys(given))
        self.lr = lr
        self.steps = 0
        self.memory: Sequence[Any] = [np.zeros(len(self.params)) for _ in range(memories)]

    @property
    def lr(self) -> float:
        """The learning rate. It may be changed between steps."""
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = _setting(lr, "lr")

    def rates(self, step: Any) -> Sequence[Any]:
        """Return the coefficients that `update` needs at a step, counted from 1."""
        raise NotImplementedError

    def update(self, w: Any, g: Any, memory: Sequence[Any], *rates: Any) -> Sequence[Any]:
        """Return the new weight, followed by the new memory."""
        raise NotImplementedError

    def zero_grad(self) -> None:
        """Set every parameter's gradient to zero."""
        for p in self.params:
            p.grad = 0.0

    def step(self) -> None:
        """Move each parameter against its gradient. If one would not stay finite, none moves."""
        params = self.params
        w, g = packed(read(params)), packed([p.grad for p in params])
        with np.errstate(all="ignore"):
            w, *memory = self.update(w, g, self.memory, *self.rates(self.steps + 1))
        weights = w.tolist()
        # A sum is the quickest way to notice a NaN or an infinity.
        if not math.isfinite(sum(weights) + (float(memory[-1].max()) if memory else 0.0)):
            for i in np.flatnonzero(~np.isfinite([w, *memory]).all(axis=0)):
                raise FloatingPointError(
                    f"parameter {params[i].label or i} has gradient {g[i]}, "
                    "so this step would not be finite; no weight was changed"
                )
        write(params, weights)
        self.memory = memory
        self.steps += 1


class SGD(Optimizer):
    """Gradient descent: v ← momentum · v + g + weight_decay · w, then w ← w - lr · v.

    >>> w = Value(-7.0)
    >>> ((w + 5) ** 2).backward()
    >>> SGD([w], lr=0.3).step()
    >>> w.data
    -5.8
    """

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr, memories=0)
        self.momentum = momentum
        self.weight_decay = _setting(weight_decay, "weight_decay")

    @property
    def momentum(self) -> float:
        """The share of the last step that is kept."""
        return self._momentum

    @momentum.setter
    def momentum(self, momentum: float) -> None:
        self._momentum = _setting(momentum, "momentum")
        self.memory = (self.memory or [np.zeros(len(self.params))]) if momentum else []

    def rates(self, step: Any) -> Sequence[Any]:
        return self.lr, self.momentum, self.weight_decay

    def update(self, w: Any, g: Any, memory: Sequence[Any], *rates: Any) -> Sequence[Any]:
        lr, momentum, decay = rates
        if self.weight_decay:
            g = g + decay * w
        if not memory:
            return (w - lr * g,)
        velocity = momentum * memory[0] + g
        return w - lr * velocity, velocity


class Adam(Optimizer):
    """Steps of lr · m̂ / (√v̂ + eps), where m̂ and v̂ are running means of g and g².

    >>> w = Value(1.0)
    >>> (w * 100).backward()
    >>> Adam([w], lr=0.25).step()
    >>> round(w.data, 6)
    0.75
    """

    decoupled = False

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, memories=2)
        first, second = betas
        self.betas = _setting(first, "betas[0]", 1.0), _setting(second, "betas[1]", 1.0)
        self.eps = _setting(eps, "eps")
        self.weight_decay = _setting(weight_decay, "weight_decay")

    def rates(self, step: Any) -> Sequence[Any]:
        beta1, beta2 = self.betas
        # Both means start at 0. These factors make up for that in the early steps.
        size, scale = self.lr / (1 - beta1**step), (1 - beta2**step) ** -0.5
        decay = 1 - self.lr * self.weight_decay if self.decoupled else self.weight_decay
        return size, scale, beta1, beta2, self.eps, decay

    def update(self, w: Any, g: Any, memory: Sequence[Any], *rates: Any) -> Sequence[Any]:
        size, scale, beta1, beta2, eps, decay = rates
        if self.decoupled:
            w = decay * w
        elif self.weight_decay:
            g = g + decay * w
        m = beta1 * memory[0] + (1 - beta1) * g
        v = beta2 * memory[1] + (1 - beta2) * g * g
        return w - size * m / (v**0.5 * scale + eps), m, v


class AdamW(Adam):
    """Adam, with the decay applied to the weight itself: w ← (1 - lr · weight_decay) · w."""

    decoupled = True

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)
