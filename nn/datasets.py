"""The Iris flowers, and a way to split any table for training and testing."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autograd.reals import Array, Floats, as_float
from nn.checks import Seed, generator, same_length


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of measurements `X`, and the index `y` of each row's class."""

    X: Floats
    y: Array
    feature_names: list[str]
    class_names: list[str]


def load_iris() -> Dataset:
    """Return the 150 irises measured by Edgar Anderson (1935) and published by R. A. Fisher (1936).

    The values are Fisher's, as in R; the UCI file differs in rows 35 and 38.

    >>> iris = load_iris()
    >>> iris.X.shape, iris.class_names
    ((150, 4), ['setosa', 'versicolor', 'virginica'])
    """
    lines = (Path(__file__).parent / "data" / "iris.csv").read_text("utf-8").splitlines()
    header, *rows = (line.split(",") for line in lines if not line.startswith("#"))
    names, y = np.unique([row[-1] for row in rows], return_inverse=True)
    return Dataset(np.array([row[:-1] for row in rows], float), y, header[:-1], names.tolist())


def split(
    X: Any, y: Any, *, test_size: float = 0.2, seed: Seed = None
) -> tuple[Array, Array, Array, Array]:
    """Return `X_train, X_test, y_train, y_test`, with each class in proportion on both sides.

    >>> iris = load_iris()
    >>> np.bincount(split(iris.X, iris.y, seed=0)[3])
    array([10, 10, 10])
    """
    try:
        X = np.asarray(X)
    except ValueError:
        raise ValueError("X is ragged: its rows differ in length") from None
    y = np.asarray(y)
    if y.ndim != 1 or not X.ndim:
        raise ValueError(f"split needs one label a row, got X of shape {X.shape}, y of {y.shape}")
    same_length(X, y)
    if not len(y):
        raise ValueError("X is empty")
    if (missing := np.flatnonzero(y != y)).size:
        raise ValueError(f"y contains NaN in row {missing[0]}")
    if not 0 < as_float(test_size, "test_size") < 1:
        raise ValueError(f"test_size must be between 0 and 1, got {test_size}")
    source = generator(seed)
    test = np.zeros(len(y), bool)
    _, classes = np.unique(y, return_inverse=True)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label).tolist()
        test[source.sample(rows, min(round(test_size * len(rows)), len(rows) - 1))] = True
    if not test.any():
        raise ValueError(f"the classes are too small to give {test_size} of their rows for testing")
    train_rows, test_rows = np.flatnonzero(~test).tolist(), np.flatnonzero(test).tolist()
    source.shuffle(train_rows)
    return X[train_rows], X[test_rows], y[train_rows], y[test_rows]
