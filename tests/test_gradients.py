"""Gradients against finite differences, at points that Hypothesis chooses."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import nn
from autograd import Value, derivative, grad, gradcheck, hessian, jacobian
from autograd.rule import TABLE
from tests.strategies import DOMAINS, NUMBERS, STOPS, call, graphs, single_ops

DIFFERENTIABLE = [name for name in TABLE if name not in STOPS]


def backward(f, x):
    leaves = [Value(v) for v in x]
    f(leaves).backward()
    return [leaf.grad for leaf in leaves]


def check_first_derivatives(f, x):
    assert gradcheck(f, x)
    # gradcheck judges `grad`, so `backward` is held to that.
    assert backward(f, x) == pytest.approx(grad(f)(x), rel=1e-12, abs=1e-12)


def check_second_derivatives(f, x):
    H = hessian(f)(x)
    for i in range(len(x)):

        def slope(xs, i=i):
            return derivative(f(xs), xs[i])

        assert slope([Value(v) for v in x]).data == pytest.approx(grad(f)(x)[i], 1e-9, 1e-9)
        assert gradcheck(slope, x)
        assert H[i] == pytest.approx(backward(slope, x), rel=1e-9, abs=1e-9)
    np.testing.assert_allclose(H, H.T, rtol=1e-9, atol=1e-9)


def test_every_op_in_the_table_has_a_test_domain():
    assert DOMAINS.keys() == TABLE.keys()


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@settings(max_examples=25)
@given(data=st.data())
def test_each_op_agrees_with_finite_differences_to_second_order(name, data):
    f, x = data.draw(single_ops(name))
    check_first_derivatives(f, x)
    check_second_derivatives(f, x)


@pytest.mark.parametrize("name", STOPS)
def test_an_op_that_stops_the_gradient_passes_none_back(name):
    assert backward(lambda x: 3 * call(name, x), [2.0]) == [0.0]


@settings(max_examples=200)
@given(graphs())
def test_random_graphs_agree_with_finite_differences(drawn):
    check_first_derivatives(*drawn)


@settings(max_examples=60)
@given(graphs())
def test_second_derivatives_of_random_graphs_agree_with_finite_differences(drawn):
    check_second_derivatives(*drawn)


@given(graphs(smooth=False))
def test_backward_grad_and_derivative_agree_even_on_kinks(drawn):
    f, x = drawn
    leaves = [Value(v) for v in x]
    expected = pytest.approx(backward(f, x), rel=1e-9, abs=1e-9, nan_ok=True)
    assert grad(f)(x).tolist() == expected
    assert [d.data for d in derivative(f(leaves), leaves)] == expected


@given(graphs(smooth=False))
def test_a_jacobian_of_more_results_than_inputs_agrees_with_backward(drawn):
    f, x = drawn
    J = jacobian(lambda xs: [f(xs), *xs])(x)
    np.testing.assert_allclose(J, [backward(f, x), *np.eye(len(x))], rtol=1e-9, atol=1e-9)


@settings(max_examples=25)
@given(
    row=st.lists(NUMBERS, min_size=1, max_size=3),
    hidden=st.lists(st.integers(1, 3), max_size=2),
    classes=st.integers(2, 3),
    activation=st.sampled_from(["relu", "leaky_relu", "gelu", "tanh", "sigmoid", "softplus"]),
    random=st.randoms(use_true_random=True),
)
def test_whole_networks_agree_with_finite_differences(row, hidden, classes, activation, random):
    model = nn.MLP(len(row), [*hidden, classes], activation=activation, seed=0)
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    weights = [random.gauss(0, 1) for _ in model.parameters()]
    label = random.randrange(classes)

    def loss(parameters):
        supply = iter(parameters)
        for neuron in neurons:
            neuron.w, neuron.b = [next(supply) for _ in neuron.w], next(supply)
        return nn.cross_entropy(model(row), label)

    graph = loss([Value(w) for w in weights]).graph()
    assume(all(abs(node.data) > 1e-2 for node in graph if node.op is TABLE["dot"]))
    check_first_derivatives(loss, weights)


def plant(monkeypatch, name, factor):
    """Scale the derivative of an op in the table, for the length of one test."""
    right = TABLE[name].partials
    monkeypatch.setattr(TABLE[name], "partials", lambda *a: [factor * p for p in right(*a)])


@pytest.mark.parametrize("name", ["mul", "div", "pow", "exp", "tanh", "gelu", "dot", "logsumexp"])
def test_a_derivative_that_is_a_thousandth_off_is_caught(monkeypatch, name):
    x = [0.7, 1.3, -0.4][: DOMAINS[name].counts[0]]
    plant(monkeypatch, name, 1.001)
    with pytest.raises(AssertionError, match="finite differences give"):
        check_first_derivatives(lambda xs: call(name, xs), x)


def test_a_wrong_second_derivative_is_caught_where_the_first_is_right(monkeypatch):
    plant(monkeypatch, "sigmoid_slope", 1.001)
    check_first_derivatives(lambda x: x[0].sigmoid(), [0.7])
    with pytest.raises(AssertionError, match="finite differences give"):
        check_second_derivatives(lambda x: x[0].sigmoid(), [0.7])
