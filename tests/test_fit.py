"""`fit` does the same work compiled and plain, and stops safely."""

import _thread
import io
import math
import random
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nn
from autograd import Op, Value, dot, mean, total
from autograd.compiler import descent, machine, record, team, workspace
from nn import trainer, training
from tests import reference

pytestmark = pytest.mark.filterwarnings("error")
both_ways = pytest.mark.parametrize("compile", [True, False], ids=["compiled", "plain"])


def weights(model):
    return [p.data for p in model.parameters()]


def data(rows, width, classes=3):
    source = np.random.default_rng(0)
    return source.normal(size=(rows, width)), source.integers(0, classes, rows)


def assert_compiled_equals_plain(make, X, y, optimizer=lambda ps: nn.Adam(ps, 0.01), **options):
    results = []
    for compile in (False, True):
        model = make()
        chosen = optimizer(model.parameters())
        with pytest.MonkeyPatch.context() as patch:
            if compile:
                patch.setattr(trainer.Trainer, "_plain_step", lambda *_: pytest.fail("plain step"))
            settings = {"epochs": 2, "batch_size": 7, "seed": 0} | options
            history = nn.fit(model, X, y, optimizer=chosen, compile=compile, **settings)
        results.append(np.hstack([history.loss, weights(model), chosen.steps, *chosen.memory]))
        assert weights(model) != weights(make())
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-11)


@both_ways
@pytest.mark.parametrize("run", reference.RUNS, ids=reference.run_name)
def test_pytorchs_runs_are_reproduced(run, compile):
    model = reference.initial_model()
    options = {"epochs": 25, "batch_size": 150, "optimizer": reference.optimizer_for(run, model)}
    history = nn.fit(model, *reference.training_data(), compile=compile, **options)
    np.testing.assert_allclose(history.loss, run["losses"][:25], rtol=0, atol=1e-10)
    reference.assert_same_state(model.state_dict(), reference.as_state(run["final"]))


def test_pytorchs_gradients_are_reproduced_compiled():
    model, before = reference.initial_model(), reference.initial_model().state_dict()
    optimizer = nn.SGD(model.parameters(), lr=1.0)
    nn.fit(model, *reference.training_data(), optimizer=optimizer, epochs=1, batch_size=150)
    moved = {name: before[name] - after for name, after in model.state_dict().items()}
    reference.assert_same_state(moved, reference.as_state(reference.TRAINING["first_grads"]))


@pytest.mark.parametrize("run", reference.RUNS, ids=reference.run_name)
def test_plain_and_compiled_steps_can_be_mixed(run):
    model, (X, y) = reference.initial_model(), reference.training_data()
    optimizer = reference.optimizer_for(run, model)
    for epochs in (11, 12):
        optimizer.zero_grad()
        mean(nn.cross_entropy(model(x), t) for x, t in zip(X, y)).backward()
        optimizer.step()
        nn.fit(model, X, y, optimizer=optimizer, epochs=epochs, batch_size=150)
    reference.assert_same_state(model.state_dict(), reference.as_state(run["final"]))


@pytest.mark.parametrize("batch", [1, 7, 40])
def test_odd_widths_and_a_short_last_batch_at_every_vector_width(batch, any_vector_width):
    def make():
        return nn.MLP(67, [13, 11, 3], activation="tanh", seed=0)

    assert_compiled_equals_plain(make, *data(45, 67), batch_size=batch, epochs=1)


class Tied(nn.Module):
    """An autoencoder that decodes with its weights transposed, with a skip connection."""

    def __init__(self, width):
        self.encoder = nn.Layer(width, 9, activation="gelu", seed=0)
        self.gain, self.unused = Value(0.5), Value(1.0)

    def __call__(self, x):
        code, columns = self.encoder(x), zip(*(neuron.w for neuron in self.encoder.neurons))
        return [dot(column, code) + self.gain * v for column, v in zip(columns, x)]


class Recurrent(nn.Module):
    def __init__(self, width):
        self.cell = nn.Layer(width + 1, width, activation="tanh", seed=0)
        self.head = nn.MLP(width, [3], seed=1)

    def __call__(self, x):
        state = [0.0] * len(self.cell.neurons)
        for v in x:
            state = self.cell([*state, v])
        return self.head(state)


class ByHand(nn.Module):
    def __init__(self, width):
        source = random.Random(0)
        self.rows = [[Value(source.gauss(0, 0.3)) for _ in range(width)] for _ in range(12)]

    def __call__(self, x):
        return [sum((w * v for w, v in zip(row[1:], x)), row[0]) for row in self.rows]


@pytest.mark.parametrize("width", [3, 16])
def test_tied_weights_skip_connections_and_unused_parameters(width):
    X, _ = data(20, width)
    assert_compiled_equals_plain(lambda: Tied(width), X, X, nn.AdamW, loss=nn.mse)


@pytest.mark.parametrize("make", [Recurrent, ByHand])
@pytest.mark.parametrize("width", [3, 16])
def test_a_users_own_module(make, width):
    assert_compiled_equals_plain(lambda: make(width), *data(20, 5 if make is Recurrent else width))


@pytest.mark.parametrize("subset", [slice(None, None, 3), slice(-27, None), slice(None, 168)])
def test_a_subset_of_the_parameters(subset):
    def optimizer(params):
        return nn.SGD(params[subset], 0.05, momentum=0.5, weight_decay=0.1)

    assert_compiled_equals_plain(lambda: nn.MLP(20, [8, 3], seed=0), *data(20, 20), optimizer)


def test_a_loss_that_uses_the_weights():
    models = []

    def make():
        models.append(nn.MLP(20, [8, 3], seed=0))
        return models[-1]

    def loss(logits, target):
        penalty = total(p * p for p in models[-1].parameters())
        return nn.cross_entropy(logits, target) + 0.01 * penalty

    assert_compiled_equals_plain(make, *data(20, 20), loss=loss)


@pytest.mark.parametrize(
    ("outputs", "loss", "target"),
    [
        (1, nn.mse, lambda y: y * 0.5),
        (1, nn.binary_cross_entropy, lambda y: y > 0),
        (3, nn.cross_entropy, lambda y: np.eye(3)[y] * 0.7 + 0.1),
        (3, lambda z, t: nn.categorical_cross_entropy(nn.softmax(z), t), lambda y: y.astype("u1")),
    ],
)
def test_every_loss(outputs, loss, target):
    X, y = data(20, 4)
    X = np.asfortranarray(X, "f4")
    assert_compiled_equals_plain(lambda: nn.MLP(4, [5, outputs], seed=0), X, target(y), loss=loss)


def test_an_op_that_is_called_back():
    erf = Op("erf", lambda x: math.erf(x), lambda y, x: (1.128 * math.exp(-x * x),))
    assert_compiled_equals_plain(lambda: nn.MLP(4, [5, 3], activation=erf, seed=0), *data(20, 4))


def small_calls(monkeypatch):
    monkeypatch.setattr(descent, "_recent", {})
    for module in (descent, workspace):
        monkeypatch.setattr(module, "WORK_PER_CALL", 1)


def test_a_batch_may_be_done_in_pieces(monkeypatch):
    small_calls(monkeypatch)
    assert_compiled_equals_plain(lambda: nn.MLP(4, [5, 3], seed=0), *data(45, 4), batch_size=20)


def test_later_fits_share_the_code_and_follow_changed_settings(monkeypatch):
    (X, y), results, builds = data(20, 4), [], []
    build = machine.MachineCode.__init__
    monkeypatch.setattr(descent, "_recent", {})
    monkeypatch.setattr(
        machine.MachineCode, "__init__", lambda *a, **k: builds.append(1) or build(*a, **k)
    )
    for compile in (True, False):
        model = nn.MLP(4, [5, 3], seed=0)
        optimizer = nn.SGD(model.parameters(), 0.1)
        for optimizer.lr, optimizer.weight_decay in ((0.1, 0), (0.01, 0), (0.1, 0.5)):
            nn.fit(model, X, y, optimizer=optimizer, epochs=2, seed=0, compile=compile)
        results.append(weights(model))
    np.testing.assert_allclose(*results, rtol=1e-10)
    assert len(builds) == 2  # weight decay changes the rule; the rate does not


def test_a_run_repeats_with_its_seed_or_with_random_seed():
    def run(**options):
        return nn.fit(nn.MLP(4, [3], seed=0), *data(40, 4), epochs=2, **options).loss

    assert run(seed=1) == run(seed=1) != run(seed=2)
    assert run(shuffle=False) == run(shuffle=False)
    runs = [random.seed(seed) or run() for seed in (5, 5, 6)]
    assert runs[0] == runs[1] != runs[2]


class Clipped(nn.SGD):
    def step(self):
        for p in self.params:
            p.grad = max(-0.01, min(0.01, p.grad))
        super().step()


class Slowing(nn.SGD):
    def rates(self, step):
        return self.lr / (1 + self.steps), 0.0, 0.0


class Centred(nn.SGD):
    def update(self, w, g, memory, *rates):
        return super().update(w, g - np.mean(g), memory, *rates)


@pytest.mark.parametrize(
    ("wrap", "optimizer", "reason"),
    [
        (lambda z, x: z if z[0] > 0 else z[::-1], nn.SGD, "branches"),
        (lambda z, x: [v * math.tanh(x[0]) for v in z], nn.SGD, "plain number"),
        (lambda z, x: z if isinstance(x[0], float) else [*z[1:], z[0]], nn.SGD, "differs"),
        (lambda z, x: z, Clipped, "step"),
        (lambda z, x: z, Slowing, "rates"),
        (lambda z, x: z, Centred, "update"),
    ],
)
def test_what_cannot_be_recorded_trains_on_the_plain_engine_and_says_why(wrap, optimizer, reason):
    def train(compile):
        net = nn.MLP(4, [3], seed=0)
        options = {"optimizer": optimizer(net.parameters(), 0.1), "epochs": 2, "seed": 0}
        nn.fit(lambda x: wrap(net(x), x), *data(20, 4), compile=compile, **options)
        return weights(net)

    with pytest.warns(UserWarning, match=f"plain engine.*{reason}") as caught:
        assert train(True) == train(False)
    assert [(w.filename, "\n" in str(w.message)) for w in caught] == [(__file__, False)]


def test_a_model_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(record, "MAX_NODES", 5)
    with pytest.raises(ValueError, match="too large"):
        nn.fit(nn.MLP(4, [5, 3]), *data(20, 4))


@pytest.mark.parametrize("activation", ["relu", lambda z: z.exp()])
def test_divergence_names_the_epoch_and_leaves_finite_weights(activation):
    outcomes = []
    for compile in (True, False):
        model, (X, _) = nn.MLP(2, [3, 1], activation=activation, seed=0), data(10, 2)
        options = {"optimizer": nn.SGD(model.parameters(), 3.0), "batch_size": 4, "seed": 0}
        with pytest.raises(FloatingPointError, match=r"epoch \d+.*lower learning rate") as error:
            nn.fit(model, X * 3, X[:, 0] * 50, loss=nn.mse, compile=compile, **options)
        assert np.isfinite(weights(model)).all()
        outcomes.append((str(error.value).split(":")[0], options["optimizer"].steps))
    assert outcomes[0] == outcomes[1]


def test_a_step_that_only_the_plain_engine_can_finish_is_taken_there():
    results = []
    for compile in (True, False):
        w = Value(1.0)
        options = {"optimizer": nn.SGD([w], 0.1), "epochs": 3, "batch_size": 1, "shuffle": False}
        X, y = [[1.0], [0.0], [2.0]], [2.0, 1.0, 3.0]
        nn.fit(lambda x, w=w: (w * x[0]).sqrt(), X, y, loss=nn.mse, compile=compile, **options)
        results.append(w.data)
    assert results[0] == pytest.approx(results[1], rel=1e-12) and results[0] > 1


GOOD_X, GOOD_Y = [[1.0, 2.0]] * 40, [0, 1] * 20


@both_ways
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"X": [[1.0, 2.0, 3.0]] * 40}, ValueError, "expects 2 inputs, got 3"),
        ({"X": [*GOOD_X[1:], [1.0]]}, ValueError, "ragged"),
        ({"X": [], "y": []}, ValueError, "empty"),
        ({"X": [1.0] * 40}, ValueError, "row of numbers"),
        ({"y": GOOD_Y[1:]}, ValueError, "40 rows and 39"),
        ({"X": [*GOOD_X[1:], [1.0, math.nan]]}, ValueError, "NaN.*row 39, column 1"),
        ({"y": [*GOOD_Y[1:], math.inf]}, ValueError, "infinity.*row 39"),
        ({"y": [*GOOD_Y[1:], 2]}, ValueError, "0 to 1, got 2"),
        ({"y": [*GOOD_Y[1:], -1]}, ValueError, "0 to 1, got -1"),
        ({"y": [*GOOD_Y[1:], 0.5]}, ValueError, "whole number"),
        ({"y": [[0.5, 0.5]] * 39 + [[0.5, 0.6]]}, ValueError, "sum to 1"),
        ({"y": ["a", "b"] * 20}, TypeError, "real number"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"epochs": -1}, ValueError, "epochs"),
        ({"epochs": 1.5}, TypeError, "epochs"),
        ({"loss": lambda z, t: z}, TypeError, "one Value"),
        ({"optimizer": nn.SGD}, TypeError, "optimizer"),
        ({"optimizer": nn.SGD([Value(0.0)], 0.1)}, ValueError, "none of this model's"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(change, error, message, compile):
    model = nn.MLP(2, [2], seed=0)
    optimizer, before = nn.Adam(model.parameters()), weights(model)
    arguments = {"X": GOOD_X, "y": GOOD_Y, "optimizer": optimizer, "batch_size": 4} | change
    with pytest.raises(error, match=message):
        nn.fit(model, shuffle=False, compile=compile, **arguments)
    assert (weights(model), optimizer.steps, np.any(optimizer.memory)) == (before, 0, False)


@both_ways
@pytest.mark.parametrize(
    "activation", ["tanh", Op("f", lambda x: math.tanh(x), lambda y, x: (1 - y * y,))]
)
def test_ctrl_c_stops_and_leaves_a_usable_model(activation, compile, monkeypatch):
    model, (X, y) = nn.MLP(4, [5, 3], activation=activation, seed=0), data(20, 4)
    optimizer, before = nn.SGD(model.parameters(), 0.01), weights(model)
    run, timer = trainer.Trainer.run, threading.Timer(0.02, _thread.interrupt_main)

    def interrupt_after_the_first_epochs(self, order, show):
        if self.done and timer.ident is None:
            timer.start()
        return run(self, order, show)

    monkeypatch.setattr(training, "ROWS_AT_ONCE", 200)
    monkeypatch.setattr(trainer.Trainer, "run", interrupt_after_the_first_epochs)
    with pytest.raises(KeyboardInterrupt):
        nn.fit(model, X, y, optimizer=optimizer, epochs=10**9, compile=compile)
    assert optimizer.steps > 0 and weights(model) != before
    assert math.isfinite(nn.fit(model, X, y, optimizer=optimizer, epochs=1).loss[0])


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "shown"),
    [(Terminal, 0, True), (Terminal, 600, False), (io.StringIO, 0, False)],
)
def test_only_a_long_run_in_a_terminal_shows_a_bar(stream, quiet_seconds, shown, monkeypatch):
    monkeypatch.setattr(training, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    nn.fit(nn.MLP(4, [3]), *data(20, 4), epochs=3, compile=False)
    assert ("3.0/3" in sys.stderr.getvalue()) if shown else not sys.stderr.getvalue()


def test_the_data_is_read_where_it_lies():
    X, y = data(100_000, 20)
    X, model = X.astype("f4"), nn.MLP(20, [3], seed=0)
    nn.fit(model, X[:99], y[:99], epochs=1)
    tracemalloc.start()
    nn.fit(model, X, y, epochs=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("threads", [2, 3, 4])
@pytest.mark.parametrize("in_pieces", [False, True])
def test_threads_that_share_a_batch_give_the_plain_result(threads, in_pieces, monkeypatch):
    monkeypatch.setattr(team, "available", lambda: threads)
    monkeypatch.setattr(descent, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(descent, "ROWS_PER_THREAD", 1)
    if in_pieces:
        small_calls(monkeypatch)
    X, _ = data(90, 16)
    assert_compiled_equals_plain(lambda: Tied(16), X, X, loss=nn.mse, batch_size=70)
    assert list(descent._recent.values())[-1].layout.threads == threads


def test_the_result_does_not_depend_on_which_thread_does_the_work(monkeypatch):
    monkeypatch.setattr(team, "available", lambda: 2)

    def train():
        model = nn.MLP(64, [32, 3], seed=0)
        nn.fit(model, *data(640, 64), epochs=20, batch_size=64, seed=0)
        return weights(model)

    together = train()
    assert list(descent._recent.values())[-1].layout.threads == 2
    submit = ThreadPoolExecutor.submit
    monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda pool, work: submit(pool, int))
    assert train() == together


def test_omp_num_threads_limits_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert team.available() == 1
