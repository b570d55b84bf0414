"""Pickling and copying graphs."""

import copy
import io
import math
import pickle

import pytest
from hypothesis import given, settings

import nn
from autograd import Op, Value, derivative, total
from tests.strategies import graphs


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


each_way = pytest.mark.parametrize("clone", [pickled, copy.deepcopy])


def chain(depth):
    """Return the nodes of x, x + x, x + x + x, and so on."""
    nodes = [Value(1.0)]
    for i in range(depth):
        nodes.append(nodes[-1] + nodes[0] if i % 2 else total([nodes[0], nodes[-1]]))
    return nodes


@each_way
def test_a_copy_keeps_data_gradient_and_label(clone):
    x = Value(2, label="x")
    (x * 3).backward()
    twin = clone(x)
    assert twin is not x
    assert (twin.data, twin.grad, twin.label, twin.op) == (2, 3, "x", None)


@each_way
@settings(max_examples=40)
@given(graphs())
def test_a_copied_graph_has_the_same_gradients_and_leaves_the_original_alone(clone, drawn):
    f, point = drawn
    xs = [Value(x) for x in point]
    y = f(xs)
    twin, twins = clone((y, xs))
    twin.backward()
    assert all(x.grad == 0 for x in xs)
    y.backward()
    assert [x.grad for x in twins] == pytest.approx([x.grad for x in xs], rel=1e-12, abs=1e-12)


@each_way
def test_nodes_shared_between_results_stay_shared(clone):
    x = Value(2)
    h = x * x
    b, a, x = clone([h * 5, h + 1, x])
    assert a.inputs[0] is b.inputs[0]
    (a * b).backward()
    assert x.grad == (20 + 5 * 5) * 4


@each_way
def test_depth_is_no_limit(clone):
    x, *_, y = chain(5000)
    for _ in range(2):
        twin, leaf = clone((y, x))
        twin.backward()
        assert leaf.grad == 5001


@pytest.mark.parametrize("order", [1, -1])
def test_a_pickle_of_every_node_of_a_chain_is_about_as_small_as_one_of_its_end(order):
    nodes = chain(1000)
    assert len(pickle.dumps(nodes[::order])) < 1.2 * len(pickle.dumps(nodes[-1]))


def test_two_picklers_can_take_turns_on_deep_graphs():
    first, second, stream = chain(1500)[-1], chain(2000)[-1], io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.dump(first)
    assert pickled(second).data == 2001
    pickler.dump(second)
    reader = pickle.Unpickler(io.BytesIO(stream.getvalue()))
    assert [reader.load().data, reader.load().data] == [1501, 2001]


def test_a_shallow_copy_shares_its_operands():
    x, *_, y = chain(2000)
    (copy.copy(y) + y).backward()
    assert x.grad == 2 * 2001


@each_way
def test_a_copy_keeps_the_gradient_of_what_was_computed(clone):
    x = Value(2)
    y = x * x
    x.data = 5
    x, y = clone((x, y))
    y.backward()
    assert (x.data, x.grad) == (5, 4)


@each_way
def test_a_copied_derivative_can_be_differentiated(clone):
    x = Value(2)
    x, slope = clone((x, derivative(x.log(), x)))
    assert (slope.data, derivative(slope, x).data) == (0.5, -0.25)


def sinh_partials(y, x):
    return ((1 + y * y) ** 0.5,)


@each_way
def test_a_graph_with_a_users_op_can_be_copied(clone):
    x = Value(1)
    x, y = clone((x, Op("sinh", math.sinh, sinh_partials)(x)))
    y.backward()
    assert x.grad == pytest.approx(math.cosh(1))


@each_way
@pytest.mark.parametrize("activation", ["tanh", Value.tanh, nn.relu], ids=["name", "method", "fn"])
def test_a_model_and_its_optimiser_carry_on_together_after_copying(clone, activation):
    def step(model, optimizer):
        optimizer.zero_grad()
        nn.cross_entropy(model([1, -2]), 0).backward()
        optimizer.step()
        return [p.data for p in model.parameters()]

    model = nn.MLP(2, [3, 2], activation=activation, seed=0)
    optimizer = nn.Adam(model.parameters(), 0.1)
    step(model, optimizer)
    assert step(*clone((model, optimizer))) == step(model, optimizer)
