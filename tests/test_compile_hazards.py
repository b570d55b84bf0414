"""Each way in which a compiled program could differ silently from the plain function."""

import contextlib
import copy
import itertools
import math
import random

import numpy as np
import pytest

import autograd
import nn
from autograd import Op, TraceError, Value, compile, value_and_grad, where
from autograd.compiler.tape import Tape
from autograd.rule import TABLE
from tests.strategies import DOMAINS, call

W, TWIN = Value(2.0), Value(2.0)

LOOKS = {
    "data": lambda x: x[0] * x[0].data,
    "a weight's data": lambda x: x[0] * W.data,
    "comparison": lambda x: x[0] if x[0] > 0 else -x[0],
    "comparing a weight": lambda x: x[0] if W == 2 else -x[0],
    "truth": lambda x: x[0] or x[0] + 1,
    "max": lambda x: max(x[0], 0.5),
    "np.maximum": lambda x: np.maximum(x, 0.0)[0],
    "float": lambda x: x[0] * float(x[0]),
    "format": lambda x: x[0] * float(f"{x[0]:.3f}"),
    "an operand's data": lambda x: x[0] * (x[0] * 2).inputs[0].data,
    "state_dict": lambda x: x[0] * nn.Neuron(1, seed=0).state_dict()["bias"],
    "copy": lambda x: copy.copy(W) * x[0],
    "deepcopy": lambda x: copy.deepcopy(x)[0],
    "writing data": lambda x: setattr(W, "data", 2.0),
    "backward": lambda x: (x[0] * W).backward(),
}


@pytest.mark.parametrize("name", LOOKS)
def test_looking_at_a_number_is_refused_even_if_the_function_swallows_it(name):
    def swallowing(x):
        with contextlib.suppress(Exception):
            return LOOKS[name](x)
        return x[0]

    for f in (LOOKS[name], swallowing):
        with pytest.raises(TraceError, match="where.*maximum"):
            compile(f, [1.0])
    assert (W.data, W.grad) == (2.0, 0.0)


def test_a_failed_recording_leaves_values_readable():
    with pytest.raises(ZeroDivisionError):
        compile(lambda x: 1 / x[0], [0.0])
    assert W > 1


COUNTER, GENERATOR, PRIVATE = itertools.count(), np.random.default_rng(0), random.Random(0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[0] * random.random(),
        lambda x: x[0] + Value(GENERATOR.normal()),
        lambda x: x[0] * 2 if random.random() < 1e-9 else x[0],
        lambda x: x[0] * 2 if np.random.rand() < 1e-9 else x[0],
        lambda x: x[0] * 2 if GENERATOR.random() < 1e-9 else x[0],
        lambda x: x[0] * 2 if PRIVATE.gauss(0, 1) > 9 else x[0],
        lambda x: x[0].sin() if next(COUNTER) % 2 else x[0].cos(),
        lambda x: x[0] * (W, TWIN)[next(COUNTER) % 2],
    ],
)
def test_a_function_that_records_differently_twice_is_refused(f):
    with pytest.raises(TraceError, match="different things"):
        compile(f, [1.0])


def test_a_node_computed_before_the_call_is_refused():
    squared = W * W
    with pytest.raises(TraceError, match="before the call"):
        compile(lambda x: x[0] * squared, [1.0])
    fixed = squared.detach()
    assert compile(lambda x: x[0] * fixed, [1.0])([3.0]) == 12.0


def test_a_program_inside_a_recording_is_refused():
    inner = compile(lambda x: x[0] * W, [1.0])
    inner([1.0])
    with pytest.raises(TraceError, match="compiled program"):
        compile(lambda x: x[0] * inner([1.0]), [1.0])


def test_leaves_are_read_afresh_and_plain_numbers_are_fixed():
    w, scale = Value(2.0), 10.0
    program = compile(lambda x: w * scale * x[0].sqrt(), [1.0])
    assert program([4.0]) == 40.0
    w.data, scale = 3.0, 99.0
    assert (program([4.0]), program([[4.0], [1.0]]).tolist()) == (60.0, [60.0, 30.0])
    assert program([math.inf]) == math.inf


def test_detach_follows_the_input_and_stops_the_gradient():
    w = Value(2.0)
    program = compile(lambda x: x[0] * x[0].detach() * w.detach(), [1.0])
    w.data = 1.0
    y, slopes = program.value_and_grad([3.0])
    assert (y, slopes.tolist()) == (9.0, [3.0])


EDGES = [0.0, -0.0, 1.0, -1.0, 2.5, -8.0, 1e308, -1e308, 5e-324, math.inf, -math.inf, math.nan]


def outcome(function, x):
    try:
        return np.hstack(function(x))
    except (ArithmeticError, ValueError) as error:
        return repr(error)


@pytest.mark.parametrize("name", TABLE)
def test_every_op_has_the_plain_result_or_error_at_the_edges(name):
    count = min(3, max(DOMAINS[name].counts[:2]))
    exponents = [-1.0, 0.0, 0.5, 2.0, 3.0] if name == "pow_const" else [None]
    for n in exponents:

        def f(x, n=n):
            return call(name, x if n is None else [x[0], n])

        width = count if n is None else 1
        program = compile(f, [0.5] * width)
        for x in itertools.product(EDGES if width < 3 else EDGES[::2] + [math.nan], repeat=width):
            want = outcome(value_and_grad(f), list(x))
            got = outcome(program.value_and_grad, list(x))
            batched = outcome(lambda x, p=program: [r[0] for r in p.value_and_grad([x])], x)
            for result in (got, batched):
                if isinstance(want, str):
                    assert result == want
                else:
                    np.testing.assert_allclose(result, want, 1e-12, 1e-300, err_msg=f"at {x}")


@pytest.mark.parametrize(
    "f",
    [
        lambda x: where(x[0], x[0].log(), 0.0),
        lambda x: where(x[0].log(), 1.0, 2.0),
        lambda x: x[0].log() ** 0,
        lambda x: autograd.total(where(x[0], (x[0] * k).log(), 0.0) for k in range(1, 20)),
    ],
)
def test_an_error_is_raised_even_where_its_nan_would_be_dropped(f):
    program = compile(f, [1.0])
    for x in ([-1.0], [[1.0], [-1.0]]):
        with pytest.raises(ValueError, match=r"log\(-"):
            program(x)
    assert math.isfinite(program([2.0]))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (x[0] - 1).relu().sqrt(),
        lambda x: where(x[0] - 1, x[0].sqrt(), 5.0),
        lambda x: (x[0] * x[0]).sqrt(),
    ],
)
def test_a_zero_stops_an_infinite_gradient(f):
    assert compile(f, [2.0]).value_and_grad([0.0])[1].tolist() == [0.0]


def test_an_infinite_derivative_inside_the_function_is_no_error():
    program = compile(lambda x: autograd.derivative(x[0].sqrt(), x[0]), [1.0])
    assert program([[4.0], [0.0]]).tolist() == [0.25, math.inf]


def test_a_masked_logit_has_probability_and_gradient_zero():
    program = compile(lambda x: nn.cross_entropy(x[:3], x[3]), [0, 0, 0, 0])
    y, slopes = program.value_and_grad([0.0, -math.inf, 0.0, 2])
    assert (y, slopes.tolist()) == (math.log(2), [0.5, 0.0, -0.5, 0.0])


@pytest.mark.parametrize("label", [-1, 3, 1.5, math.nan])
def test_a_bad_label_is_refused_at_every_call_and_no_gradient_is_added(label):
    w = Value(1.0)
    program = compile(lambda x: nn.cross_entropy([w, x[0], 0.0], x[1]), [0, 0])
    with pytest.raises(ValueError, match=f"0 to 2, got {label}"):
        program.backward([[0, 1], [0, label]])
    assert w.grad == 0.0


def test_backward_redoes_only_the_rows_that_need_it(monkeypatch):
    w, redone, replay = Value(1.0), [], Tape.replay
    monkeypatch.setattr(Tape, "replay", lambda tape, x: redone.append(x) or replay(tape, x))
    program = compile(lambda x: ((x[0] - w) * (x[0] - w)).sqrt(), [2.0])
    assert program.backward([[4.0]] * 49 + [[1.0]] + [[4.0]] * 50) == pytest.approx(2.97)
    assert (w.grad, redone) == (pytest.approx(-0.99), [[1.0]])


def test_an_op_that_catches_its_own_error_gives_its_own_answer():
    def value(x):
        try:
            return autograd.atan(1 / x)
        except ZeroDivisionError:
            return 0.0

    program = compile(lambda x: Op("acot", value, lambda y, x: (-1 / (1 + x * x),))(x[0]), [1.0])
    assert program([[1.0], [0.0]]).tolist() == [math.pi / 4, 0.0]


def test_an_op_that_swallows_the_compilers_probe_is_called_back():
    def value(x):
        try:
            return x if x > 0 else 0.0
        except TypeError:
            return x

    program = compile(lambda x: Op("ramp", value, lambda y, x: (1.0,))(x[0]), [1.0])
    assert program([-3.0]) == 0.0


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_in_a_callback_reaches_the_caller(error):
    def value(x):
        if x > 5:
            raise error("too big")
        return x

    op = Op("picky", value, lambda y, x: (1.0,))
    program = compile(lambda x: where(op(x[0]), 1.0, 0.0), [1.0])
    with pytest.raises(error, match="too big"):
        program([[1.0], [9.0]])
    assert program([[2.0]]).tolist() == [1.0]
