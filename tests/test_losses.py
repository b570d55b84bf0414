"""ReLU, softmax and the losses. Their accuracy against mpmath is in test_ops.py."""

import math

import numpy as np
import pytest
from scipy import special

import nn
from autograd import Value, grad, hessian, value_and_grad

INF = math.inf
LOGITS = [0.5, -1.0, 2.0]


def textbook(logits, target):
    return nn.categorical_cross_entropy(nn.softmax(logits), target)


both_forms = pytest.mark.parametrize("loss", [nn.cross_entropy, textbook])


def leaves(numbers=LOGITS):
    return [Value(x) for x in numbers]


def test_relu_takes_a_scalar_or_a_sequence():
    assert nn.relu([5.1, -0.3, -4.6, 0.2]) == [5.1, 0, 0, 0.2]
    assert [y.data for y in nn.relu(leaves())] == [0.5, 0, 2]
    assert (nn.relu(Value(-2)).data, nn.relu(3)) == (0, 3)


def test_softmax_gives_the_word_probabilities_of_the_lesson():
    assert np.round(nn.softmax([9, 8, 11, 10, 8.5]), 3).tolist() == [
        0.083,
        0.03,
        0.612,
        0.225,
        0.05,
    ]


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_softmax_is_the_same_for_logits_shifted_far(shift):
    shifted = leaves(np.add(LOGITS, shift))
    assert [p.data for p in nn.softmax(shifted)] == pytest.approx(special.softmax(LOGITS))
    assert [p.data for p in nn.log_softmax(shifted)] == pytest.approx(special.log_softmax(LOGITS))


@both_forms
@pytest.mark.parametrize("target", [1, [0, 1]])
@pytest.mark.parametrize("logits", [[900, 0], [1000, -1000], [400, 0], [300, 0]])
def test_a_confident_mistake_costs_the_gap_between_the_logits(loss, target, logits):
    value, slopes = value_and_grad(loss)(logits, target)
    assert [value, *slopes] == pytest.approx([logits[0] - logits[1], 1, -1], rel=1e-12)
    assert loss(logits, target) == pytest.approx(value)


@both_forms
@pytest.mark.parametrize("target", [0, [1, 0, 0]])
def test_a_masked_logit_has_no_probability_and_no_gradient(loss, target):
    value, slopes = value_and_grad(loss)([3, -INF, 3], target)
    assert nn.softmax([3, -INF, 3]) == [0.5, 0, 0.5]
    assert (value, slopes.tolist()) == (pytest.approx(math.log(2)), [-0.5, 0, 0.5])


@pytest.mark.parametrize("f", [nn.softmax, nn.log_softmax, lambda z: nn.cross_entropy(z, 0)])
def test_masking_every_logit_is_an_error_that_says_so(f):
    for logits in [-INF, -INF], leaves([-INF, -INF]):
        with pytest.raises((ValueError, ZeroDivisionError), match="inf|∞"):
            f(logits)


@both_forms
def test_soft_targets_give_the_textbook_value_gradient_and_curvature(loss):
    target, p = np.array([0.2, 0.3, 0.5]), special.softmax(LOGITS)
    assert loss(LOGITS, target) == pytest.approx(-target @ np.log(p))
    np.testing.assert_allclose(grad(loss)(LOGITS, target), p - target)
    np.testing.assert_allclose(hessian(loss)(LOGITS, target), np.diag(p) - np.outer(p, p))


@both_forms
@pytest.mark.parametrize(
    "target", [2, 2.0, np.uint8(2), np.array(2), Value(2), (0, 0, 1), np.eye(3, dtype=bool)[2]]
)
def test_a_class_may_be_given_in_any_numeric_form(loss, target):
    assert loss(leaves(), target).data == pytest.approx(-special.log_softmax(LOGITS)[2])


def test_float32_probabilities_are_close_enough_to_one():
    assert nn.cross_entropy([0, 0, 0], np.full(3, 1 / 3, "float32")) == pytest.approx(math.log(3))


@both_forms
@pytest.mark.parametrize(
    "target, message",
    [
        (-1, "0 to 2, got -1"),
        (3, "0 to 2, got 3"),
        (np.int64(-1), "0 to 2, got -1"),
        (1.5, "got 1.5"),
        (1.0000001, "got 1.0000001"),
        (math.nan, "got nan"),
        (INF, "got inf"),
        ([0.5, 0.2, 0.2], "sum to 1, got 0.9"),
        ([0, 0, 0], "sum to 1, got 0"),
        ([1.5, -0.5, 0], "negative"),
        ([math.nan, 1, 0], "nan"),
        ([0, 1], "2 probabilities for 3 classes"),
    ],
)
def test_a_bad_target_is_refused_with_its_value(loss, target, message):
    with pytest.raises(ValueError, match=message):
        loss(leaves(), target)


@both_forms
@pytest.mark.parametrize("target", ["1", None, 1j, {0: 0.2, 1: 0.8}])
def test_a_target_that_is_not_numbers_is_refused(loss, target):
    with pytest.raises(TypeError):
        loss(leaves([1, 2]), target)


@pytest.mark.parametrize(
    "repack",
    [lambda p: p, list, tuple, iter, np.array, lambda p: p[::-1]],
    ids=lambda f: f.__name__,
)
def test_cross_entropy_of_a_softmax_points_to_the_categorical_form(repack):
    with pytest.raises(ValueError, match="categorical_cross_entropy"):
        nn.cross_entropy(repack(nn.softmax(leaves())), 0)


def test_cross_entropy_of_a_softmax_of_plain_numbers_is_refused_too():
    with pytest.raises(ValueError, match="categorical_cross_entropy"):
        nn.cross_entropy(nn.softmax(LOGITS), 0)


def test_binary_cross_entropy_of_a_sigmoid_points_to_the_logit():
    with pytest.raises(ValueError, match="logit"):
        nn.binary_cross_entropy(Value(2).sigmoid(), 1)


def test_logits_that_happen_to_sum_to_one_are_logits():
    assert nn.cross_entropy(leaves([0.5, 0.5]), 0).data == pytest.approx(math.log(2))


@pytest.mark.parametrize("logits", [Value(1), [leaves(), leaves()], ["1", 2]])
def test_what_is_not_one_row_of_logits_is_refused_in_the_functions_own_name(logits):
    with pytest.raises(TypeError, match="cross_entropy"):
        nn.cross_entropy(logits, 0)
    for function in nn.softmax, nn.log_softmax:
        with pytest.raises(TypeError, match=function.__name__):
            function(logits)


def test_no_logits_is_an_error():
    with pytest.raises(ValueError, match="at least one"):
        nn.cross_entropy([], 0)


def test_the_categorical_form_differentiates_its_probabilities():
    slopes = grad(nn.categorical_cross_entropy)([0.25, 0.75, 0], [0.5, 0.5, 0])
    assert slopes == pytest.approx([-2, -2 / 3, 0])


def test_the_categorical_form_refuses_logits():
    with pytest.raises(ValueError, match="from 0 to 1, got -1"):
        nn.categorical_cross_entropy(leaves(), 0)


@pytest.mark.parametrize("target", [0, 0.3, 1])
@pytest.mark.parametrize("z", [-1000, -40, 0, 1.5, 40, 1000])
def test_binary_cross_entropy_is_accurate_at_any_logit(z, target):
    value, slopes = value_and_grad(lambda x: nn.binary_cross_entropy(x[0], target))([z])
    loss = -target * special.log_expit(z) - (1 - target) * special.log_expit(-z)
    slope = (1 - target) * special.expit(z) - target * special.expit(-z)
    assert [value, *slopes] == pytest.approx([loss, slope], rel=1e-12, abs=0)


@pytest.mark.parametrize("target", [-1, 2, math.nan])
def test_a_binary_target_lies_from_zero_to_one(target):
    with pytest.raises(ValueError, match=f"from 0 to 1, got {target}"):
        nn.binary_cross_entropy(Value(0), target)


def test_mse_is_the_mean_over_the_outputs():
    value, slopes = value_and_grad(nn.mse)([1, 5], np.array([2, 2]))
    assert (value, slopes.tolist()) == (5, [-1, 3])
    assert nn.mse(Value(3), 1).data == nn.mse([Value(3)], 1).data == nn.mse(3, [1]) == 4


def test_an_array_of_no_dimensions_is_a_scalar():
    assert nn.mse(Value(3), np.array(1)).data == 4
    assert nn.binary_cross_entropy(0, np.array(1)) == pytest.approx(math.log(2))
    assert nn.relu(np.array(-1)) == 0


@pytest.mark.parametrize("loss", [nn.mse, nn.binary_cross_entropy])
@pytest.mark.parametrize("target, count", [(1, 1), ([1, 0], 2)])
def test_predictions_and_targets_are_never_broadcast(loss, target, count):
    with pytest.raises(ValueError, match=f"3 predictions and {count} targets"):
        loss(leaves(), target)
