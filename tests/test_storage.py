import datetime
import json
import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autograd
from nn import Classifier, datasets

VERSION_1 = Path(__file__).parent / "fixtures" / "classifier_v1.json"
IRIS = datasets.load_iris()


def fitted(labels=IRIS.class_names, X=IRIS.X, **settings):
    return Classifier(restarts=1, seed=0, **settings).fit(X, [labels[k] for k in IRIS.y])


def test_a_version_1_file_always_loads():
    classifier = Classifier.load(VERSION_1)
    frame = pd.DataFrame({"höhe": [20, 28], "width": [12, 8]})
    # By hand: inputs (1, 0) give logits (3, -0.75), and (-1, 2) give (0.5, 5.75).
    expected = [1 / (1 + math.exp(3.75)), 1 / (1 + math.exp(-5.25))]
    assert classifier.predict_proba(frame)[:, 1] == pytest.approx(expected, rel=1e-12)
    assert classifier.predict(frame).tolist() == ["flat", "tall"]


def test_the_file_is_readable_with_a_line_for_each_neuron(tmp_path):
    Classifier.load(VERSION_1).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text("utf-8") == VERSION_1.read_text("utf-8")


@pytest.mark.parametrize("settings", [{}, {"hidden": ()}, {"hidden": (1,), "activation": "tanh"}])
def test_a_loaded_model_gives_exactly_the_same_answers(tmp_path, settings):
    frame = pd.DataFrame(IRIS.X, columns=['a "b"', "c\nd", "花", 7])
    before = fitted(X=frame, **settings)
    before.save(tmp_path / "model.json")
    after = Classifier.load(str(tmp_path / "model.json"))
    assert np.array_equal(after.predict_proba(frame.iloc[:, ::-1]), before.predict_proba(frame))
    assert (after.hidden, after.activation) == (before.hidden, before.activation)


@pytest.mark.parametrize(
    "labels", [[-3, 10, 2**70], [True, False, False], [0.5, 1.5, 2.0], [1, "1", "é"]]
)
def test_labels_keep_their_types(tmp_path, labels):
    before = fitted(labels)
    before.save(tmp_path / "model.json")
    after = Classifier.load(tmp_path / "model.json")
    assert repr(after.predict(IRIS.X).tolist()) == repr(before.predict(IRIS.X).tolist())
    assert set(map(repr, after.classes_.tolist())) == set(map(repr, labels))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_a_windows_editor_loads(tmp_path, encoding):
    (tmp_path / "model.json").write_text(VERSION_1.read_text("utf-8"), encoding, newline="\r\n")
    assert Classifier.load(tmp_path / "model.json").feature_names_in_.tolist() == ["width", "höhe"]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(TypeError, match="activation by name"):
        fitted(activation=autograd.tanh).save(path)
    with pytest.raises(TypeError, match="classes must be str or int or float, got datetime.date"):
        fitted([datetime.date(2020, 1, day) for day in (1, 2, 3)]).save(path)
    with pytest.raises(ValueError, match="not fitted"):
        Classifier().save(path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fitted().save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_file_cut_off_anywhere_is_called_truncated(tmp_path):
    content = VERSION_1.read_bytes().rstrip()
    for length in range(len(content)):
        (tmp_path / "cut.json").write_bytes(content[:length])
        with pytest.raises(ValueError, match="cut.json is truncated"):
            Classifier.load(tmp_path / "cut.json")


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"\x80\x04K\x01.", "not JSON"),
        (b"[" * 10_000, "not JSON"),
        (b"[1, 2]", "not a saved classifier"),
        (b'{"format": "other", "version": 1}', "not a saved classifier"),
    ],
    ids=["pickle", "deep", "list", "other"],
)
def test_a_foreign_file_is_refused(tmp_path, content, cause):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        Classifier.load(tmp_path / "other.json")


DOCUMENT = json.loads(VERSION_1.read_bytes())


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"version": 2}, "version 2, newer .* upgrade"),
        ({"version": "1"}, "version must be a whole number"),
        ({"sizes": [2, 10**9, 2]}, r"layers.0.weight needs shape \(1000000000, 2\)"),
        ({"sizes": [2]}, "two or more widths"),
        ({"sizes": [2, 3]}, "unexpected .*layers.1.weight"),
        ({"activation": "swish"}, "unknown activation 'swish'"),
        ({"classes": ["flat"]}, "classes needs 2 different entries"),
        ({"classes": ["flat", "flat"]}, "classes needs 2 different entries"),
        ({"classes": "ab"}, "classes must be a list"),
        ({"classes": ["flat", None]}, "classes must be str"),
        ({"columns": ["width"]}, "columns needs 2 different entries"),
        ({"mean": [1.0]}, r"mean needs shape \(2,\)"),
        ({"mean": [1.0, "2"]}, r"mean\[1\] needs a real number"),
        ({"mean": [1.0, math.nan]}, "mean contains NaN"),
        ({"scale": [1.0, 0.0]}, "scale must be positive"),
        ({"weights": []}, "weights must map names to arrays"),
        ({"weights": DOCUMENT["weights"] | {"layers.1.bias": [0]}}, "layers.1.bias needs shape"),
    ],
)
def test_an_inconsistent_or_newer_file_names_the_cause(tmp_path, change, cause):
    (tmp_path / "bad.json").write_text(json.dumps(DOCUMENT | change))
    with pytest.raises(ValueError, match=f"bad.json .*{cause}"):
        Classifier.load(tmp_path / "bad.json")


@pytest.mark.parametrize("field", DOCUMENT)
def test_a_missing_field_is_named(tmp_path, field):
    (tmp_path / "bad.json").write_text(json.dumps({k: DOCUMENT[k] for k in DOCUMENT if k != field}))
    with pytest.raises(ValueError, match=f"['\"]{field}['\"]"):
        Classifier.load(tmp_path / "bad.json")


@pytest.mark.parametrize("layer", [0, 1, 2])
def test_a_model_that_would_load_differently_is_not_saved(tmp_path, layer):
    classifier = fitted()
    classifier.model_.layers[layer].neurons[1].activation = "tanh"
    with pytest.raises(ValueError, match="one activation"):
        classifier.save(tmp_path / "model.json")
    assert not os.listdir(tmp_path)


def test_a_number_that_json_lacks_is_named(tmp_path):
    classifier = fitted([0.0, 1.0, math.inf])
    with pytest.raises(TypeError, match="classes .* got inf"):
        classifier.save(tmp_path / "model.json")
    classifier = fitted()
    classifier.model_.layers[1].neurons[3].b.data = math.nan
    with pytest.raises(ValueError, match="layers.1.bias contains NaN"):
        classifier.save(tmp_path / "model.json")


def test_labels_from_undecodable_file_names_are_saved(tmp_path):
    labels = ["a", "b\\\udc80", "caf\udce9"]
    fitted(labels).save(tmp_path / "model.json")
    assert Classifier.load(tmp_path / "model.json").classes_.tolist() == labels
