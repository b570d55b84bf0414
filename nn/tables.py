"""Users' tables and labels (lists, arrays or pandas frames), checked and turned into arrays."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.reals import Array, Floats, as_array, is_real


def column_names(X: Any) -> list[str] | None:
    """Return the names of a frame's columns as text, or `None` if `X` is not a frame."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


def rows(X: Any, columns: list[str] | None = None) -> Floats:
    """Return `X` as rows of finite floats. From a frame, take the named `columns` in order."""
    if hasattr(X, "toarray"):
        raise TypeError("X is a sparse matrix: pass X.toarray()")
    if isinstance(X, str | os.PathLike | dict):
        raise TypeError(f"X needs rows of numbers, got {X!r:.60}: make a frame of it with pandas")
    if columns and isinstance(X, list) and X and hasattr(X[0], "to_frame"):
        X = type(X[0].to_frame())(X)  # rows taken from a frame have the columns' names too
    cells = X
    if (names := column_names(X)) is not None:
        found, wanted = Counter(names), columns or names
        if absent := [name for name in wanted if name not in found]:
            raise ValueError(f"X lacks the columns {absent}; it has {names}")
        if twice := [name for name in wanted if found[name] > 1]:
            raise ValueError(f"X has more than one column called {twice[0]!r}")
        if wanted != names:
            X = cells = X.iloc[:, [names.index(name) for name in wanted]]
        # NumPy would make a Python object of each cell where the columns' types differ.
        if all(getattr(dtype, "kind", "O") in "biuf" for dtype in X.dtypes):
            cells = X.astype(float, copy=False)
    try:
        array = as_array(cells, "X")
    except TypeError:
        array = np.asarray(cells, dtype=object)
        if array.ndim == 2:
            _refuse_worst_cell(X, array)
            raise
    if not array.size:
        raise ValueError("X is empty")
    if array.ndim != 2:
        raise ValueError(
            f"X needs a row of numbers for each sample, got shape {array.shape}: "
            "pass one sample as [row], or as frame.iloc[[i]]"
        )
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(
            f"X has a missing or infinite value ({array[row, column]}) in {_cell(X, row, column)}: "
            "drop that row or fill it in"
        )
    return array.astype(float, copy=False)


def _refuse_worst_cell(X: Any, cells: Array) -> None:
    # One "?" in a file makes pandas read its whole column as text. The "?" is the cell to show.
    first = None
    for (row, column), cell in np.ndenumerate(cells):
        if not is_real(cell):
            first = first or (row, column)
            with suppress(TypeError, ValueError):
                float(cell if isinstance(cell, str) else "")
                continue
            first = row, column
            break
    if first:
        raise ValueError(
            f"X has {cells[first]!r:.60} in {_cell(X, *first)}, which is not a number: "
            "convert that column to numbers, or leave it out"
        ) from None


def _row(data: Any, row: int) -> str:
    index = data.index[row] if hasattr(data, "iloc") else row
    return f"row {row}" if str(index) == str(row) else f"row {row} (index {index})"


def _cell(X: Any, row: int, column: int) -> str:
    names = column_names(X)
    return f"{_row(X, row)}, column {repr(names[column]) if names else column}"


def label_array(labels: list[Any]) -> Array:
    """Return `labels` in an array of NumPy's own type, if that changes none of them."""
    if all(
        type(label) in (str, int, float, bool) or isinstance(label, np.generic) for label in labels
    ):
        array = np.array(labels)
        if array.tolist() == labels:
            return array
    return np.fromiter(labels, object, len(labels))


def encode(y: Any) -> tuple[Array, Array]:
    """Return the distinct labels of `y`, sorted if they can be, and each row's index among them."""
    if isinstance(y, list | tuple) and y and isinstance(y[0], tuple):
        y = np.fromiter(y, object, len(y))  # NumPy would take each tuple for a row
    given = np.asarray(y) if hasattr(y, "dtype") else np.asarray(y, dtype=object)
    if given.shape[1:] == (1,):
        given = given[:, 0]
    if given.ndim != 1:
        got = f"shape {given.shape}" if given.ndim else f"{y!r:.60}"
        raise ValueError(f"y needs one label for each sample, got {got}")
    if given.dtype == object:
        labels = given.tolist()
        distinct = list(dict.fromkeys(labels))
        with suppress(TypeError):
            distinct = sorted(distinct)
        position = {label: k for k, label in enumerate(distinct)}
        classes, indices = label_array(distinct), np.array([position[v] for v in labels], int)
    else:
        classes, indices = np.unique(given, return_inverse=True)
    missing = np.array([_is_missing(label) for label in classes], bool)[indices]
    if isinstance(y, np.ma.MaskedArray):
        missing |= np.ravel(y.mask)
    if missing.any():
        raise ValueError(f"y has no label in {_row(y, int(missing.argmax()))}: drop that row")
    return classes, indices


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA gives itself when compared.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)
