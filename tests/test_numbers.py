"""How a `Value` meets Python's numbers and NumPy's."""

import math
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import autograd
from autograd import Value, dot, logsumexp, maximum, mean, minimum, total, where

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
REALS = [
    3,
    True,
    Fraction(1, 3),
    Decimal("2.5"),
    np.uint8(200),
    np.int64(2),
    np.bool_(True),
    np.float16(0.1),
    np.float32(0.1),
    np.float64(0.1),
    np.array(2.5),
]
NOT_REALS = ["2", b"2", None, 1j, np.complex64(1), np.str_("2"), [1.0]]
TAKE_TWO = [
    *ARITHMETIC,
    maximum,
    minimum,
    lambda a, b: where(1, a, b),
    lambda a, b: dot([a], [b]),
    lambda a, b: dot([a], [2.0], b),
    lambda *xs: total(xs),
    lambda *xs: mean(xs),
    lambda *xs: logsumexp(xs),
]


def values(*numbers):
    return np.array([Value(x) for x in numbers])


@pytest.mark.parametrize("number", REALS, ids=repr)
def test_a_real_number_becomes_a_python_float_on_entry(number):
    made, written = Value(number), Value(0)
    written.data = number
    for got in made.data, written.data, autograd.relu(number):
        assert type(got) is float and got == float(number)


@pytest.mark.parametrize("number", REALS, ids=repr)
def test_a_real_number_on_either_side_acts_as_its_float(number):
    def outcome(f, other, order):
        x = Value(1.7)
        y = f(*[x, other][::order])
        y.backward()
        assert {type(y.data), type(x.grad)} == {float}
        return y.data, x.grad

    for f in TAKE_TWO:
        for order in 1, -1:
            assert outcome(f, number, order) == outcome(f, float(number), order)


def test_unsigned_integers_do_not_wrap_around():
    assert (3 - Value(np.uint8(1))).data == 2
    assert (np.uint8(1) - Value(np.uint8(3))).data == -2


@pytest.mark.parametrize("bad", [*NOT_REALS, Value(1), np.ones(2)], ids=repr)
def test_data_must_be_a_real_number(bad):
    with pytest.raises(TypeError, match="real number"):
        Value(bad)
    x = Value(1)
    with pytest.raises(TypeError, match="real number"):
        x.data = bad
    assert x.data == 1


@pytest.mark.parametrize("bad", NOT_REALS, ids=repr)
def test_an_operand_must_be_a_real_number(bad):
    with pytest.raises(TypeError, match="exp"):
        autograd.exp(bad)
    for f in TAKE_TWO:
        for operands in (Value(2), bad), (bad, Value(2)):
            with pytest.raises(TypeError):
                f(*operands)


@pytest.mark.parametrize("operation", ARITHMETIC)
@pytest.mark.parametrize("order", [1, -1])
def test_a_value_and_an_array_combine_element_by_element(operation, order):
    x, alone = Value(1.5), Value(1.5)
    got = operation(*[x, np.array([[2, 3]])][::order])
    want = [operation(*[alone, n][::order]) for n in (2, 3)]
    got.sum().backward()
    sum(want).backward()
    assert got.tolist() == [want]
    assert x.grad == alone.grad != 0


@pytest.mark.parametrize(
    "f, value, slopes",
    [
        (np.sum, 4, [1, 1]),
        (np.mean, 2, [0.5, 0.5]),
        (np.prod, 3, [3, 1]),
        (np.max, 3, [0, 1]),
        (np.var, 1, [-1, 1]),
        (np.std, 1, [-0.5, 0.5]),
        (np.linalg.norm, 10**0.5, [10**-0.5, 3 * 10**-0.5]),
        (lambda v: np.dot(v, v), 10, [2, 6]),
        (lambda v: np.dot([5, 7], v), 26, [5, 7]),
        (lambda v: (np.array([[1, 2], [3, 4]]) @ v)[1], 15, [3, 4]),
        (lambda v: (np.array([[1, 2], [3, 4]]) @ list(v))[0], 7, [1, 2]),
        (lambda v: np.exp(v).sum(), math.e + math.e**3, [math.e, math.e**3]),
    ],
)
def test_numpy_reductions_over_values_have_the_right_gradient(f, value, slopes):
    v = values(1, 3)
    y = f(v)
    y.backward()
    assert y.data == pytest.approx(value)
    assert [x.grad for x in v] == pytest.approx(slopes)


@pytest.mark.parametrize(
    "name", "exp expm1 log log1p sqrt sin cos tan arctan tanh square negative".split()
)
def test_numpy_functions_work_on_each_value(name):
    function, v = getattr(np, name), values(0.3, 1.2)
    y = function(v)
    y.sum().backward()
    assert [item.data for item in y] == pytest.approx(function([0.3, 1.2]))
    # The complex step gives a derivative without subtracting.
    slopes = function(np.array([0.3, 1.2]) + 1e-20j).imag / 1e-20
    assert [x.grad for x in v] == pytest.approx(slopes)


@pytest.mark.parametrize(
    "leave", [float, int, math.exp, math.tanh, np.float64, lambda v: np.array([v], dtype=float)]
)
def test_leaving_the_graph_is_an_error_that_points_to_the_method_and_data(leave):
    with pytest.raises(TypeError, match=r"v\.exp\(\).*\.data"):
        leave(Value(1.0))


def test_a_format_applies_to_the_number():
    assert f"{Value(2 / 3):.3f} {Value(1500):8.1e}" == "0.667  1.5e+03"


@pytest.mark.parametrize("compare", COMPARISONS)
def test_comparisons_go_by_number(compare):
    for a, b in (1, 2), (2, 2), (3, 2), (math.nan, 2), (math.nan, math.nan):
        for pair in (Value(a), Value(b)), (Value(a), b), (a, Value(b)), (np.float32(a), Value(b)):
            with np.errstate(invalid="ignore"):
                assert compare(*pair) == compare(a, b)


def test_truth_and_max_go_by_number():
    low, zero, high = Value(-1), Value(0), Value(4)
    assert [bool(v) for v in (low, zero, high)] == [True, False, True]
    assert max(low, high, zero) is high and min(zero, low, 7) is low


def test_a_value_is_unequal_to_text_and_cannot_be_ordered_against_it():
    assert Value(2) != "2"
    with pytest.raises(TypeError):
        operator.lt(Value(2), "2")


def test_hashing_goes_by_identity():
    a, b = Value(1), Value(1)
    names = {a: "a", b: "b"}
    a.data = 5
    assert (names[a], names[b]) == ("a", "b")
