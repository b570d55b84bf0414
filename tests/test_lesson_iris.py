"""The numbers of a lesson on Iris and backpropagation, reproduced on the engine."""

import math

import numpy as np
import pytest
from scipy import special, stats

import nn
from autograd import Value, mean


def iris_network(seed):
    return nn.MLP(4, [5, 5, 3], seed=seed)


def descend(loss, start, rate, steps=5):
    """Return the weights and the losses after each step of gradient descent."""
    w = Value(start)
    optimizer = nn.SGD([w], rate)
    path = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss(w).backward()
        optimizer.step()
        path.append(w.data)
    return path, [loss(Value(w)).data for w in path]


def bowl(w):
    return (w + 5) ** 2


def two_valleys(w):
    return w**4 + w**3 - 3 * w**2 + 5.5


def test_the_network_has_60_weights_and_13_biases():
    model = iris_network(0)
    neurons = [neuron for layer in model.layers for neuron in layer.neurons]
    assert (sum(len(neuron.w) for neuron in neurons), len(neurons)) == (60, 13)
    assert len(model.parameters()) == 73


def test_weights_start_he_normal_and_biases_at_zero():
    states = [iris_network(seed).state_dict() for seed in range(300)]
    for i, fan_in in enumerate([4, 5, 5]):
        drawn = np.ravel([state[f"layers.{i}.weight"] for state in states])
        assert drawn.std() == pytest.approx(math.sqrt(2 / fan_in), rel=0.04)
        assert stats.kstest(drawn, stats.norm(0, math.sqrt(2 / fan_in)).cdf).pvalue > 0.001
        assert not np.any([state[f"layers.{i}.bias"] for state in states])


@pytest.mark.parametrize("p, cost", [(0.96, 0.041), (0.25, 1.386)])
def test_the_loss_is_minus_the_log_of_the_true_classs_probability(p, cost):
    probabilities = [Value((1 - p) / 2), Value(p), Value((1 - p) / 2)]
    assert round(nn.categorical_cross_entropy(probabilities, [0, 1, 0]).data, 3) == cost


def test_descent_on_a_parabola_takes_the_lessons_steps():
    path, losses = descend(bowl, -7, 0.3)
    assert path == pytest.approx([-5.8, -5.32, -5.128, -5.0512, -5.02048])
    assert losses == pytest.approx([0.64, 0.1024, 0.016384, 0.00262144, 0.0004194304])


def test_descent_on_a_quartic_settles_in_the_local_minimum():
    path, losses = descend(two_valleys, 1, 0.1)
    assert path == pytest.approx([0.9, 0.9054, 0.905835, 0.905866, 0.905869], abs=5e-7)
    assert losses == pytest.approx([4.4551, 4.454942, 4.454941, 4.454941, 4.454941], abs=5e-7)


def test_the_best_of_several_starts_is_the_global_minimum():
    runs = [descend(two_valleys, start, 0.05, steps=50) for start in (1, 0.3, -0.5)]
    loss, w = min((losses[-1], path[-1]) for path, losses in runs)
    assert (round(w, 2), round(loss, 2)) == (-1.66, 0.25)


def test_too_high_a_rate_overshoots_and_too_low_a_rate_crawls():
    assert descend(bowl, -7, 1.1)[1][-1] > 4 > descend(bowl, -7, 0.001)[1][-1] > 3.9


@pytest.mark.parametrize("flower", [0, 60, 120])
def test_backpropagation_by_hand_gives_the_engines_73_gradients(flower):
    iris, model = nn.datasets.load_iris(), iris_network(1)
    x, y = iris.X[flower], np.eye(3)[iris.y[flower]]
    state = model.state_dict()
    W, b = ([state[f"layers.{i}.{part}"] for i in range(3)] for part in ("weight", "bias"))

    a, z = [x], []
    for i in range(3):
        z.append(W[i] @ a[i] + b[i])
        a.append(np.maximum(z[i], 0))
    dL_dz = [None, None, special.softmax(z[2]) - y]
    for i in 1, 0:
        dL_da = W[i + 1].T @ dL_dz[i + 1]
        dL_dz[i] = dL_da * (z[i] > 0)
    assert dL_dz[0].any() and not dL_dz[0].all()  # some ReLUs are on and some off

    nn.categorical_cross_entropy(nn.softmax(model(x)), y).backward()
    for i, layer in enumerate(model.layers):
        for k, neuron in enumerate(layer.neurons):
            assert [w.grad for w in neuron.w] == pytest.approx(dL_dz[i][k] * a[i], abs=1e-12)
            assert neuron.b.grad == pytest.approx(dL_dz[i][k], abs=1e-12)


def test_the_trained_network_calls_the_large_flower_virginica():
    iris, model = nn.datasets.load_iris(), iris_network(0)
    X, _, y, _ = nn.datasets.split(iris.X, iris.y, seed=0)
    centre, spread = X.mean(axis=0), X.std(axis=0)
    samples = list(zip(((X - centre) / spread).tolist(), y.tolist()))
    optimizer = nn.SGD(model.parameters(), 0.1)
    for start in list(range(0, 120, 8)) * 30:
        optimizer.zero_grad()
        mean(nn.cross_entropy(model(row), k) for row, k in samples[start : start + 8]).backward()
        optimizer.step()
    logits = model(([7.7, 2.6, 6.9, 2.3] - centre) / spread)
    assert iris.class_names[np.argmax(logits)] == "virginica"
