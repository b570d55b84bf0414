"""exp, log and their kin on whole vectors, to within a few units in the last place.

The C library takes one number at a time, and would be most of the work in a softmax.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from autograd.compiler.ir import vector

if TYPE_CHECKING:
    from autograd.compiler.registers import Lanes

# log 2 in two parts, the first short enough that its product with an exponent is exact.
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUND = 1.5 * 2.0**52  # adding this rounds to an integer, and leaves it in the low bits
_ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of √½
_ONE = 0x3FF0000000000000


def _on_bits(v: Lanes, x: Any, *steps: tuple[str, int]) -> Any:
    """Apply integer instructions to the bits of `x`."""
    kind = vector(v.count, "i64")
    bits = v.code.let(f"bitcast {v.kind} {x} to {kind}")
    for name, constant in steps:
        bits = v.code.let(f"{name} {kind} {bits}, {v.splat('i64', constant)}")
    return v.let(f"bitcast {kind} {bits} to {v.kind}")


def _polynomial(v: Lanes, x: Any, coefficients: Sequence[Any]) -> Any:
    """Estrin's scheme, whose products do not wait for each other as Horner's do."""
    while len(coefficients) > 1:
        pairs = [v.fma(b, x, a) for a, b in zip(coefficients[::2], coefficients[1::2])]
        coefficients, x = [*pairs, *coefficients[2 * len(pairs) :]], x * x
    return coefficients[0]


def _reduce(v: Lanes, x: Any, low: float, high: float) -> tuple[Any, Any]:
    """Return n and p such that exp x = 2ⁿ(1 + p), with x held between `low` and `high`."""
    x = v.select(v.test(low, "ogt", x), low, x)
    x = v.select(v.test(high, "olt", x), high, x)
    n = v.fma(x, 1 / math.log(2), _ROUND) - _ROUND
    r = v.fma(n, -_LOG2_LOW, v.fma(n, -_LOG2_HIGH, x))
    return n, v.fma(r * r, _polynomial(v, r, [1 / math.factorial(k) for k in range(2, 14)]), r)


def _two_to(v: Lanes, n: Any) -> Any:
    return _on_bits(v, n + (_ROUND + 1023), ("shl", 52))


def _exp(v: Lanes, x: Any) -> Any:
    n, p = _reduce(v, x, -746.0, 710.0)
    half = v.fma(n, 0.5, _ROUND) - _ROUND  # 2ⁿ itself may be out of range
    scale = _two_to(v, half)
    return v.fma(p, scale, scale) * _two_to(v, n - half)


def _tanh(v: Lanes, x: Any) -> Any:
    n, p = _reduce(v, 2.0 * abs(x), 0.0, 40.0)
    scale = _two_to(v, n)
    expm1 = v.fma(p, scale, scale - 1.0)
    return v.intrinsic("copysign", expm1 / (expm1 + 2.0), x)


def _log(v: Lanes, x: Any) -> Any:
    tiny = v.test(x, "olt", sys.float_info.min)
    moved = _on_bits(v, v.select(tiny, x * 2.0**54, x), ("add", _ONE - _ROOT_HALF))
    # x = 2ⁿm with m from √½ to √2, and log m = 2 atanh s.
    biased = _on_bits(v, moved, ("lshr", 52), ("or", 0x4330000000000000)) - 2.0**52
    n = biased - v.select(tiny, 1023.0 + 54, 1023.0)
    m = _on_bits(v, moved, ("and", 2**52 - 1), ("add", _ROOT_HALF))
    s = (m - 1.0) / (m + 1.0)
    series = _polynomial(v, s * s, [2 / k for k in range(1, 23, 2)])
    y = v.fma(n, _LOG2_HIGH, v.fma(s, series, n * _LOG2_LOW))
    y = v.select(v.test(x, "olt", math.inf), y, x)
    return v.select(v.test(x, "ogt", 0.0), y, v.select(v.test(x, "oeq", 0.0), -math.inf, math.nan))


def _log1p(v: Lanes, x: Any) -> Any:
    u = 1.0 + x
    lost = (x - (u - 1.0)) / u  # what rounding 1 + x took away
    return _log(v, u) + v.select(v.test(lost, "ord", 0.0), lost, 0.0)


FUNCTIONS: dict[str, Callable[[Lanes, Any], Any]] = {
    "exp": _exp,
    "tanh": _tanh,
    "log": _log,
    "log1p": _log1p,
}
