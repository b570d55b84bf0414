"""Hypothesis strategies over the whole op table: points for one op, and random graphs."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import strategies as st

from autograd import dot, total
from autograd.rule import TABLE

MARGIN = 0.05  # how far a smooth point stays from a kink or a pole
NUMBERS = st.floats(-3.0, 3.0, allow_subnormal=False)


def _anywhere(*xs):
    return True


@dataclass(frozen=True)
class Domain:
    """How many operands an op takes, and where finite differences can judge it."""

    counts: tuple[int, ...]
    smooth: Callable[..., bool] = _anywhere


def _off_zero(x, *others):
    return abs(x) > MARGIN


def _positive(x, *others):
    return x > MARGIN


def _apart(a, b):
    return abs(a - b) > MARGIN


DOMAINS = {
    **dict.fromkeys(["add", "sub", "mul", "times"], Domain((2,))),
    **dict.fromkeys(["neg", "exp", "expm1", "sin", "cos", "atan", "erfc", "detach"], Domain((1,))),
    **dict.fromkeys(["tanh", "sigmoid", "sigmoid_slope", "softplus", "gelu"], Domain((1,))),
    **dict.fromkeys(["abs", "relu", "leaky_relu", "step"], Domain((1,), _off_zero)),
    **dict.fromkeys(["log", "sqrt"], Domain((1,), _positive)),
    **dict.fromkeys(["maximum", "minimum", "equal", "compare"], Domain((2,), _apart)),
    **dict.fromkeys(["total", "mean", "logsumexp", "peak"], Domain((1, 2, 3, 5))),
    "div": Domain((2,), lambda a, b: _off_zero(b)),
    "pow": Domain((2,), _positive),
    "pow_const": Domain((2,), lambda x, n: _positive(x) or (_off_zero(x) and n == round(n))),
    "log1p": Domain((1,), lambda x: _positive(1.0 + x)),
    "tan": Domain((1,), lambda x: _off_zero(math.cos(x))),
    "where": Domain((3,), _off_zero),
    "dot": Domain((3, 5, 7)),
}

# These hold the gradient back on purpose, so finite differences disagree with them.
STOPS = ("detach", "peak")

# Where the public way to reach an op has code of its own, tests go that way.
_PUBLIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "pow_const": operator.pow,
    "neg": operator.neg,
    "abs": abs,
    "dot": lambda *xs: dot(xs[: len(xs) // 2], xs[len(xs) // 2 : -1], xs[-1]),
}


def call(name, xs):
    """Apply the op `name` to a list of scalars."""
    return (_PUBLIC.get(name) or TABLE[name])(*xs)


@dataclass(frozen=True)
class Graph:
    """A function of a list of scalars, written as steps `(op name, operands)`.

    An operand that is an int picks an input or an earlier result; a float is a constant.
    The result sums every step that no other uses.
    """

    steps: tuple[tuple[str, tuple[int | float, ...]], ...]

    def __call__(self, x):
        nodes = list(x)
        for name, operands in self.steps:
            nodes.append(call(name, _pick(operands, nodes)))
        used = {i for _, operands in self.steps for i in operands if type(i) is int}
        ends = [node for i, node in enumerate(nodes) if i not in used]
        return ends[0] if len(ends) == 1 else total(ends)


def _pick(operands, nodes):
    return [nodes[i] if type(i) is int else i for i in operands]


_EXPONENTS = st.sampled_from([-2.0, -1.0, 0.0, 0.5, 1.0, 2.0, 3.0]) | NUMBERS


@st.composite
def single_ops(draw, name):
    """Draw `(f, x)`: the op `name` as a function of a list, and a point where it is smooth."""
    domain = DOMAINS[name]
    count = draw(st.sampled_from(domain.counts))
    operands = [NUMBERS, _EXPONENTS] if name == "pow_const" else [NUMBERS] * count
    x = draw(st.tuples(*operands).filter(lambda xs: domain.smooth(*xs)))
    if name == "pow_const":
        return Graph(((name, (0, x[1])),)), [x[0]]
    return Graph(((name, tuple(range(count))),)), list(x)


@st.composite
def graphs(draw, *, smooth=True, max_steps=25):
    """Draw `(f, x)`: a `Graph` with shared nodes and constants, and a point where it is finite.

    With `smooth=False` the point may lie on kinks and ties, and the graph may hold `STOPS`.
    """
    # Rounded, because at 1e-16 the slope of x / x is all rounding error, which nothing can judge.
    x = [round(v, 4) for v in draw(st.lists(NUMBERS, min_size=1, max_size=4))]
    # One seed in place of a draw for each choice: large graphs come quickly and evenly mixed.
    random = draw(st.randoms(use_true_random=True))
    names = [name for name in TABLE if not (smooth and name in STOPS)]
    numbers, steps = list(x), []
    for _ in range(draw(st.integers(1, max_steps))):
        name = random.choice(names)
        operands = _random_operands(random, name, len(numbers))
        xs = _pick(operands, numbers)
        if smooth and not DOMAINS[name].smooth(*xs):
            continue
        try:
            y = TABLE[name](*xs)
        except (ArithmeticError, ValueError):
            continue
        if abs(y) < 30.0:
            numbers.append(y)
            steps.append((name, operands))
    return Graph(tuple(steps)), x


def _random_operands(random, name, available):
    if name == "pow_const":
        return random.randrange(available), random.choice([-2.0, -0.5, 0.0, 1.0, 1.5, 2.0, 3.0])
    operands = [random.randrange(available)]
    for _ in range(random.choice(DOMAINS[name].counts) - 1):
        constant = random.random() < 0.25
        operands.append(
            round(random.uniform(-3, 3), 1) if constant else random.randrange(available)
        )
    random.shuffle(operands)
    return tuple(operands)
