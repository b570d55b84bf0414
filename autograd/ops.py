"""The op table: each function's value and its local derivatives, side by side.

A rule uses only arithmetic and other ops. So one rule serves `backward` (on floats), higher
derivatives (on `Value`s) and the compiler (on numbers that stand for machine registers).
"""

# Rules use ops that stand further down, and mypy cannot follow that.
# mypy: disable-error-code="has-type"

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from autograd.rule import TABLE, Op, Rule


def _op(name: str, value: Rule, partials: Rule) -> Op:
    op = TABLE[name] = Op(name, value, partials)
    op.built_in = True
    return op


def _real_power(a: float, b: float) -> float:
    if -math.inf < a < 0.0 and b % 1.0 > 0.0:
        raise ValueError("a negative number has no real fractional power")
    return a**b  # type: ignore[no-any-return]


def _pow_partials(y: Any, a: Any, b: Any) -> Any:
    # 0**b does not vary with b, so a base of 0 takes log(1) in place of log(0).
    return times(b, power(a, b - 1.0)), times(y, log(a + equal(a, 0.0)))


def flat(y: Any, *xs: Any) -> Any:
    """The partials of an op that passes no gradient back."""
    return (0.0,) * len(xs)


# Arithmetic
add = _op("add", operator.add, lambda y, a, b: (1.0, 1.0))
sub = _op("sub", operator.sub, lambda y, a, b: (1.0, -1.0))
mul = _op("mul", operator.mul, lambda y, a, b: (b, a))
div = _op("div", operator.truediv, lambda y, a, b: (1.0 / b, -y / b))
neg = _op("neg", operator.neg, lambda y, x: (-1.0,))
power = _op("pow", _real_power, _pow_partials)
pow_const = _op("pow_const", _real_power, lambda y, x, n: (n * x ** (n - 1.0) if n else 0.0, 0.0))
absolute = _op("abs", abs, lambda y, x: (compare(x, 0.0),))

# Elementary functions
exp = _op("exp", math.exp, lambda y, x: (y,))
expm1 = _op("expm1", math.expm1, lambda y, x: (exp(x),))
log = _op("log", math.log, lambda y, x: (1.0 / x,))
log1p = _op("log1p", math.log1p, lambda y, x: (1.0 / (1.0 + x),))
sqrt = _op("sqrt", math.sqrt, lambda y, x: (0.5 / (y + 0.0),))  # + 0.0 turns -0.0 into 0.0
sin = _op("sin", math.sin, lambda y, x: (cos(x),))
cos = _op("cos", math.cos, lambda y, x: (-sin(x),))
tan = _op("tan", math.tan, lambda y, x: (1.0 + y * y,))
atan = _op("atan", math.atan, lambda y, x: (1.0 / (1.0 + x * x),))
erfc = _op("erfc", math.erfc, lambda y, x: (-2.0 / math.sqrt(math.pi) * exp(-x * x),))


# Activations. The usual slopes 1 - y² and y(1 - y) round to 0 in the tails, so they come from x.
def _sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return where(x, 1.0, small) / (1.0 + small)


def _sigmoid_slope(x: Any) -> Any:
    small = exp(-abs(x))
    return small / ((1.0 + small) * (1.0 + small))


def _normal_cdf(x: Any) -> Any:
    return 0.5 * erfc(x / -math.sqrt(2.0))


def _gelu_partials(y: Any, x: Any) -> Any:
    return (_normal_cdf(x) + times(x, exp(-0.5 * x * x)) / math.sqrt(2.0 * math.pi),)


tanh = _op("tanh", math.tanh, lambda y, x: (4.0 * sigmoid_slope(2.0 * x),))
sigmoid = _op("sigmoid", _sigmoid, lambda y, x: (sigmoid_slope(x),))
sigmoid_slope = _op("sigmoid_slope", _sigmoid_slope, lambda y, x: (-y * tanh(0.5 * x),))
softplus = _op("softplus", lambda x: relu(x) + log1p(exp(-abs(x))), lambda y, x: (sigmoid(x),))
relu = _op("relu", lambda x: 0.0 if x <= 0.0 else x, lambda y, x: (step(x),))
leaky_relu = _op("leaky_relu", lambda x: where(x, x, 0.01 * x), lambda y, x: (where(x, 1.0, 0.01),))
gelu = _op("gelu", lambda x: times(x, _normal_cdf(x)), _gelu_partials)


# Choices. A NaN operand of maximum or minimum comes out, and a tie shares the gradient.
def _shares(y: Any, a: Any, b: Any) -> Any:
    first = 0.5 + 0.5 * compare(a, b)
    return first, 1.0 - first


maximum = _op("maximum", lambda a, b: a if a >= b or a != a else b, _shares)
minimum = _op(
    "minimum", lambda a, b: a if a <= b or a != a else b, lambda y, a, b: _shares(y, b, a)
)
where = _op(
    "where",
    lambda c, a, b: a if c > 0.0 else b,
    lambda y, c, a, b: (0.0, where(c, 1.0, 0.0), where(c, 0.0, 1.0)),
)

# What the rules above are made of. `times` is the chain rule's product, in which 0 × ∞ = 0.
times = _op("times", lambda a, b: a * b if a and b else 0.0, mul.partials)
step = _op("step", lambda x: 1.0 if x > 0.0 else 0.0 if x <= 0.0 else x, flat)
equal = _op("equal", lambda a, b: 1.0 if a == b else 0.0, flat)
compare = _op("compare", lambda a, b: 0.0 if a == b else step(a - b) - step(b - a), flat)
detach = _op("detach", lambda x: x, flat)


# Many scalars in, one out. A dot's operands are its weights, its inputs, then its bias.
def weighted_sum(ws: Sequence[Any], xs: Sequence[Any], bias: Any) -> Any:
    return sum(map(operator.mul, ws, xs), bias)


def _dot_partials(y: Any, *xs: Any) -> Any:
    n = len(xs) // 2
    return xs[n:-1] + xs[:n] + (1.0,)


def _exponentials(xs: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Return the largest x, and e^(x - largest) for each x: none of these can overflow."""
    top = peak(*xs)
    return top, [exp(x - top) for x in xs]


def _logsumexp(*xs: Any) -> Any:
    top, terms = _exponentials(xs)
    whole = total(*terms)
    nothing = equal(whole, 0.0)  # every x is -∞, and so is the answer
    return where(nothing, -math.inf, top + log(whole + nothing))


def _logsumexp_partials(y: Any, *xs: Any) -> Any:
    _, terms = _exponentials(xs)
    whole = total(*terms)
    return [term / whole for term in terms]


def _peak(*xs: float) -> float:
    # Kept finite, so that subtracting it never makes ∞ - ∞.
    top = max(xs)
    return math.copysign(LARGEST, top) if math.isinf(top) else top


LARGEST = math.nextafter(math.inf, 0.0)
dot = _op("dot", lambda *xs: weighted_sum(xs, xs[len(xs) // 2 : -1], xs[-1]), _dot_partials)
total = _op("total", lambda *xs: sum(xs, 0.0), lambda y, *xs: (1.0,) * len(xs))
mean = _op("mean", lambda *xs: total(*xs) / len(xs), lambda y, *xs: (1.0 / len(xs),) * len(xs))
logsumexp = _op("logsumexp", _logsumexp, _logsumexp_partials)
peak = _op("peak", _peak, flat)  # only ever a shift that cancels, so it needs no gradient
