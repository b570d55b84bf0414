"""`fit`: the training loop (first cut, plain engine only)."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd import mean
from nn.checks import generator, table
from nn.functional import cross_entropy
from nn.optim import Adam


@dataclass
class History:
    loss: list[float] = field(default_factory=list)


def fit(
    model: Any,
    X: Any,
    y: Any,
    *,
    loss: Any = cross_entropy,
    optimizer: Any = None,
    epochs: int = 100,
    batch_size: int = 16,
    shuffle: bool = True,
    seed: Any = None,
    compile: bool = True,
) -> History:
    X, y = table(X, "X"), table(y, "y")
    optimizer = optimizer or Adam(model.parameters(), 0.01)
    rng = np.random.default_rng(generator(seed).getrandbits(64))
    history = History()
    for _ in range(epochs):
        order = rng.permutation(len(X)) if shuffle else np.arange(len(X))
        sum_ = 0.0
        for start in range(0, len(X), batch_size):
            rows = order[start : start + batch_size]
            value = mean([loss(model(x), t) for x, t in zip(X[rows].tolist(), y[rows].tolist())])
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
            sum_ += value.data * len(rows)
        history.loss.append(sum_ / len(X))
    return history
