"""The backward pass, and what each op does at the edges of its domain."""

import math
import operator
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import autograd
from autograd import Value, derivative, dot, grad, logsumexp, maximum, mean, minimum, total, where
from autograd.rule import TABLE
from tests.strategies import DOMAINS, call

INF, NAN = math.inf, math.nan
UNARY = (
    "exp expm1 log log1p sqrt sin cos tan atan tanh sigmoid softplus relu leaky_relu gelu"
).split()


def same(expected):
    return pytest.approx(expected, rel=1e-12, abs=0, nan_ok=True)


def assert_differentiates(f, point, value, slopes):
    """Check the value, and the slopes by all three roads."""
    xs = [Value(x) for x in point]
    y = f(*xs)
    y.backward()
    assert y.data == same(value)
    assert [x.grad for x in xs] == same(slopes)
    assert [d.data for d in derivative(y, xs)] == same(slopes)
    assert grad(lambda x: f(*x))(point).tolist() == same(slopes)


def operands_for(name):
    leaves = [Value(x) for x in [0.7, 1.3, -0.4, 2.0, 0.1, 0.9, -1.1][: DOMAINS[name].counts[-1]]]
    return (leaves[:1], [leaves[0], 3.0]) if name == "pow_const" else (leaves, leaves)


# The backward pass


def test_a_million_deep_chain_is_differentiated_printed_and_freed():
    y = x = Value(0.0)
    for _ in range(1_000_000):
        y = y + x
    y.backward()
    assert x.grad == 1_000_001
    assert repr(y) == "Value(data=0.0, grad=1.0)"
    del y
    assert sys.getrefcount(x) == 2


@pytest.mark.parametrize(
    "step",
    [lambda y: -y, lambda y: 1 - y, lambda y: maximum(y, -9), lambda y: dot([y], [1.0])],
    ids=["unary", "reflected", "function", "dot"],
)
def test_depth_is_no_limit_for_any_kind_of_node(step):
    def chain(y):
        for _ in range(2000):
            y = step(y)
        return y

    assert_differentiates(chain, [2.0], 2.0, [1.0])


def test_a_node_on_exponentially_many_paths_is_visited_once():
    def doubled(y):
        for _ in range(100):
            y = total([y, y]) + y - y
        return y

    assert_differentiates(doubled, [1.0], 2.0**100, [2.0**100])


def test_leaves_accumulate_and_inner_nodes_hold_the_last_pass():
    x = Value(2)
    h = x * 3
    y = h * 5
    y.backward()
    y.backward()
    assert (x.grad, h.grad, y.grad) == (30, 5, 1)


def test_a_node_shared_by_two_passes_starts_the_second_at_zero():
    w = Value(2)
    h = w * w
    (h * 3).backward()
    w.grad = 0
    (h * 5).backward()
    assert w.grad == 20


def test_an_inner_node_behind_a_zero_does_not_keep_an_old_gradient():
    h = Value(2) * 3
    (h * 5).backward()
    (-h).relu().backward()
    assert h.grad == 0


def test_backward_from_a_leaf_adds_one():
    x = Value(2)
    x.backward()
    x.backward()
    assert x.grad == 2


def test_the_gradient_is_that_of_what_was_computed():
    x = Value(2)
    y = x * x
    x.data = 5
    y.backward()
    assert x.grad == 4


@pytest.mark.parametrize("name", TABLE)
def test_no_op_is_disturbed_by_a_second_pass_or_by_writing_data(name):
    leaves, operands = operands_for(name)
    y = call(name, operands)
    root = y * y
    root.backward()
    once = [x.grad for x in leaves]
    for node in [*leaves, y]:
        node.data = -77.0
    root.backward()
    assert [x.grad for x in leaves] == [2 * g for g in once]


def test_detach_keeps_the_number_and_stops_the_gradient():
    assert_differentiates(lambda x: x * (x * 2).detach(), [3.0], 18.0, [6.0])
    assert (Value(3) * 2).detach().op is None


@pytest.mark.parametrize("name", TABLE)
def test_each_op_is_one_node_that_shows_its_operands_in_order(name):
    leaves, operands = operands_for(name)
    y = call(name, operands)
    assert y.op is TABLE[name]
    assert list(y.inputs) == operands
    assert all(shown is leaf for shown, leaf in zip(y.inputs, leaves))


def test_a_leaf_has_a_label_but_no_op_or_inputs():
    x = Value(1, label="x")
    assert (x.op, x.inputs, x.label, x.grad) == (None, (), "x", 0)
    y = 5 - x
    y.label = "y"
    assert (y.label, [v.data for v in y.inputs]) == ("y", [5, 1])


def test_graphs_in_separate_threads_are_independent():
    start = threading.Barrier(4)

    def work(k):
        start.wait()
        y = x = Value(k)
        for _ in range(3000):
            y = y + x * k
        y.backward()
        return x.grad, grad(lambda v: v[0] * grad(lambda u: u[0] * v[0])([1])[0])([k])[0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(4))) == [(1 + 3000 * k, 2 * k) for k in range(4)]
    finally:
        sys.setswitchinterval(interval)


def test_the_plain_engine_loads_neither_llvmlite_nor_graphviz():
    script = (
        "import sys, autograd, nn\n"
        "nn.cross_entropy(nn.MLP(2, [3, 2])([1, 2]), 0).backward()\n"
        "print([name for name in ('llvmlite', 'graphviz') if name in sys.modules])"
    )
    root = Path(autograd.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[]"


# Edges


@pytest.mark.parametrize("name", UNARY)
def test_each_function_is_also_a_method_and_gives_a_float_for_a_number(name):
    function = getattr(autograd, name)
    assert type(function(2)) is float
    assert function(Value(2)).data == getattr(Value(2), name)().data == function(2)


def test_sums_of_plain_numbers_are_floats():
    found = [dot([1, 2], [3, 4], 5), total([1, 2]), total([]), mean([1, 2]), logsumexp([7])]
    assert found == [16, 3, 0, 1.5, 7]
    assert {type(y) for y in found} == {float}


def test_division_is_exact_where_python_is():
    assert (Value(49) / 49).data == (49 / Value(49)).data == (Value(49) / Value(49)).data == 1.0


EDGES = {
    "a**b": (operator.pow, [3, 2], 9, [6, 9 * math.log(3)]),
    "3**x": (lambda x: 3**x, [2], 9, [9 * math.log(3)]),
    "0**x": (lambda x: 0**x, [2], 0, [0]),
    "x**0 at 0": (lambda x: x**0, [0], 1, [0]),
    "negative base": (operator.pow, [-3, 2], 9, [-6, NAN]),
    "negative base, constant exponent": (lambda x: x**3, [-2], -8, [12]),
    "sqrt at 0": (Value.sqrt, [0], 0, [INF]),
    "sqrt at -0": (autograd.sqrt, [-0.0], 0, [INF]),
    "x**0.5 at 0": (lambda x: x**0.5, [0], 0, [INF]),
    "a**b at 0, 0.5": (operator.pow, [0, 0.5], 0, [INF, 0]),
    "slope of x**-1 overflows": (lambda x: x**-1, [1e-200], 1e200, [-INF]),
    "slope of x**-2 overflows": (lambda x: x**-2, [-1e-150], 1e300, [INF]),
    "slope of 1/x overflows": (lambda x: 1 / x, [1e-200], 1e200, [-INF]),
    "slope of log overflows": (Value.log, [5e-324], math.log(5e-324), [INF]),
    "slope of atan underflows": (Value.atan, [1e200], math.pi / 2, [0]),
    "relu at 0": (Value.relu, [0], 0, [0]),
    "abs at 0": (abs, [0], 0, [0]),
    "tie in maximum": (maximum, [2, 2], 2, [0.5, 0.5]),
    "tie in minimum": (minimum, [-INF, -INF], -INF, [0.5, 0.5]),
    "tie with a number": (lambda x: maximum(2, x), [2], 2, [0.5]),
    "tie with itself": (lambda x: minimum(x, x), [2], 2, [1]),
    "where above 0": (where, [1e-300, 4, 5], 4, [0, 1, 0]),
    "where at 0": (where, [0, 4, 5], 5, [0, 0, 1]),
    "inf meets relu": (lambda x: x.relu().sqrt(), [-1], 0, [0]),
    "inf meets maximum": (lambda a, b: maximum(a, b).sqrt(), [-1, 0], 0, [0, INF]),
    "inf meets minimum": (lambda a, b: minimum(a, b).sqrt(), [0, 1], 0, [INF, 0]),
    "inf meets where": (lambda c, a, b: where(c, a, b).sqrt(), [1, 0, 5], 0, [0, INF, 0]),
    "inf behind where": (lambda x: where(x, x.sqrt(), 3 * x), [0], 0, [3]),
    "inf behind relu": (lambda x: (x.sqrt() - 1).relu(), [0], 0, [0]),
    "NaN behind where": (lambda a, b: where(-1, a * b, a), [2, NAN], 2, [1, 0]),
    "inf meets a zero input": (lambda w: dot([w], [0]).sqrt(), [3], 0, [0]),
    "tanh at 25": (Value.tanh, [25], 1, [4 * math.exp(-50)]),
    "sigmoid at 40": (Value.sigmoid, [40], 1, [math.exp(-40)]),
    "tanh at 400": (Value.tanh, [400], 1, [0]),
    "sigmoid at -inf": (Value.sigmoid, [-INF], 0, [0]),
    "softplus at inf": (Value.softplus, [INF], INF, [1]),
    "gelu at -inf": (Value.gelu, [-INF], 0, [0]),
    "gelu at 1e200": (Value.gelu, [1e200], 1e200, [1]),
    "logsumexp, large": (lambda *x: logsumexp(x), [1e300, 1e300], 1e300, [0.5, 0.5]),
    "logsumexp, small": (lambda *x: logsumexp(x), [-900, -900], math.log(2) - 900, [0.5, 0.5]),
    "logsumexp, masked": (lambda *x: logsumexp(x), [-INF, 3], 3, [0, 1]),
}


@pytest.mark.parametrize("edge", EDGES)
def test_the_value_and_gradient_at_an_edge_follow_the_convention(edge):
    assert_differentiates(*EDGES[edge])


def mixtures(numbers):
    """Yield the operands as all `Value`s, and with each alone as a `Value`."""
    yield [Value(x) for x in numbers]
    for chosen in range(len(numbers)):
        yield [Value(x) if i == chosen else x for i, x in enumerate(numbers)]


@pytest.mark.parametrize(
    "name, numbers, error",
    [
        ("pow", [-8.0, 0.5], ValueError),
        ("pow", [-1e200, 2.5], ValueError),
        ("pow", [0.0, -1.0], ZeroDivisionError),
        ("pow", [10.0, 400.0], OverflowError),
        ("div", [1.0, 0.0], ZeroDivisionError),
        ("div", [0.0, -0.0], ZeroDivisionError),
        ("log", [0.0], ValueError),
        ("log", [-2.0], ValueError),
        ("log1p", [-1.0], ValueError),
        ("sqrt", [-4.0], ValueError),
        ("exp", [1000.0], OverflowError),
        ("expm1", [1000.0], OverflowError),
        ("sin", [INF], ValueError),
        ("cos", [-INF], ValueError),
        ("tan", [INF], ValueError),
    ],
)
def test_a_domain_error_has_pythons_type_and_names_the_op_and_operand(name, numbers, error):
    message = f"{name}.*{re.escape(repr(numbers[0]))}"
    with pytest.raises(error, match=message):
        TABLE[name](*numbers)
    for operands in mixtures(numbers):
        with pytest.raises(error, match=message):
            call(name, operands)


@pytest.mark.parametrize(
    "name", [*UNARY, "abs", "maximum", "minimum", "dot", "total", "mean", "logsumexp"]
)
def test_nan_in_any_operand_comes_out(name):
    count = min(DOMAINS[name].counts[-1], 3)
    for position in range(count):
        numbers = [NAN if i == position else 1.0 for i in range(count)]
        assert math.isnan(call(name, numbers))
        assert all(math.isnan(call(name, operands).data) for operands in mixtures(numbers))


def test_dot_refuses_unequal_lengths():
    with pytest.raises(ValueError, match="2 weights and 3 inputs"):
        dot([Value(1), Value(2)], [1, 2, 3])


@pytest.mark.parametrize("function", [mean, logsumexp])
def test_an_average_of_nothing_is_refused(function):
    with pytest.raises(ValueError, match=f"{function.__name__} needs at least one"):
        function([])
