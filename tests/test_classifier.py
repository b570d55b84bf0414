import copy
import enum
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from llvmlite import binding
from scipy import sparse

import nn
from autograd import Value, draw, explain
from nn import Classifier

IRIS = nn.datasets.load_iris()
X, Y = IRIS.X, IRIS.y
FRAME = pd.DataFrame(X, columns=list("abcd"))
Size = enum.Enum("Size", "small medium large")

pytestmark = pytest.mark.filterwarnings("error")


def quick(**settings):
    return Classifier(**{"restarts": 1, "seed": 0} | settings)


@pytest.fixture(scope="module")
def trained():
    return quick().fit(FRAME, Y)


def test_the_defaults_average_95_percent_on_iris():
    scores = []
    for seed in range(100):
        X_train, X_test, y_train, y_test = nn.datasets.split(X, Y, seed=seed)
        scores.append(Classifier(seed=seed).fit(X_train, y_train).score(X_test, y_test))
    assert np.mean(scores) >= 0.95 and min(scores) >= 0.8


def test_the_defaults_learn_from_four_rows():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    for seed in range(5):
        assert Classifier(seed=seed).fit(corners, [0, 1, 1, 0]).score(corners, [0, 1, 1, 0]) == 1


def test_the_defaults_find_a_rare_class_in_a_large_sorted_table():
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    rows = rows[np.argsort(np.hypot(*rows.T))]
    far = np.hypot(*rows.T) > 3  # one row in a hundred
    classifier = Classifier(seed=0).fit(rows, far)
    assert classifier.score(rows[far], far[far]) > 0.7 and classifier.score(rows, far) > 0.995
    assert len(classifier.history_.loss) < 30


def test_probabilities_are_the_plain_models(trained):
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    plain = [[p.data for p in nn.softmax(trained.model_(row))] for row in standardised]
    np.testing.assert_allclose(trained.predict_proba(X), plain, rtol=1e-10)


def test_the_model_can_be_drawn_and_explained(trained):
    model = copy.deepcopy(trained.model_)
    loss = nn.cross_entropy(model((X[70] - trained.mean_) / trained.scale_), 1)
    assert type(model) is nn.MLP and "cross-entropy" in draw(loss).svg
    assert "L2.n0.b" in str(explain(loss, model.layers[2].neurons[0].b))


def test_predictions_follow_changed_weights_and_a_new_fit():
    classifier = quick().fit(X, Y)
    assert classifier.predict(X[:1]) == [0]
    classifier.model_.layers[-1].neurons[2].b.data = 1000
    assert classifier.predict(X[:1]) == [2]
    assert classifier.fit(X[:, :2], Y + 5).predict(X[:1, :2]) == [5]


def test_the_restart_with_the_lowest_loss_is_kept():
    classifier = quick(restarts=5, epochs=20).fit(X, Y)
    losses = classifier.restart_losses_
    assert len(set(losses)) == 5 and classifier.history_.loss[-1] == min(losses)
    shorter = quick(restarts=1 + np.argmin(losses), epochs=20).fit(X, Y)
    assert np.array_equal(shorter.predict_proba(X), classifier.predict_proba(X))


def test_restarts_share_one_compilation(monkeypatch):
    compiled, create = [], binding.create_mcjit_compiler
    monkeypatch.setattr(
        binding, "create_mcjit_compiler", lambda *args: compiled.append(1) or create(*args)
    )
    quick(hidden=(7, 2, 3), restarts=4).fit(X, Y)
    assert len(compiled) == 1


def test_a_seed_repeats_a_fit():
    def losses(seed):
        random.seed(1)
        return quick(seed=seed).fit(X, Y).history_.loss

    assert losses(3) == losses(3) != losses(4)
    assert losses(None) == losses(None)


@pytest.mark.parametrize(
    "table",
    [X.tolist(), np.asfortranarray(X), X.astype(object), FRAME, FRAME.convert_dtypes()],
    ids=["list", "Fortran", "objects", "frame", "nullable"],
)
def test_any_kind_of_table_gives_the_same_model(trained, table):
    assert np.array_equal(quick().fit(table, Y).predict_proba(table), trained.predict_proba(X))


def test_a_frame_may_mix_booleans_integers_and_floats():
    frame = pd.DataFrame({"long": X[:, 2] > 2, "mm": (X[:, 3] * 10).astype(int), "cm": X[:, 2]})
    assert quick().fit(frame, Y).score(frame, Y) > 0.9


@pytest.mark.parametrize(
    "names", [["x", "y", "z"], [-1, 10, 700], [True, False, False], [1, "1", 2.5], list(Size)]
)
@pytest.mark.parametrize("holder", [list, pd.Series, pd.Categorical, pd.DataFrame])
def test_labels_come_back_as_they_were_given(names, holder):
    labels = holder([names[k] for k in Y])
    classifier = quick().fit(X, labels)
    assert repr(classifier.predict(X[[0, 60, 105]]).tolist()) == repr(names)
    assert classifier.score(X, labels) > 0.95


def test_an_unseen_label_counts_as_wrong(trained):
    assert trained.score(X[:4], [0, 0, 0, 9]) == 0.75


@pytest.mark.parametrize("column", [[0.0] * 150, [0.1] * 150, [0.3, 0.1 + 0.2] * 75])
def test_a_constant_column_has_no_say(column):
    table = np.column_stack([X, column])
    classifier = quick().fit(table, Y)
    assert classifier.score(table, Y) > 0.95
    changed = table + [0, 0, 0, 0, 1e6]
    assert np.array_equal(classifier.predict_proba(changed), classifier.predict_proba(table))


def test_the_units_of_a_column_do_not_matter(trained):
    table = X * [1e200, 1e-200, 1, 1] + [0, 0, 1.7e9, 0]
    probabilities = quick().fit(table, Y).predict_proba(table)
    np.testing.assert_allclose(probabilities, trained.predict_proba(X), atol=1e-3)


def test_fit_leaves_the_table_alone():
    table = X.copy()
    quick().fit(table, Y).predict(table)
    assert np.array_equal(table, X)


def test_columns_are_matched_by_name(trained):
    shuffled = FRAME[list("dbca")].assign(note="not a number")
    assert np.array_equal(trained.predict_proba(shuffled), trained.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['c'\]"):
        trained.predict(FRAME.rename(columns={"c": "C"}))
    with pytest.raises(ValueError, match="expects 4 columns, got 3"):
        trained.predict(X[:, :3])


def spoiled(cell, dtype):
    frame = FRAME.astype({"c": dtype})
    frame.iloc[7, 2] = cell
    return frame


@pytest.mark.parametrize(
    "table, cause",
    [
        (spoiled(np.nan, float), r"missing .* row 7, column 'c'"),
        (spoiled(np.inf, float), r"infinite value \(inf\) in row 7, column 'c'"),
        (spoiled(pd.NA, "Float64"), r"missing .* row 7, column 'c'"),
        (spoiled(None, object), r"None in row 7, column 'c'"),
        (spoiled("?", str), r"'\?' in row 7, column 'c', which is not a number"),
        (spoiled("1.5", str), r"'1.4' in row 0, column 'c', which is not a number"),
        (spoiled(np.nan, float)[5:], r"row 2 \(index 7\), column 'c'"),
        (spoiled("x", object).to_numpy().tolist(), r"'x' in row 7, column 2"),
        (FRAME.assign(b=pd.Timestamp(0)), "Timestamp.* row 0, column 'b'"),
        (FRAME.assign(b=1j), "row 0, column '[ab]', which is not a number"),
        (pd.concat([FRAME, FRAME.a], axis=1), "more than one column called 'a'"),
        ([[1, 2, 3, 4], [1]], "ragged"),
        (X[0], r"pass one sample as \[row\]"),
        ([], "X is empty"),
        (FRAME[:0], "X is empty"),
    ],
)
def test_a_bad_table_names_the_cause(trained, table, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(table, Y)
    with pytest.raises(ValueError, match=cause):
        trained.predict(table)


def test_a_sparse_matrix_is_refused_with_advice():
    with pytest.raises(TypeError, match="toarray"):
        quick().fit(sparse.csr_matrix(X), Y)


@pytest.mark.parametrize(
    "labels, cause",
    [
        (["a", "b", None] * 50, "no label in row 2"),
        (["a", "b", np.nan] * 50, "no label in row 2"),
        (np.array([0, 1, np.nan] * 50), "no label in row 2"),
        (pd.Series(["a", "b", pd.NA] * 50, dtype="string"), "no label in row 2"),
        (np.ma.masked_equal(Y, 1), "no label in row 50"),
        (["a"] * 150, "at least two classes"),
        (Y[1:], "150 rows and 149 targets"),
        (np.eye(3)[Y], "one label for each sample"),
        (X[:, 0], "35 different values .* a measurement"),
        ([f"id{k}" for k in range(150)], "150 different values .* an identifier"),
    ],
)
def test_bad_labels_name_the_cause(labels, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(X, labels)


@pytest.mark.parametrize(
    "name, value",
    [("hidden", (5, 0)), ("activation", "swish"), ("lr", -1), ("weight_decay", -1)]
    + [("epochs", 0), ("batch_size", 0), ("restarts", 0), ("seed", -1)],
)
def test_a_failed_fit_names_the_setting_and_keeps_the_model(trained, name, value):
    classifier = copy.deepcopy(trained).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        classifier.fit(X[:, :2], Y + 1)
    assert np.array_equal(classifier.predict(FRAME), trained.predict(FRAME))


def test_a_network_that_learns_nothing_says_so():
    with pytest.warns(UserWarning, match="learned little"):
        quick(weight_decay=10).fit(X, Y)


def test_predicting_before_fitting_is_an_error():
    with pytest.raises(ValueError, match="not fitted"):
        Classifier().predict(X)


def test_a_pickle_holds_no_compiled_program(trained):
    expected = trained.predict_proba(FRAME)
    content = pickle.dumps(trained)
    assert b"compiler" not in content
    assert np.array_equal(pickle.loads(content).predict_proba(FRAME), expected)


def test_neither_pandas_nor_scikit_learn_is_imported():
    script = """import sys, nn
nn.Classifier(seed=0).fit([[0], [1]], ["a", "b"]).predict([[0]])
print({"pandas", "sklearn", "scipy"} & set(sys.modules))"""
    root = Path(__file__).parent.parent
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"set()"


def test_predictions_follow_a_replaced_weight_or_activation():
    classifier = quick().fit(X, Y)
    before = classifier.predict_proba(X)
    for neuron in classifier.model_.layers[1].neurons:
        neuron.activation = "tanh"
    assert not np.allclose(classifier.predict_proba(X), before)
    classifier.model_.layers[-1].neurons[1].b = Value(1000)
    assert set(classifier.predict(X)) == {1}


def test_an_activation_that_branches_predicts_on_the_plain_engine():
    with pytest.warns(UserWarning, match="plain engine"):
        branching = quick(activation=lambda z: z if z > 0 else 0 * z, epochs=5).fit(X, Y)
    expected = quick(epochs=5).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(branching.predict_proba(X), expected, rtol=1e-8)


def test_nan_probabilities_are_not_taken_for_the_first_class(trained):
    classifier = copy.deepcopy(trained)
    classifier.model_.layers[-1].neurons[2].b.data = np.nan
    with pytest.raises(FloatingPointError, match="row 0 are NaN"):
        classifier.predict(X)


@pytest.mark.parametrize("names", [[(0, "a"), (0, "b"), (1, "a")], [*enum.IntEnum("N", "a b c")]])
def test_tuples_and_whole_number_enums_are_labels(names):
    classifier = quick().fit(X, [names[k] for k in Y])
    assert repr(classifier.predict(X[[0, 60, 105]]).tolist()) == repr(names)


def test_scoring_text_against_numbers_is_an_error(trained):
    with pytest.raises(ValueError, match="labels such as '0', but the classes are such as 0"):
        trained.score(X, Y.astype(str))


def test_a_list_of_a_frames_rows_is_matched_by_name(trained):
    backwards = FRAME[list("dcba")]
    assert trained.predict([backwards.iloc[0], backwards.iloc[60]]).tolist() == [0, 1]


def test_a_name_in_place_of_the_data_is_shown():
    with pytest.raises(TypeError, match="'flowers.csv'.* pandas"):
        quick().fit("flowers.csv", Y)
    with pytest.raises(ValueError, match="one label for each sample, got 'species'"):
        quick().fit(FRAME, "species")
