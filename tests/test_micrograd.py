"""Programs in micrograd's style run with only their imports changed."""

import math
import random

import numpy as np
import pytest

from autograd import Value
from nn import MLP, Layer, Module, Neuron


def test_an_expression_with_augmented_assignment_and_reflected_operators():
    a, b = Value(3), Value(-2)
    c = a * b
    c += a**2
    c -= 1 - b
    c *= 2
    y = c + (-b).relu() * 5 + b.relu() + 12 / a + a / 4
    y.backward()
    assert y.data == 14.75
    assert a.grad == pytest.approx(2 * (-2 + 6) - 12 / 9 + 1 / 4)
    assert b.grad == 2 * (3 + 1) - 5


def test_sum_works_over_thousands_of_values():
    xs = [Value(i) for i in range(3000)]
    sum(x * x for x in xs).backward()
    assert [x.grad for x in xs] == list(range(0, 6000, 2))


def test_a_line_is_fitted_by_writing_data_and_grad():
    slope, offset = Value(0), Value(0)
    for _ in range(200):
        loss = sum((slope * x + offset - (2 * x - 1)) ** 2 for x in np.linspace(-1, 1, 5))
        slope.grad = offset.grad = 0
        loss.backward()
        for p in slope, offset:
            p.data -= 0.05 * p.grad
    assert (slope.data, offset.data) == pytest.approx((2, -1))


def test_a_max_margin_classifier_learns_xor_from_numpy_rows():
    random.seed(0)
    X, y = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1, 1, 1, -1])
    model = MLP(2, [16, 16, 1])
    for _ in range(25):
        scores = [model(list(map(Value, row))) for row in X]
        hinge = sum((1 + -label * score).relu() for label, score in zip(y, scores)) * (1.0 / len(y))
        loss = hinge + 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= 0.1 * p.grad
    assert len(model.parameters()) == 337
    assert [model(map(Value, row)).data > 0 for row in X] == [False, True, True, False]


def test_a_subclass_may_list_its_own_parameters():
    class Gated(Module):
        def __init__(self):
            self.hidden, self.out, self.frozen = Layer(2, 3), Neuron(3), Value(1)

        def parameters(self):
            return self.hidden.parameters() + self.out.w + [self.out.b]

    model = Gated()
    for p in [*model.parameters(), model.frozen]:
        p.grad = 1
    model.zero_grad()
    assert [p.grad for p in model.parameters()] == [0] * 13
    assert model.frozen.grad == 1


def test_a_neuron_lists_its_weights_and_then_its_bias():
    neuron = Neuron(3)
    assert [*map(id, neuron.parameters())] == [*map(id, neuron.w), id(neuron.b)]


def test_a_value_prints_its_data_and_grad():
    assert str(Value(2.5)) == "Value(data=2.5, grad=0.0)"


def test_making_a_node_by_hand_is_an_error():
    x = Value(0.5)
    with pytest.raises(TypeError):
        Value(math.tanh(x.data), (x,), "tanh")
    with pytest.raises(AttributeError, match="_backward"):
        Value(math.tanh(x.data))._backward = lambda: None


def test_nonlin_false_gives_a_linear_neuron():
    layer = Layer(1, 2, nonlin=False)
    for neuron in (Neuron(1, nonlin=False), *layer.neurons):
        neuron.w[0].data = 2.0
        assert neuron([-3.0]).data == -6.0
