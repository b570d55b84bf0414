"""Checks on the sizes, seeds and tables that users pass in."""

from __future__ import annotations

import random
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from autograd.reals import Array, as_array

Seed: TypeAlias = int | random.Random | None


def whole(number: Any, name: str, least: int = 1) -> int:
    """Return `number` as an int of at least `least`."""
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise TypeError(f"{name} must be a whole number, got {number!r}")
    if int(number) < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return int(number)


def generator(seed: Seed) -> random.Random:
    """Return a source of randomness. With no seed it follows `random.seed`."""
    if isinstance(seed, random.Random):
        return seed
    return random.Random(random.getrandbits(64) if seed is None else whole(seed, "seed", 0))


def table(data: Any, name: str) -> Array:
    """Return `data` as an array of finite numbers with at least one row."""
    array = as_array(data, name)
    if not array.ndim:
        raise ValueError(f"{name} must be a sequence with an entry for each sample, got {data!r}")
    if not array.size:
        raise ValueError(f"{name} is empty")
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        index = tuple(np.argwhere(~np.isfinite(array))[0])
        cell = ", column ".join(map(str, index))
        raise ValueError(f"{name} contains NaN or infinity: {array[index]} in row {cell}")
    return array


def same_length(X: Any, y: Any) -> None:
    """Check that there is one target for each row."""
    if len(X) != len(y):
        raise ValueError(f"X and y differ in length: {len(X)} rows and {len(y)} targets")
