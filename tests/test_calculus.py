"""Higher derivatives, the SciPy-style functions, users' ops and gradcheck."""

import math

import numpy as np
import pytest
from scipy import optimize

from autograd import (
    Op,
    Value,
    derivative,
    dot,
    exp,
    grad,
    gradcheck,
    hessian,
    jacobian,
    log,
    logsumexp,
    sigmoid,
    sin,
    sqrt,
    total,
    value_and_grad,
)


def rosenbrock(x):
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in zip(x, x[1:]))


def successive(f, at, orders):
    """Return f and its derivatives at a point."""
    x = Value(at)
    found = [f(x)]
    for _ in range(orders):
        found.append(derivative(found[-1], x))
    return [y.data for y in found]


# derivative


@pytest.mark.parametrize(
    "f, at, expected",
    [
        (lambda x: x**4, 2, [16, 32, 48, 48, 24, 0, 0]),
        (lambda x: x**3, 0, [0, 0, 0, 6, 0, 0]),
        (lambda x: x * x * x, 0, [0, 0, 0, 6, 0, 0]),
        (lambda x: x**x, 1, [1, 1, 2, 3, 8, 10]),
        (lambda x: 1 / x, 1, [1, -1, 2, -6, 24, -120]),
        (lambda x: exp(2 * x), 0, [1, 2, 4, 8, 16, 32]),
        (sin, 0, [0, 1, 0, -1, 0, 1]),
        (Value.tan, 0, [0, 1, 0, 2, 0, 16]),
        (Value.atan, 0, [0, 1, 0, -2, 0, 24]),
        (Value.tanh, 0, [0, 1, 0, -2, 0, 16]),
        (sigmoid, 0, [1 / 2, 1 / 4, 0, -1 / 8, 0, 1 / 4]),
        (Value.softplus, 0, [math.log(2), 1 / 2, 1 / 4, 0, -1 / 8]),
        (lambda x: logsumexp([x, 0]), 0, [math.log(2), 1 / 2, 1 / 4, 0, -1 / 8]),
        (Value.gelu, 0, [0, 1 / 2, (2 / math.pi) ** 0.5, 0, -((8 / math.pi) ** 0.5)]),
        (sqrt, 0, [0, math.inf, -math.inf]),
        (lambda x: sqrt(x.relu()), -1, [0, 0, 0]),
    ],
)
def test_derivatives_of_any_order_match_the_taylor_series(f, at, expected):
    assert successive(f, at, len(expected) - 1) == pytest.approx(expected)


def test_a_sequence_of_variables_gives_a_list_of_values():
    x, unused = Value(2), Value(9)
    h = x * 3
    slopes = derivative(h * h, (x, h, unused, x))
    assert type(slopes) is list
    assert [slope.data for slope in slopes] == [36, 12, 0, 36]


def test_a_constant_has_derivative_zero():
    assert derivative(3.0, Value(1)).data == 0


def test_backward_runs_through_a_derivative():
    w, x = Value(3), Value(2)
    (derivative(w * x * x, x) ** 2).backward()  # (2wx)²
    assert (w.grad, x.grad) == (96, 144)


@pytest.mark.parametrize("before, after", [(2, 5), (math.nan, 5), (2, math.nan)])
def test_derivative_refuses_a_graph_whose_data_has_changed(before, after):
    x = Value(before)
    y = x * x
    x.data = after
    with pytest.raises(ValueError, match="when the graph was built"):
        derivative(y, x)


@pytest.mark.parametrize("x", [2.0, [2.0], "x", None])
def test_derivative_needs_values_to_vary(x):
    with pytest.raises(TypeError, match="needs Values"):
        derivative(Value(1), x)


# The functions


def test_gradient_and_hessian_match_scipys_own_for_rosenbrock():
    x = np.array([1.3, 0.7, -0.8, 1.9])
    value, slopes = value_and_grad(rosenbrock)(x)
    assert type(value) is float and slopes.dtype == hessian(rosenbrock)(x).dtype == np.float64
    assert value == pytest.approx(optimize.rosen(x))
    np.testing.assert_allclose(slopes, optimize.rosen_der(x))
    np.testing.assert_allclose(hessian(rosenbrock)(x), optimize.rosen_hess(x))


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Newton-CG", "trust-exact"])
def test_scipy_minimises_with_our_derivatives(method):
    second = {} if "BFGS" in method else {"hess": hessian(rosenbrock)}
    found = optimize.minimize(
        value_and_grad(rosenbrock), [-1.2, 1], jac=True, method=method, tol=1e-9, **second
    )
    assert found.x == pytest.approx([1, 1], abs=1e-5)


def test_scipy_fits_a_curve_with_our_jacobian_and_extra_arguments():
    def residuals(p, t, *, seen):
        return p[0] * np.exp(-p[1] * t) - seen

    t = np.linspace(0, 3, 8)
    given = {"args": (t,), "kwargs": {"seen": 2.5 * np.exp(-1.3 * t)}}
    found = optimize.least_squares(residuals, [1, 0], jac=jacobian(residuals), **given)
    assert found.x == pytest.approx([2.5, 1.3])
    np.testing.assert_allclose(found.jac.T, np.exp(-1.3 * t) * [t**0, -2.5 * t], rtol=1e-6)


def test_an_array_of_one_result_counts_as_a_scalar_as_in_scipy():
    found = optimize.minimize(value_and_grad(lambda x: (x - 3) ** 2), [0], jac=True)
    assert found.x == pytest.approx([3])


@pytest.mark.parametrize("rows", [1, 2, 6])
def test_jacobian_rows_that_share_a_graph_are_independent(rows):
    def powers(p):
        found = [p[0]]
        for _ in range(rows - 1):
            found.append(found[-1] * p[1])
        return found

    expected = [[2**k, 3 * k * 2 ** (k - 1)] for k in range(rows)]
    assert jacobian(powers)([3, 2]).tolist() == expected


def test_a_tall_jacobian_follows_the_same_edge_conventions_as_backward():
    def f(x):
        return [sqrt(x[0]), 0 * sqrt(x[0]), sqrt(x[0] - x[0]), 7]

    np.testing.assert_equal(jacobian(f)([0]), [[math.inf], [0], [math.nan], [0]])


@pytest.mark.parametrize(
    "f, expected",
    [
        (lambda x: x[0] * x[1], [3, 2]),
        (lambda x: 5, [0, 0]),
        (lambda x: [], np.zeros((0, 2))),
        (lambda x: (x[1], 4, x[1]), [[0, 1], [0, 0], [0, 1]]),
        (lambda x: (2 * v for v in x), [[2, 0], [0, 2]]),
        (lambda x: [[x[0]], [x[1]]], [[[1, 0]], [[0, 1]]]),
    ],
)
def test_a_jacobian_has_the_shape_of_the_result_and_then_of_x(f, expected):
    np.testing.assert_array_equal(jacobian(f)([2, 3]), np.array(expected, float), strict=True)


def test_extra_arguments_pass_through_whatever_their_names():
    def cubic(v, scale, *, x, f):
        return scale * v[0] ** 3 + x * v[0] + f

    assert value_and_grad(cubic)([2], 10, x=1, f=5)[0] == 87
    for transform, expected in (grad, 121), (jacobian, 121), (hessian, 120):
        assert transform(cubic)([2], 10, x=1, f=5).item() == expected


@pytest.mark.parametrize("x", [(2, 3), range(2, 4), np.uint8([2, 3]), np.float32([3, 2])[::-1]])
def test_any_flat_sequence_of_reals_is_a_point(x):
    assert grad(lambda v: (v[0] - v[1]) * v[0])(x).tolist() == [1, -2]


def test_a_function_that_overwrites_its_argument_harms_nothing():
    def f(x):
        x[0] = x[0] * x[1]
        return x[0]

    for x in [2.0, 3.0], np.array([2.0, 3.0]):
        assert grad(f)(x).tolist() == [3, 2]
        assert list(x) == [2, 3]


@pytest.mark.parametrize("x", [3.0, "12", b"12", {1: 2}, {1, 2}, np.ones((2, 2)), [[1]], [None]])
def test_a_point_that_is_not_a_flat_sequence_of_reals_is_refused(x):
    with pytest.raises(TypeError, match=r"^x( must be|\[0\] needs)"):
        grad(total)(x)


@pytest.mark.parametrize("transform", [grad, value_and_grad, hessian])
def test_several_results_point_to_jacobian(transform):
    with pytest.raises(TypeError, match="use jacobian"):
        transform(lambda x: x)([1, 2])


def test_nothing_here_disturbs_any_grad():
    w, x = Value(3), Value(2)
    h = w * w
    (h * x).backward()

    def f(v):
        return h * w * v[0] ** 2

    derivative(derivative(f([x]), x), w)
    gradcheck(f, [x])
    for transform in grad, value_and_grad, jacobian, hessian:
        transform(f)([1.0])
        transform(f)([x])
    assert (w.grad, h.grad, x.grad) == (12, 2, 9)


# Nesting


def test_the_functions_nest_to_third_order():
    third = jacobian(hessian(lambda x: x[0] ** 3 * x[1]))([2, 5])
    assert third.tolist() == [[[30, 12], [12, 0]], [[12, 0], [0, 0]]]


def test_an_inner_derivative_does_not_confuse_its_variable_with_the_outer_one():
    assert grad(lambda x: x[0] * grad(lambda y: x[0] + y[0])([1])[0])([5]) == [1]
    assert grad(lambda x: x[0] * grad(lambda y: x[0] + y[0])(x)[0])([5]) == [1]


def test_an_inner_derivative_at_plain_numbers_still_depends_on_the_outer_variable():
    assert grad(lambda x: grad(lambda y: (x[0] * y[0]) ** 2)([3])[0])([5]) == [60]
    assert grad(lambda x: value_and_grad(lambda y, k: k * y[0])([3], x[0])[0])([5]) == [3]


def test_a_gradient_at_values_can_be_trained_through():
    w = Value(3)
    grad(lambda x: w * x[0] ** 2)([Value(2)])[0].backward()
    assert w.grad == 4


def test_an_error_inside_a_function_leaves_later_calls_plain():
    inputs = []
    with pytest.raises(ValueError, match="log"):
        grad(lambda x: inputs.extend(x) or log(x[0]))([-1])
    assert grad(lambda y: inputs[0] * y[0])([2]).dtype == np.float64


# Users' ops

hypot = Op("hypot", math.hypot, lambda y, a, b: (a / y, b / y))
sinh = Op("sinh", math.sinh, lambda y, x: (cosh(x),))
cosh = Op("cosh", math.cosh, lambda y, x: (sinh(x),))


def test_a_users_op_takes_numbers_and_values():
    a = Value(3)
    y = hypot(a, 4)
    y.backward()
    assert (hypot(3, 4), y.data, a.grad, y.op.name) == (5, 5, 0.6, "hypot")


def test_a_users_op_has_higher_derivatives():
    np.testing.assert_allclose(hessian(lambda x: hypot(*x))([3, 4]) * 125, [[16, -12], [-12, 9]])
    assert successive(sinh, 0, 4) == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "partials",
    [
        lambda y, x: 2 * x,
        lambda y, x: [np.float64(2) * x],
        lambda y, x: (total([x, x]),),
        lambda y, x: (dot([x, 1], [1, x]),),
        lambda y, x: (+x + x,),
        lambda y, x: (2 * abs(x) if x > 0 else 0,),
    ],
    ids=["bare", "numpy scalar", "total", "dot", "unary plus", "branch"],
)
def test_a_rule_may_use_any_arithmetic_and_any_op(partials):
    square = Op("square", lambda x: x * x, partials)
    assert grad(lambda x: square(*x))([3]) == [6]
    assert successive(square, 3, 3) == [9, 6, 2, 0]


def test_a_rule_may_return_its_partials_in_an_array():
    product = Op("product", lambda a, b: a * b, lambda y, a, b: np.array([b, a]))
    assert grad(lambda x: product(*x))([2, 3]).tolist() == [3, 2]


def test_a_users_local_derivative_overflows_and_does_not_raise():
    root, x = Op("root", math.sqrt, lambda y, x: (1 / (2 * y),)), Value(0)
    root(x).backward()
    assert x.grad == derivative(root(x), x).data == math.inf


def test_a_users_domain_error_names_the_op_and_operand():
    with pytest.raises(ValueError, match=r"asin\(2.0\)"):
        Op("asin", math.asin, lambda y, x: ((1 - x * x) ** -0.5,))(Value(2))


def test_a_rule_that_leaves_the_graph_is_refused_at_second_order_with_the_ops_name():
    leaky = Op("my_sinh", math.sinh, lambda y, x: (math.cosh(x),))
    with pytest.raises(TypeError, match="my_sinh"):
        hessian(lambda x: leaky(*x))([1])


@pytest.mark.parametrize("run", [Value.backward, lambda y: derivative(y, y.inputs)])
def test_a_rule_with_too_few_partials_is_refused(run):
    with pytest.raises(ValueError, match="2 operands, but gave 1"):
        run(Op("half", math.hypot, lambda y, a, b: (a / y,))(Value(3), Value(4)))


def test_a_users_op_must_give_a_real_number():
    with pytest.raises(TypeError, match="value of root"):
        Op("root", lambda x: x**0.5, lambda y, x: (0.5 / y,))(Value(-1))


# gradcheck


@pytest.mark.parametrize(
    "f, x",
    [
        (rosenbrock, [1, 1]),
        (lambda x: np.sum(x**3), np.array([1, 2])),
        (lambda x: x[0] * x[1], [Value(2), 3]),
        (lambda x: log(x[0]), [1e-9]),
        (lambda x: exp(x[0]), [709.7]),
        (lambda x: sin(x[0]), [1e6]),
        (lambda x: sin(1000 * x[0]), [1]),
        (lambda x: (x[0] + 1e9) - 1e9, [0.1]),
        (lambda x: x[0].relu(), [1e-5]),
        (logsumexp, [1, -math.inf]),
    ],
)
def test_gradcheck_passes_a_right_gradient_at_an_awkward_point(f, x):
    assert gradcheck(f, x) is True


@pytest.mark.parametrize("wrong", [6.006, 0.0, -6.0, math.inf, math.nan])
def test_gradcheck_names_the_input_and_both_numbers(wrong):
    square = Op("square", lambda x: x * x, lambda y, x: (wrong,))
    with pytest.raises(AssertionError, match=rf"input 1.* {wrong:g}, .* 6$"):
        gradcheck(lambda x: x[0] + square(x[1]), [1, 3])


def test_gradcheck_catches_a_graph_that_was_cut():
    with pytest.raises(AssertionError, match="gradient is 2, .* give 4"):
        gradcheck(lambda x: x[0] * x[0].data, [2])


def test_gradcheck_says_when_it_has_no_room_to_step():
    with pytest.raises(ValueError, match="both sides"):
        gradcheck(lambda x: sqrt(x[0]), [0])
