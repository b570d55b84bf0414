"""A compiled program gives the plain engine's numbers."""

import gc
import math
import operator
import pickle
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings

import autograd
import nn
from autograd import Op, Value, compile, dot, jacobian, logsumexp, mean, total, value_and_grad
from autograd.compiler import entries, ir, record, schedule, simplify, tape, workspace
from autograd.compiler.program import Program
from autograd.rule import TABLE
from tests import reference
from tests.strategies import DOMAINS, call, graphs


@pytest.fixture
def machine_code_only(monkeypatch):
    """Fail if a row is redone on the plain engine, which would hide a fault in the code."""
    monkeypatch.setattr(tape.Tape, "replay", lambda *_: pytest.fail("a row was redone"))


def close(got, want, tolerance=1e-11):
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)


def assert_agrees(f, rows, tolerance=1e-11):
    """Compare values and gradients, for one row and for the batch."""
    program, plain = compile(f, rows[0]), [value_and_grad(f)(row) for row in rows]
    close(np.hstack(program.value_and_grad(rows[0])), np.hstack(plain[0]), tolerance)
    for got, want in zip(program.value_and_grad(rows), zip(*plain)):
        close(got, want, tolerance)


@given(graphs(smooth=False))
@settings(max_examples=60)
def test_random_graphs_agree_with_the_plain_engine(graph):
    f, x = graph
    assert_agrees(f, [x, x], 1e-8)


@pytest.mark.parametrize("name", TABLE)
def test_every_op_agrees_when_a_wide_run_of_it_is_a_loop(name, machine_code_only):
    count = DOMAINS[name].counts[-1]

    def f(x):
        runs = [x[i : i + count] for i in range(12)]
        return total(call(name, [run[0], 3.0] if name == "pow_const" else run) for run in runs)

    rows = np.random.default_rng(0).uniform(0.1, 1.4, (5, 12 + count)).tolist()
    program = compile(f, rows[0])
    for got, want in zip(program.value_and_grad(rows), zip(*map(value_and_grad(f), rows))):
        close(got, want)
    assert not any(kernel.callbacks for kernel in program._kernels.values())


@pytest.mark.parametrize("op", reference.OP_NAMES)
def test_the_reference_values_hold_compiled(op):
    programs = {}
    for case in reference.cases(op):
        x = reference.point(case)
        key = len(x), str(case.get("target")), case["x"][-1] if op == "pow_const" else None
        if key not in programs:
            programs[key] = compile(reference.function(case), [1.0] * len(x))
        program = programs[key]
        for rows, pick in ((x, lambda y: y), ([x, x], lambda ys: ys[1])):
            if "jac" in case:
                y, slopes = program(rows), program.jacobian(rows)
            else:
                y, slopes = program.value_and_grad(rows)
            reference.assert_matches(case, "value", pick(y))
            reference.assert_matches(case, "jac" if "jac" in case else "grad", pick(slopes))


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh"])
def test_vector_functions_are_within_a_few_ulps(name, machine_code_only):
    source = np.random.default_rng(0)
    x = np.exp(source.uniform(-744, 709 if "log" in name else 6.5, 3000))
    x = np.concatenate([x, source.uniform(0, 3, 3000)])
    x = np.concatenate([x, -x[x < {"log": 0, "log1p": 1}.get(name, math.inf)]])
    got = compile(lambda v: TABLE[name](v[0]), [1.0])(x[:, None])
    np.testing.assert_array_max_ulp(got, np.array([getattr(math, name)(v) for v in x]), 4)


def wide(x):
    """Has matrices that share weights or inputs, long sums, and dots of two inputs."""
    source = random.Random(0)
    rows = [[source.gauss(0, 0.2) for _ in x] for _ in range(len(x))]
    h = [dot(row, x, 0.5).tanh() for row in rows]
    mixed = [*h[2:], x[0], 2.0]
    g = [dot(mixed, row, bias) for row, bias in zip(rows, h)]
    by_hand = [sum(w * v for w, v in zip(row, g)).relu() for row in rows[:9]]
    return logsumexp(g) + mean(by_hand) + dot(h, g) + sum(v * v for v in x)


def test_wide_graphs_agree_at_every_vector_width(any_vector_width, machine_code_only):
    assert_agrees(wide, np.random.default_rng(0).normal(size=(35, 19)).tolist())


@pytest.mark.parametrize("optimised", [True, False])
def test_long_graphs_agree_across_blocks(optimised, monkeypatch, machine_code_only):
    monkeypatch.setattr(schedule, "BLOCK_SIZE", 20)
    monkeypatch.setattr(ir, "PIECE", 5000)
    monkeypatch.setattr(entries, "OPTIMISE_UP_TO", 10**6 if optimised else 0)

    def f(x):
        source, values = random.Random(0), list(x)
        for _ in range(80):
            a, b = values[-1], source.choice(values)
            values.append(source.choice([a + b, a * b, a - b, (a * b).relu() + b]).tanh())
        return values[-1] + values[40]

    assert_agrees(f, [[0.5, -1.0, 2.0], [1.5, 1.0, 0.3]])


def test_a_wide_layer_needs_no_more_code_than_a_narrow_one(monkeypatch):
    sizes = []
    pieces = ir.Module.pieces
    monkeypatch.setattr(
        ir.Module, "pieces", lambda m: sizes.append(len("".join(pieces(m)))) or pieces(m)
    )
    for width in (40, 400):
        model = nn.MLP(width, [width, width], seed=0)
        compile(lambda x, model=model: nn.cross_entropy(model(x), 0), [0.0] * width)([1.0] * width)
    assert sizes[1] < 2 * sizes[0]


def test_several_results_give_arrays_and_a_jacobian(machine_code_only):
    def f(x):
        return [x[0] * x[1], x[1].exp(), 3.0, x[0], x[0]]

    program, rows = compile(f, [1, 1]), [[2.0, 0.0], [-1.0, 1.0]]
    close(program(rows[0]), [0, 1, 3, 2, 2])
    close(program(rows), [[0, 1, 3, 2, 2], [-1, math.e, 3, -1, -1]])
    close(program.jacobian(rows[0]), [[0, 2], [0, 1], [0, 0], [1, 0], [1, 0]])
    close(program.jacobian(rows), [jacobian(f)(row) for row in rows])
    with pytest.raises(TypeError, match="use jacobian"):
        program.value_and_grad(rows[0])


@pytest.mark.parametrize("name", TABLE)
def test_a_tall_jacobian_agrees_for_every_op(name, machine_code_only):
    count = DOMAINS[name].counts[-1]

    def f(x):
        runs = [[x[i % 2] * (0.1 + 0.03 * k) + 0.1 * i for i in range(count)] for k in range(20)]
        return [*(call(name, [r[0], 3.0] if name == "pow_const" else r) for r in runs), 1.0, x[0]]

    rows = [[0.5, 1.2], [1.1, 0.3]]
    close(compile(f, rows[0]).jacobian(rows), [jacobian(f)(row) for row in rows])


@pytest.mark.parametrize(
    "neuron",
    [
        lambda ws, x: sum(w * v for w, v in zip(ws, x)) + ws[0],
        lambda ws, x: np.array(ws) @ np.array(x),
        lambda ws, x: x[0] + total(v * w for w, v in zip(ws, x)) + x[1] * x[2] + 2.0,
    ],
)
def test_a_layer_written_by_hand_becomes_a_matrix(neuron, machine_code_only):
    rows = [neuron.w for neuron in nn.Layer(12, 12, seed=0).neurons]

    def f(x):
        return logsumexp([neuron(ws, x) for ws in rows])

    xs = np.random.default_rng(0).normal(size=(3, 12)).tolist()
    steps = simplify.simplify(record.record(f, xs[0])).steps
    assert sum(op is simplify.ROW for op, _ in steps) == 12
    assert_agrees(f, xs)


@pytest.mark.parametrize("scale", [operator.mul, operator.truediv])
def test_masked_logits_stay_in_machine_code(scale, machine_code_only):
    t = Value(1.0)
    loss = compile(lambda x: nn.cross_entropy([scale(z, t) for z in x], 0), [0.0] * 3)
    assert (loss.backward([[0.0, 0.0, -math.inf]]), t.grad) == (math.log(2), 0.0)


def test_a_long_batch_goes_in_pieces(monkeypatch):
    monkeypatch.setattr(workspace, "WORK_PER_CALL", 1)
    w, rows = Value(2.0), np.arange(21.0)[:, None]
    program = compile(lambda x: w * x[0] * x[0], [0.0])
    close(np.column_stack(program.value_and_grad(rows)), np.hstack([2 * rows**2, 4 * rows]))
    close([program.backward(rows), w.grad], [2 * np.mean(rows**2), np.mean(rows**2)])


@pytest.mark.parametrize(
    ("f", "y", "slopes"),
    [(lambda x: 2.5, 2.5, [0, 0]), (lambda x: x[1], 4, [0, 1]), (lambda x: Value(1.0), 1, [0, 0])],
)
def test_a_function_with_no_ops_compiles(f, y, slopes):
    close(np.hstack(compile(f, [0, 0]).value_and_grad([3, 4])), [y, *slopes])


def test_an_array_example_lets_the_function_use_numpy():
    program = compile(lambda x: np.sum((x[1:] - x[:-1]) ** 2), np.zeros(3))
    close(np.hstack(program.value_and_grad([1, 3, 6])), [13, -4, -2, 6])


def test_derivatives_inside_the_function_compile():
    def f(x):
        return x[0] ** 3 * x[1].sin()

    program = compile(autograd.grad(f), [1.0, 1.0])
    close(program.jacobian([2.0, 0.5]), autograd.hessian(f)([2.0, 0.5]))


@pytest.mark.parametrize("count", [1, 37])
@pytest.mark.parametrize("width", [3, 40])
def test_backward_adds_the_mean_gradient_to_closed_over_leaves(count, width, machine_code_only):
    model = nn.MLP(width, [9, 3], activation="tanh", seed=0)
    source = np.random.default_rng(0)
    rows = np.column_stack([source.normal(size=(count, width)), source.integers(0, 3, count)])
    loss = mean(nn.cross_entropy(model(row[:-1]), row[-1]) for row in rows)
    loss.backward()
    once = np.array([p.grad for p in model.parameters()])
    program = compile(lambda row: nn.cross_entropy(model(row[:-1]), row[-1]), rows[0])
    for times in (2, 3):
        assert program.backward(rows) == pytest.approx(loss.data, rel=1e-12)
        close([p.grad for p in model.parameters()], times * once)


def test_only_backward_touches_grad():
    w = Value(3.0)
    program = compile(lambda x: w * x[0].sqrt(), [1.0])
    program([4.0]), program.value_and_grad([0.0]), program.jacobian([[4.0]])
    assert w.grad == 0.0


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda a, t=t: a.astype(t) for t in ("f2", "f4", ">f8", "i1", "u8", "g", object)),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: tuple(map(tuple, a)),
    ],
)
def test_any_real_dtype_order_or_stride_works(convert):
    program = compile(lambda x: x[0] - 10 * x[1], [0, 0])
    rows = convert(np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]))
    assert program(rows).tolist() == [-19, -37, -55]
    assert program(rows[1]) == -37


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([1.0], ValueError, r"2 inputs.*\(1,\)"),
        (np.zeros((4, 3)), ValueError, r"2 inputs.*\(4, 3\)"),
        (np.zeros((1, 1, 2)), ValueError, "2 inputs"),
        (1.0, ValueError, "2 inputs"),
        ([[1, 2], [3]], ValueError, "ragged"),
        (["1", "2"], TypeError, "real number"),
        ([1j, 2], TypeError, "real number"),
        ([None, 2], TypeError, "real number"),
        ([Value(1), Value(2)], TypeError, "real number"),
    ],
)
def test_bad_input_never_reaches_machine_code(x, error, message):
    with pytest.raises(error, match=message):
        compile(lambda x: x[0] * x[1], [0, 0])(x)


def test_an_empty_batch_gives_empty_results():
    program = compile(lambda x: x[0] * x[1], [0, 0])
    assert [part.shape for part in program.value_and_grad(np.zeros((0, 2)))] == [(0,), (0, 2)]
    with pytest.raises(ValueError, match="at least one row"):
        program.backward(np.zeros((0, 2)))


def test_results_are_fresh_arrays():
    program = compile(lambda x: [x[0], x[0] * x[0]], [0.0])
    first = program([2.0]), program.jacobian([2.0])
    program([5.0]), program.jacobian([5.0])
    assert [part.tolist() for part in first] == [[2, 4], [[1], [4]]]


def test_threads_may_share_a_program():
    program = compile(lambda x: x[0] * x[0], [0.0])

    def work(k):
        batch = np.full((5000, 1), float(k))
        slopes = [program.value_and_grad(x)[1] for _ in range(30) for x in (batch, batch[0])]
        return all((slope == 2 * k).all() for slope in slopes)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_recording_in_one_thread_leaves_the_others_free_to_read_and_draw():
    w, seen = Value(2.0), []

    def f(x):
        thread = threading.Thread(target=lambda: seen.append(w.data + 0 * random.random()))
        thread.start(), thread.join()
        return w * x[0]

    assert (compile(f, [1.0])([3.0]), set(seen)) == (6.0, {2.0})


def test_dropping_a_program_frees_its_code():
    program = compile(lambda x: x[0] * 2, [0.0])
    program([1.0])
    (code,) = (weakref.ref(kernel.code) for kernel in program._kernels.values())
    del program
    gc.collect()
    assert code() is None


def test_a_program_pickles_with_its_leaves():
    w = Value(2.0)
    program = compile(lambda x: nn.cross_entropy([w * x[0], 0.0], x[1]), [0.0, 0.0])
    w_again, again = pickle.loads(pickle.dumps((w, program)))
    w_again.data = 0.0
    assert isinstance(again, Program)
    assert again([1.0, 0.0]) == pytest.approx(math.log(2))


@pytest.mark.parametrize("limit", ["MAX_NODES", "MAX_OPERANDS"])
def test_a_graph_past_the_limit_is_refused(limit, monkeypatch):
    monkeypatch.setattr(record, limit, 50)
    with pytest.raises(ValueError, match="too large.*50"):
        compile(lambda x: sum([x[0]] * 100), [0.0])


USER_OPS = {
    "seen into": Op("cube", lambda x: x**3, lambda y, x: (3 * x**2,)),
    "C library": Op("sinh", math.sinh, lambda y, x: (autograd.sqrt(1 + y * y),)),
    "opaque value": Op("cube", lambda x: math.pow(x, 3), lambda y, x: (3 * x * x,)),
    "opaque partials": Op("erf", lambda x: math.erf(x), lambda y, x: (1.128 * math.exp(-x * x),)),
    "branches": Op("elu", lambda x: x if x > 0 else x * x, lambda y, x: (1 if x > 0 else 2 * x,)),
}


@pytest.mark.parametrize("name", USER_OPS)
def test_a_users_op_compiles(name, machine_code_only):
    op = USER_OPS[name]
    rows = np.random.default_rng(0).normal(size=(5, 12)).tolist()
    assert_agrees(lambda x: op(mean(map(op, x))), rows)
