"""Modules, layers and their state."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from autograd import Value
from nn import MLP, Layer, Module, Neuron
from tests.reference import assert_same_state

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "gelu": lambda z: z * special.ndtr(z),
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "softplus": lambda z: np.logaddexp(z, 0),
    None: lambda z: z,
    Value.sin: np.sin,
}


class Holder(Module):
    def __init__(self, **members):
        vars(self).update(members)


def weights(module):
    return [p.data for p in module.parameters()]


# Layers


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_network_computes_what_matrices_in_pytorchs_layout_do(activation):
    model = MLP(3, [4, 2], activation=activation, seed=0)
    rng = np.random.default_rng(0)
    W0, b0, W1, b1, x = (rng.normal(size=shape) for shape in [(4, 3), 4, (2, 4), 2, 3])
    model.load_state_dict(
        {"layers.0.weight": W0, "layers.0.bias": b0, "layers.1.weight": W1, "layers.1.bias": b1}
    )
    expected = W1 @ ACTIVATIONS[activation](W0 @ x + b0) + b1
    assert [y.data for y in model(x)] == pytest.approx(expected, rel=1e-12)


def test_only_a_networks_last_layer_of_one_gives_a_bare_value():
    assert type(MLP(2, [1, 1], seed=0)([1, 2])) is Value
    assert [type(y) for y in MLP(2, [1, 2], seed=0)([1, 2])] == [Value, Value]
    assert [type(y) for y in Layer(2, 1, seed=0)([1, 2])] == [Value]


@pytest.mark.parametrize("row", [(1, 2), np.float32([1, 2]), np.uint8([1, 2]), [Value(1), 2]])
def test_any_sequence_of_scalars_is_an_input(row):
    model = MLP(2, [3, 1], seed=0)
    assert model(row).data == model(iter(row)).data == model([1.0, 2.0]).data


BUILDERS = {
    "Neuron": lambda **options: Neuron(2, **options),
    "Layer": lambda **options: Layer(2, 3, **options),
    "MLP": lambda **options: MLP(2, [3, 1], **options),
    "linear MLP": lambda **options: MLP(2, [1], **options),
}
each_module = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


@each_module
@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_wrong_input_length_gives_both_sizes(build, count):
    with pytest.raises(ValueError, match=f"expects 2 inputs, got {count}"):
        build()([1.0] * count)


@each_module
@pytest.mark.parametrize("row", [1.0, Value(1), "12", [None, 1], np.ones((2, 2)), {0: 5, 1: 6}])
def test_an_input_that_is_not_a_row_of_scalars_is_refused(build, row):
    with pytest.raises(TypeError):
        build()(row)


@each_module
@pytest.mark.parametrize("activation", ["ReLU", "softmax", "", False])
def test_an_unknown_activation_lists_the_names(build, activation):
    with pytest.raises(ValueError, match="relu.*tanh.*sigmoid"):
        build(activation=activation)


@pytest.mark.parametrize(
    "nin, sizes, error, message",
    [
        (0, [2], ValueError, "nin must be at least 1, got 0"),
        (2.0, [2], TypeError, "nin must be a whole number"),
        (2, [3, -1], ValueError, "at least 1, got -1"),
        (2, [True], TypeError, "whole number"),
        (2, [], ValueError, "at least one layer"),
        (2, 3, TypeError, "list of layer widths"),
    ],
)
def test_an_impossible_size_is_refused(nin, sizes, error, message):
    with pytest.raises(error, match=message):
        MLP(nin, sizes)


@each_module
def test_a_seed_fixes_the_weights_and_leaves_the_global_generator_alone(build):
    before = random.getstate()
    assert weights(build(seed=0)) == weights(build(seed=np.int64(0))) != weights(build(seed=1))
    assert random.getstate() == before


@each_module
def test_without_a_seed_the_weights_follow_random_seed(build):
    random.seed(5)
    first, second = weights(build()), weights(build())
    random.seed(5)
    assert weights(build()) == first != second


def test_no_two_weights_of_a_seeded_network_start_equal():
    drawn = [w for w in weights(MLP(3, [3, 3, 3], seed=0)) if w]
    assert len(set(drawn)) == 27


# Finding parameters


def test_parameters_are_found_in_attributes_and_containers():
    model = Holder(
        a=Value(0),
        rows=[[Value(1)], (Value(2), "text", 7.0)],
        table={"k": Value(3)},
        array=np.array([[Value(4)]]),
        inner=Holder(b=Value(5)),
        data=np.ones(3),
    )
    names = ["a", "rows.0.0", "rows.1.0", "table.k", "array.0.0", "inner.b"]
    assert [(name, p.data) for name, p in model.named_parameters()] == [*zip(names, range(6))]


def test_a_shared_parameter_counts_once_and_equal_ones_count_separately():
    w, neuron = Value(1), Neuron(2)
    assert len(Holder(w=w, tied=[w, Value(1)], a=neuron, b=[neuron]).parameters()) == 5


def test_a_stored_result_is_not_a_parameter():
    w = Value(3)
    model = Holder(w=w, last=w * 2)
    assert weights(model) == [3]
    assert list(model.state_dict()) == ["w"]


def test_references_back_to_a_holder_are_harmless():
    model = Holder(w=Value(1), table={})
    model.table["itself"] = model.table
    model.child = Holder(parent=model, w=Value(2))
    assert weights(model) == [1, 2]
    assert model.state_dict() == {"w": 1, "child.w": 2}


def test_a_submodule_decides_what_its_parameters_are():
    class Frozen(Holder):
        def parameters(self):
            return []

    assert weights(Holder(base=Frozen(w=Value(1)), head=Value(2))) == [2]


def test_zero_grad_reaches_every_parameter():
    model = MLP(2, [3, 1], activation="tanh", seed=0)
    model([1, 2]).backward()
    assert all(p.grad for p in model.parameters())
    model.zero_grad()
    assert not any(p.grad for p in model.parameters())


# State


def test_the_state_is_a_copy_with_pytorchs_names_and_shapes():
    model = MLP(4, [5, 1], seed=0)
    state = model.state_dict()
    assert [(name, array.shape, array.dtype) for name, array in state.items()] == [
        ("layers.0.weight", (5, 4), float),
        ("layers.0.bias", (5,), float),
        ("layers.1.weight", (1, 5), float),
        ("layers.1.bias", (1,), float),
    ]
    w = model.layers[0].neurons[3].w[2]
    assert state["layers.0.weight"][3, 2] == w.data
    state["layers.0.weight"][:] = 9
    assert w.data != 9


class Listed(Module):
    """Keeps its parameter where only its own `parameters` can find it."""

    def __init__(self):
        self.box = SimpleNamespace(w=Value(random.random()))

    def parameters(self):
        return [self.box.w]


def assorted():
    def leaf():
        return Value(random.random())

    shared = Layer(2, 2)
    return Holder(
        scale=leaf(),
        ragged=[[leaf()], [leaf(), leaf()]],
        table={"a": Neuron(2)},
        twice=[shared, shared],
        listed=Listed(),
    )


@pytest.mark.parametrize("build", [*BUILDERS.values(), assorted, Listed])
def test_loading_a_state_sets_every_parameter_in_place(build):
    random.seed(0)
    source, target = build(), build()
    parameters = target.parameters()
    target.load_state_dict({name: a.tolist() for name, a in source.state_dict().items()})
    assert [p.data for p in parameters] == weights(source)
    assert {type(p.data) for p in parameters} == {float}


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"layers.1.weight": np.ones((3, 2))}, ValueError, r"1.weight.*\(2, 3\), got \(3, 2\)"),
        ({"layers.1.bias": 0.0}, ValueError, r"layers.1.bias needs shape \(2,\)"),
        ({"layers.1.weight": [[1, 2, 3], [4]]}, ValueError, "layers.1.weight is ragged"),
        ({"layers.1.bias": [0, np.nan]}, ValueError, "layers.1.bias contains NaN"),
        ({"layers.1.bias": np.ma.array([0, 1], mask=[0, 1])}, ValueError, "masked"),
        ({"layers.1.bias": [0, "1"]}, TypeError, r"layers.1.bias\[1\] needs a real"),
        ({"layers.1.bias": [0, 1j]}, TypeError, "needs a real"),
        ({"layers.1.bias": np.array([0, 1], "M8[ns]")}, TypeError, "needs real"),
        ({"layers.2.bias": [0]}, ValueError, "unexpected.*layers.2.bias"),
    ],
)
def test_a_bad_state_names_the_cause_and_changes_nothing(change, error, message):
    model = MLP(2, [3, 2], seed=0)
    before = model.state_dict()
    with pytest.raises(error, match=message):
        model.load_state_dict(MLP(2, [3, 2], seed=1).state_dict() | change)
    assert_same_state(model.state_dict(), before, tolerance=0)


def test_a_state_with_a_part_missing_names_it():
    with pytest.raises(ValueError, match="missing.*bias"):
        Layer(1, 1).load_state_dict({"weight": [[1]]})


def test_a_state_must_be_a_mapping():
    with pytest.raises(TypeError, match="got list"):
        Layer(1, 1).load_state_dict([1, 2])


@pytest.mark.parametrize("x", [b"ab", {0: 5.0, 1: 6.0}.keys()])
def test_bytes_and_keys_are_not_taken_for_inputs(x):
    with pytest.raises(TypeError, match="sequence of scalars"):
        Layer(2, 1)(x)
