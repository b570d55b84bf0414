"""`Classifier`: from a table to a trained `MLP`, with scikit-learn's conventions."""

from __future__ import annotations

import inspect
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

import autograd
from autograd.reals import Array, Floats
from nn import storage, tables
from nn.checks import Seed, generator, same_length, whole
from nn.functional import softmax
from nn.layers import MLP, Activation
from nn.optim import Adam
from nn.training import History, fit


class Classifier:
    """Standardises a table, trains an `MLP` from several starts and keeps the lowest loss.

    A setting left as `None` follows the size of the table.

    >>> from nn.datasets import load_iris
    >>> iris = load_iris()
    >>> names = [iris.class_names[k] for k in iris.y]
    >>> Classifier(seed=0).fit(iris.X, names).predict([[7.7, 2.6, 6.9, 2.3]]).tolist()
    ['virginica']
    """

    _estimator_type = "classifier"  # scikit-learn then stratifies its folds
    _compiled: tuple[object, autograd.Program] | None = None

    def __init__(
        self,
        hidden: Sequence[int] | int = (5, 5),
        *,
        activation: Activation = "relu",
        lr: float = 0.01,
        weight_decay: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        restarts: int = 3,
        seed: Seed = None,
    ) -> None:
        self.hidden, self.activation = hidden, activation
        self.lr, self.weight_decay = lr, weight_decay
        self.epochs, self.batch_size = epochs, batch_size
        self.restarts, self.seed = restarts, seed

    def fit(self, X: Any, y: Any) -> Self:
        """Train afresh on the rows `X` and their labels `y`. If this fails, nothing changes."""
        rows, (classes, targets) = tables.rows(X), tables.encode(y)
        same_length(rows, targets)
        _check_classes(classes, len(rows))
        mean, scale, constant = _scaling(rows)
        inputs = np.subtract(rows, mean, order="C")
        inputs /= scale
        # A constant column teaches nothing, so it gets no say in training or in a prediction.
        inputs[:, constant] = 0.0
        model, history, losses = self._train(inputs, targets, len(classes))
        for neuron in model.layers[0].neurons:
            for column in np.flatnonzero(constant):
                neuron.w[column].data = 0.0

        shares = np.bincount(targets) / len(targets)
        if min(losses) > 0.99 * -(shares @ np.log(shares)):
            warnings.warn(
                "the classifier learned little more than how common each class is: if the columns "
                "do tell the classes apart, try a wider hidden, more epochs or a lower lr",
                stacklevel=2,
            )
        self._adopt(storage.Saved(model, mean, scale, classes, tables.column_names(X)))
        self.history_, self.restart_losses_ = history, losses
        return self

    def _train(self, X: Floats, y: Array, classes: int) -> tuple[MLP, History, list[float]]:
        """Return the best restart's model and history, and every restart's last loss."""
        n, width = X.shape
        batch, epochs, decay = self.batch_size, self.epochs, self.weight_decay
        batch = round(2 * math.sqrt(n)) if batch is None else whole(batch, "batch_size")
        if epochs is None:  # enough steps for a small table, and no long wait for a large one
            steps = math.ceil(n / batch)
            epochs = math.ceil(min(max(100 * steps, 500), max(4000, 3 * steps)) / steps)
        if decay is None:  # many columns make overfitting easy, and many rows make it hard
            decay = min(math.sqrt(width) / (2 * n), 0.02)
        hidden = self.hidden if isinstance(self.hidden, Iterable) else [self.hidden]
        sizes = [*(whole(size, "each width in hidden") for size in hidden), classes]
        epochs, source = whole(epochs, "epochs"), generator(self.seed)

        losses: list[float] = []
        for _ in range(whole(self.restarts, "restarts")):
            model = MLP(width, sizes, activation=self.activation, seed=source)
            adam = Adam(model.parameters(), self.lr, weight_decay=decay)
            history = fit(model, X, y, optimizer=adam, epochs=epochs, batch_size=batch, seed=source)
            losses.append(history.loss[-1])
            if losses[-1] == min(losses):
                best = model, history
        return *best, losses

    def _adopt(self, saved: storage.Saved) -> None:
        self.model_, self.mean_, self.scale_, self.classes_, self._columns = saved
        self.n_features_in_ = len(saved.mean)

    def _fitted(self) -> storage.Saved:
        if not hasattr(self, "model_"):
            raise NotFittedError("this Classifier is not fitted yet: call fit(X, y) first")
        return storage.Saved(self.model_, self.mean_, self.scale_, self.classes_, self._columns)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns, if `fit` was given a frame."""
        if (columns := self._fitted().columns) is None:
            raise AttributeError("feature_names_in_ needs a fit on a frame with named columns")
        return np.array(columns, object)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        model, mean, scale, _, columns = self._fitted()
        rows = tables.rows(X, columns)
        if rows.shape[1] != len(mean):
            raise ValueError(f"the classifier expects {len(mean)} columns, got {rows.shape[1]}")

        def probabilities(row: list[autograd.Value]) -> list[autograd.Value]:
            return softmax(model([(x - m) / s for x, m, s in zip(row, mean, scale)]))

        # A program reads the weights at every call, but the rest is fixed when it is recorded.
        wiring = [[n.activation, n.b, *n.w] for layer in model.layers for n in layer.neurons]
        recorded = model, wiring, mean.tobytes(), scale.tobytes()
        try:
            if self._compiled is None or self._compiled[0] != recorded:
                self._compiled = recorded, autograd.compile(probabilities, mean.tolist())
            chances = np.asarray(self._compiled[1](rows))
        except autograd.TraceError:  # an activation that branches: `fit` has warned of it
            chances = np.array([[p.data for p in probabilities(row)] for row in rows.tolist()])
        if (lost := np.isnan(chances[:, 0])).any():
            raise FloatingPointError(
                f"the probabilities of row {lost.argmax()} are NaN: "
                "its numbers overflow the network, or a weight is not finite"
            )
        return chances

    def predict(self, X: Any) -> Array:
        """Return each row's most probable label."""
        best: Array = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def score(self, X: Any, y: Any) -> float:
        """Return the share of rows whose label is predicted."""
        predicted, (classes, targets) = self.predict(X), tables.encode(y)
        same_length(predicted, targets)
        theirs, ours = ({isinstance(c, str) for c in labels} for labels in (classes, self.classes_))
        if theirs.isdisjoint(ours):  # text beside numbers would score 0 without a word
            raise ValueError(
                f"y has labels such as {classes[0]!r}, but the classes are such as "
                f"{self.classes_[0]!r}: give them as they were given to fit"
            )
        return float(np.mean(predicted.astype(object) == classes.astype(object)[targets]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON. If this fails, a file already there stays whole."""
        storage.save(path, self._fitted())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the classifier that `save` wrote. Loading runs no code from the file."""
        saved = storage.load(path)
        hidden = [layer.neurons for layer in saved.model.layers[:-1]]
        classifier = cls(tuple(map(len, hidden)))
        if hidden:
            classifier.activation = hidden[0][0].activation
        classifier._adopt(saved)
        return classifier

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next `fit`."""
        known = list(self.get_params())
        if unknown := [name for name in settings if name not in known]:
            raise ValueError(f"Classifier has no setting {unknown[0]!r}: use {', '.join(known)}")
        vars(self).update(settings)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({settings})"


class NotFittedError(ValueError, AttributeError):
    """The classifier was used before `fit`. It has the same two bases as scikit-learn's."""


def _check_classes(classes: Array, rows: int) -> None:
    if (count := len(classes)) < 2:
        raise ValueError(f"y needs at least two classes, got only {classes.tolist()}")
    fractional = classes.dtype.kind == "f" and (classes != classes.round()).any()
    if count > (20 if fractional else max(100, rows / 2)):
        raise ValueError(
            f"y has {count} different values in {rows} rows, so it looks like a measurement or an "
            "identifier and not a class: to predict a number, use nn.fit with loss=nn.mse"
        )


def _scaling(rows: Floats) -> tuple[Floats, Floats, Array]:
    """Return each column's mean and standard deviation (1 if constant), and which are constant."""
    # In units of its largest entry, no column's squares overflow or underflow.
    unit = np.maximum(np.abs(rows).max(axis=0), np.finfo(float).tiny)
    scaled = np.divide(rows, unit, order="C")
    spread = scaled.std(axis=0)
    constant = spread < 1e-15
    return scaled.mean(axis=0) * unit, np.where(constant, 1.0, spread * unit), constant
