"""The Iris table, splitting, and the checks on tables."""

import random

import numpy as np
import pytest

from nn.checks import table
from nn.datasets import load_iris, split
from tests.reference import TRAINING


def test_iris_has_scikit_learns_rows_in_order():
    iris = load_iris()
    assert (iris.X.tolist(), iris.y.tolist()) == (TRAINING["X"], TRAINING["y"])
    assert iris.class_names == ["setosa", "versicolor", "virginica"]
    assert iris.feature_names == [
        f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")
    ]


def test_rows_35_and_38_are_fishers():
    assert load_iris().X[[34, 37]].tolist() == [[4.9, 3.1, 1.5, 0.2], [4.9, 3.6, 1.4, 0.1]]


def test_changing_one_copy_of_iris_leaves_the_next_whole():
    load_iris().X[:] = 0
    assert load_iris().X[0, 0] == 5.1


def test_a_split_uses_each_row_once_with_its_label_and_keeps_classes_in_proportion():
    labels = np.array(["a"] * 40 + ["b"] * 8 + ["c"] * 12)
    train, test, train_labels, test_labels = split(range(60), labels, test_size=0.25, seed=0)
    assert sorted([*train, *test]) == list(range(60))
    assert (labels[train] == train_labels).all() and (labels[test] == test_labels).all()
    assert sorted(test_labels) == ["a"] * 10 + ["b"] * 2 + ["c"] * 3


def test_training_rows_come_shuffled():
    iris = load_iris()
    assert set(split(iris.X, iris.y, seed=0)[2][:20]) == {0, 1, 2}


def test_every_class_keeps_a_row_for_training():
    assert set(split(range(6), [0, 0, 0, 1, 1, 2], test_size=0.9, seed=0)[2]) == {0, 1, 2}


def test_a_split_follows_its_seed_or_else_random_seed():
    def held_out(seed):
        return split(range(50), [0, 1] * 25, seed=seed)[1].tolist()

    assert held_out(1) == held_out(1) != held_out(2)
    random.seed(3)
    first = held_out(None)
    random.seed(3)
    assert held_out(None) == first != held_out(None)


@pytest.mark.parametrize(
    "X, y, test_size, message",
    [
        ([1, 2, 3], [0, 0], 0.5, "3 rows and 2 targets"),
        ([[1, 2], [3]], [0, 0], 0.5, "ragged"),
        ([], [], 0.5, "empty"),
        ([1, 2], [[0], [0]], 0.5, "one label a row"),
        ([1, 2, 3], [0, 0, np.nan], 0.5, "NaN in row 2"),
        ([1, 2], [0, 0], 0, "between 0 and 1, got 0"),
        ([1, 2], [0, 0], 30, "between 0 and 1, got 30"),
        ([1, 2], [0, 1], 0.5, "too small"),
    ],
)
def test_a_split_that_cannot_be_made_names_the_cause(X, y, test_size, message):
    with pytest.raises(ValueError, match=message):
        split(X, y, test_size=test_size)


@pytest.mark.parametrize(
    "data, error, message",
    [
        ([], ValueError, "X is empty"),
        ([[], []], ValueError, "X is empty"),
        (3.0, ValueError, "an entry for each sample"),
        ([[1, 2], [3]], ValueError, "X is ragged"),
        ([[1, 2], [np.nan, 4]], ValueError, "nan in row 1, column 0"),
        ([[1, -np.inf]], ValueError, "-inf in row 0, column 1"),
        ([[1, 2], [3, "4"]], TypeError, r"X\[1\]\[1\] needs a real number"),
        ([[1, None]], TypeError, r"X\[0\]\[1\] needs a real number"),
    ],
)
def test_a_bad_table_names_the_cause_and_the_cell(data, error, message):
    with pytest.raises(error, match=message):
        table(data, "X")


def test_a_good_table_is_not_copied():
    data = np.ones((3, 2), "float32")
    assert table(data, "X") is data
