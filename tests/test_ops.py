"""Every op against mpmath, at the tolerances in the header of reference/ops.json."""

import numpy as np
import pytest

from autograd import Value, derivative, hessian, jacobian
from tests.reference import CASES, OP_NAMES, assert_matches, cases, function, point

SCALAR_OPS = [op for op in OP_NAMES if "grad" in cases(op)[0]]
BINARY_OPS = ["add", "sub", "mul", "div", "pow", "maximum", "minimum"]


def leaves(case):
    return [Value(x) for x in point(case)]


@pytest.mark.parametrize("op", OP_NAMES)
def test_plain_numbers_give_the_reference_value(op):
    for case in cases(op):
        assert_matches(case, "value", function(case)(point(case)))


@pytest.mark.parametrize("op", SCALAR_OPS)
def test_backward_gives_the_reference_gradient(op):
    for case in cases(op):
        xs = leaves(case)
        y = function(case)(xs)
        y.backward()
        assert_matches(case, "value", y.data)
        assert_matches(case, "grad", [x.grad for x in xs])


@pytest.mark.parametrize("op", SCALAR_OPS)
def test_derivative_gives_the_reference_gradient(op):
    for case in cases(op):
        xs = leaves(case)
        assert_matches(case, "grad", [d.data for d in derivative(function(case)(xs), xs)])


@pytest.mark.parametrize("op", OP_NAMES)
def test_jacobian_gives_the_reference_slopes(op):
    for case in cases(op):
        field = "grad" if "grad" in case else "jac"
        assert_matches(case, field, jacobian(function(case))(point(case)))


@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
def test_backward_from_each_output_gives_a_row_of_the_reference_jacobian(op):
    for case in cases(op):
        xs = leaves(case)
        ys = function(case)(xs)
        rows = []
        for y in ys:
            for x in xs:
                x.grad = 0.0
            y.backward()
            rows.append([x.grad for x in xs])
        assert_matches(case, "value", [y.data for y in ys])
        assert_matches(case, "jac", rows)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("op", BINARY_OPS)
def test_a_plain_number_on_the_other_side_leaves_the_gradient_the_same(op, side):
    for case in cases(op):
        xs = point(case)
        xs[side] = x = Value(xs[side])
        y = function(case)(xs)
        y.backward()
        assert_matches(case, "value", y.data)
        assert_matches(case | {"grad": case["grad"][side]}, "grad", x.grad)


@pytest.mark.parametrize("op", sorted({case["op"] for case in CASES if "hess" in case}))
def test_second_derivatives_match_the_reference(op):
    in_range = [c for c in cases(op) if "hess" in c and all(1e-3 <= abs(x) <= 30 for x in c["x"])]
    assert in_range
    for case in in_range:
        H = hessian(function(case))(point(case))
        for triangle in H, H.T:
            got = triangle[np.triu_indices(len(H))].tolist()
            assert got == pytest.approx(case["hess"], rel=1e-9, abs=1e-9), case
