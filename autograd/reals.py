"""The door that every number comes in by: reals become Python floats, the rest are refused."""

from __future__ import annotations

from numbers import Complex, Number, Real
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Floats: TypeAlias = "NDArray[np.float64]"


def is_real(x: Any) -> bool:
    """Tell whether `x` is one real number of Python's or NumPy's."""
    if isinstance(x, int | float):
        return True
    if hasattr(x, "dtype"):
        return getattr(x, "shape", None) == () and getattr(x.dtype, "kind", "O") in "biuf"
    # A Decimal is a Number that is neither Real nor Complex.
    return isinstance(x, Real) or (isinstance(x, Number) and not isinstance(x, Complex))


def as_float(x: Any, who: str) -> float:
    """Return `x` as a Python float, or raise a `TypeError` that names `who`."""
    if not is_real(x):
        raise TypeError(f"{who} needs a real number, got {type(x).__name__}: {x!r:.60}")
    return float(x)


def as_array(data: Any, name: str) -> Array:
    """Return `data` as a rectangular array of real numbers, without a copy where it is one."""
    import numpy as np

    if np.ma.isMaskedArray(data) and data.mask.any():  # type: ignore[no-untyped-call]
        raise ValueError(f"{name} has masked cells: fill them in or drop their rows")
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} is ragged: its rows differ in length") from None
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "mM":  # as objects, some of these would pass for integers
        raise TypeError(f"{name} needs real numbers, got {array.dtype}")
    # NumPy turns every cell into text if one is text, so look at the cells as they were given.
    cells = np.asarray(data, dtype=object)
    for index, cell in np.ndenumerate(cells):
        as_float(cell, name + "".join(f"[{i}]" for i in index))
    return cells.astype(float)
