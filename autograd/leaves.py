"""Reading and writing many `Value`s at once, several times quicker than through `.data`."""

from __future__ import annotations

import struct
from collections.abc import Iterable

import numpy as np

from autograd.engine import Value
from autograd.reals import Floats
from autograd.tracing import refuse


def read(values: Iterable[Value]) -> list[float]:
    """Return the data of each value."""
    refuse("reads a Value's data")
    return [value._data for value in values]


def packed(numbers: list[float]) -> Floats:
    """Return `numbers` as a read-only array, in half the time of `np.array`."""
    return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))


def write(values: Iterable[Value], floats: Iterable[float]) -> None:
    """Set the data of each value. `floats` must be Python floats."""
    refuse("writes a Value's data")
    for value, data in zip(values, floats):
        value._data = data
