"""The optimisers, and whole training runs against PyTorch's."""

import math

import numpy as np
import pytest

import nn
from autograd import Value, mean
from tests import reference
from tests.reference import RUNS, TRAINING, as_state, assert_same_state

OPTIMIZERS = {
    "SGD": lambda params: nn.SGD(params, 0.1),
    "momentum": lambda params: nn.SGD(params, 0.1, momentum=0.9, weight_decay=0.01),
    "Adam": lambda params: nn.Adam(params, 0.1),
    "AdamW": lambda params: nn.AdamW(params, 0.1),
}
each_optimizer = pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)


def full_batch_loss(model):
    X, y = reference.training_data()
    return mean([nn.cross_entropy(model(row), k) for row, k in zip(X.tolist(), y.tolist())])


def step(optimizer, params, grads):
    for p, g in zip(params, grads):
        p.grad = g
    optimizer.step()
    return [p.data for p in params]


def test_the_first_loss_and_its_73_gradients_are_pytorchs():
    model = reference.initial_model()
    loss = full_batch_loss(model)
    loss.backward()
    grads = [
        {
            "weight": [[w.grad for w in neuron.w] for neuron in layer.neurons],
            "bias": [neuron.b.grad for neuron in layer.neurons],
        }
        for layer in model.layers
    ]
    assert loss.data == pytest.approx(TRAINING["first_loss"], abs=1e-10)
    assert_same_state(as_state(grads), as_state(TRAINING["first_grads"]))


@pytest.mark.parametrize("run", RUNS, ids=reference.run_name)
def test_25_plain_steps_give_pytorchs_losses_and_weights(run):
    model = reference.initial_model()
    optimizer = reference.optimizer_for(run, model)
    losses = []
    for _ in range(TRAINING["steps"]):
        loss = full_batch_loss(model)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.data)
    assert [*losses, full_batch_loss(model).data] == pytest.approx(run["losses"], abs=1e-10)
    assert_same_state(model.state_dict(), as_state(run["final"]))


def test_adam_with_every_option_follows_the_published_rule():
    params = [Value(2)]
    optimizer = nn.Adam(params, 0.1, betas=(0.5, 0.8), eps=0.01, weight_decay=0.3)
    w, m, v = 2, 0, 0
    for t, raw in enumerate([1, -3, 0, 0.5], start=1):
        g = raw + 0.3 * w
        m, v = 0.5 * m + 0.5 * g, 0.8 * v + 0.2 * g * g
        w -= 0.1 * (m / (1 - 0.5**t)) / (math.sqrt(v / (1 - 0.8**t)) + 0.01)
        assert step(optimizer, params, [raw]) == pytest.approx([w], rel=1e-12)


def test_by_default_adamw_decays_a_weight_and_adam_does_not():
    a, b = [Value(2)], [Value(2)]
    assert step(nn.Adam(a, 0.1), a, [0]) == [2]
    assert step(nn.AdamW(b, 0.1), b, [0]) == pytest.approx([2 * (1 - 0.1 * 0.01)])


def test_a_new_rate_applies_to_the_whole_velocity():
    params = [Value(0)]
    optimizer = nn.SGD(params, 1, momentum=0.5)
    step(optimizer, params, [4])
    optimizer.lr = 0.25
    assert step(optimizer, params, [2]) == [-4 - 0.25 * (0.5 * 4 + 2)]


@each_optimizer
def test_a_rate_of_zero_stops_the_weights(make):
    params = [Value(3)]
    optimizer = make(params)
    optimizer.lr = 0
    assert step(optimizer, params, [5]) == [3]


@each_optimizer
def test_a_parameter_given_twice_steps_once(make):
    once, twice = Value(1), Value(1)
    assert step(make(iter([twice, twice])), [twice], [2]) == step(make([once]), [once], [2])
    assert type(twice.data) is float


@each_optimizer
def test_only_the_given_parameters_are_stepped_and_zeroed(make):
    mine, other = Value(1), Value(1)
    optimizer = make([mine])
    step(optimizer, [mine, other], [2, 2])
    assert mine.grad == 2
    optimizer.zero_grad()
    assert mine.data < 1 and (mine.grad, other.data, other.grad) == (0, 1, 2)


@each_optimizer
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_bad_gradient_is_named_and_the_step_leaves_no_trace(make, bad):
    params, twins = ([Value(1), Value(2, label="culprit")] for _ in range(2))
    optimizer, undisturbed = make(params), make(twins)
    before = step(optimizer, params, [1, 1])
    step(undisturbed, twins, [1, 1])
    with pytest.raises(FloatingPointError, match=f"culprit.*{bad}"):
        step(optimizer, params, [1, bad])
    assert [p.data for p in params] == before
    assert step(optimizer, params, [3, 4]) == step(undisturbed, twins, [3, 4])


def test_a_networks_parameter_is_named_by_its_place():
    model = nn.MLP(2, [3, 2], seed=0)
    model.layers[1].neurons[0].w[2].grad = math.nan
    with pytest.raises(FloatingPointError, match=r"L1\.n0\.w2"):
        nn.SGD(model.parameters(), 0.1).step()


def test_a_step_that_would_overflow_is_refused_but_large_weights_are_not():
    params = [Value(1e308), Value(1e308)]
    optimizer = nn.SGD(params, 1)
    assert step(optimizer, params, [0, 0]) == [1e308, 1e308]
    with pytest.raises(FloatingPointError, match="parameter 1"):
        step(optimizer, params, [0, -1e308])


@each_optimizer
@pytest.mark.parametrize(
    "params, error, message",
    [
        ([], ValueError, "at least one parameter"),
        ([Value(1) * 2], ValueError, "must be a leaf"),
        (np.ones(2), TypeError, "must be a Value"),
        (nn.Neuron(1, seed=0), TypeError, r"model\.parameters\(\)"),
    ],
)
def test_what_cannot_be_trained_is_refused(make, params, error, message):
    with pytest.raises(error, match=message):
        make(params)


@pytest.mark.parametrize(
    "kind, name, bad",
    [
        (nn.SGD, "lr", -0.1),
        (nn.SGD, "lr", math.nan),
        (nn.SGD, "momentum", -1),
        (nn.SGD, "weight_decay", -1),
        (nn.Adam, "lr", math.inf),
        (nn.Adam, "betas", (0.9, 1.0)),
        (nn.Adam, "eps", -1e-8),
        (nn.AdamW, "weight_decay", -1),
    ],
)
def test_a_setting_out_of_range_is_named(kind, name, bad):
    with pytest.raises(ValueError, match=name):
        kind([Value(1)], **{"lr": 0.1, name: bad})


def test_writing_the_rate_is_checked_too():
    optimizer = nn.SGD([Value(1)], 0.1)
    with pytest.raises(ValueError, match="lr"):
        optimizer.lr = -1
    assert optimizer.lr == 0.1
