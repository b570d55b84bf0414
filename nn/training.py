"""`fit`: checks the data, shuffles it, and hands the batches to a trainer."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nn.checks import Seed, generator, same_length, table, whole
from nn.functional import cross_entropy
from nn.optim import Adam, Optimizer
from nn.trainer import Trainer

QUIET_SECONDS = 1.0  # a run shows a progress bar once it has taken this long
ROWS_AT_ONCE = 1 << 16  # short epochs are shuffled and run together, up to this many rows


@dataclass
class History:
    """What `fit` returns. `loss` has each epoch's mean training loss."""

    loss: list[float] = field(default_factory=list)


def fit(
    model: Callable[[Any], Any],
    X: Any,
    y: Any,
    *,
    loss: Callable[[Any, Any], Any] = cross_entropy,
    optimizer: Optimizer | None = None,
    epochs: int = 100,
    batch_size: int = 16,
    shuffle: bool = True,
    seed: Seed = None,
    compile: bool = True,
) -> History:
    """Train `model` in place, on the mean of `loss(model(x), target)` over each batch.

    The optimiser defaults to Adam at a rate of 0.01. `compile=False` does the same work on the
    plain engine.

    >>> from nn import MLP, mse
    >>> line = MLP(1, [1], seed=0)
    >>> history = fit(line, [[0], [1], [2]], [1, 3, 5], loss=mse, epochs=3000, seed=0)
    >>> round(line([10]).data, 2)
    21.0
    """
    X, y = table(X, "X"), table(y, "y")
    if X.ndim != 2 or y.ndim > 2:
        raise ValueError(
            f"X needs a row of numbers for each sample, and y a number or a row: "
            f"got shapes {X.shape} and {y.shape}"
        )
    same_length(X, y)
    epochs, n = whole(epochs, "epochs", 0), len(X)
    batch = min(whole(batch_size, "batch_size"), n)
    shuffler = np.random.default_rng(generator(seed).getrandbits(64))
    if optimizer is None:
        if not hasattr(model, "parameters"):
            raise TypeError("fit needs a Module, or else an optimizer that holds the parameters")
        optimizer = Adam(model.parameters(), lr=0.01)

    history = History()
    trainer = Trainer(model, loss, optimizer, X, y, batch, compile)
    at_once = max(1, ROWS_AT_ONCE // n)
    with trainer, _progress(epochs) as show:
        for epoch in range(0, epochs, at_once):
            order = np.tile(np.arange(n), (min(at_once, epochs - epoch), 1))
            if shuffle:
                shuffler.permuted(order, axis=1, out=order)
            losses = trainer.run(order, show)
            history.loss += (losses.reshape(len(order), -1).sum(axis=1) / n).tolist()
    return history


@contextmanager
def _progress(epochs: int) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the epochs done, and shows them if anyone is watching."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    start = time.monotonic()
    bar: Any = None

    def show(done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif watched and time.monotonic() - start > QUIET_SECONDS:
            from tqdm import tqdm

            layout = "{l_bar}{bar}| epoch {n:.1f}/{total} [{remaining} left]"
            bar = tqdm(total=epochs, initial=done, bar_format=layout)

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()
