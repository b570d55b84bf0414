import numpy as np
import pytest
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from nn import Classifier
from nn.datasets import split

X, Y = datasets.load_iris(return_X_y=True, as_frame=True)


def test_a_clone_has_the_settings_and_not_the_fit():
    fitted = Classifier([4], lr=0.02, restarts=1, seed=0).fit(X, Y)
    check_is_fitted(fitted)
    assert is_classifier(fitted) and fitted.n_features_in_ == 4
    assert list(fitted.feature_names_in_) == list(X.columns)
    twin = clone(fitted)
    assert twin.get_params() == fitted.get_params() and twin.lr == 0.02
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    assert not hasattr(twin, "feature_names_in_")


def test_an_unknown_setting_lists_the_known_ones():
    with pytest.raises(ValueError, match="no setting 'rate': use hidden, activation, lr"):
        Classifier().set_params(rate=1)


def test_cross_validation_stratifies_a_sorted_table():
    # Three unstratified folds would each test on a class that training never saw.
    assert cross_val_score(Classifier(seed=0), X, Y, cv=3, error_score="raise").min() > 0.9


def test_a_grid_search_tunes_a_pipeline_by_its_probabilities():
    pipeline = Pipeline([("pca", PCA(2)), ("net", Classifier(restarts=1, seed=0))])
    grid = {"net__epochs": [5, 200]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3, error_score="raise")
    labels = np.array(["c", "a", "b"])[Y]
    assert search.fit(X, labels).best_params_ == {"net__epochs": 200}
    assert np.mean(search.predict(X) == labels) > 0.9


@pytest.mark.parametrize(
    "name, hidden, splits", [("wine", (5, 5), 20), ("breast_cancer", (5, 5), 20), ("digits", 64, 2)]
)
def test_accuracy_is_within_a_point_of_logistic_regression(name, hidden, splits):
    table = getattr(datasets, f"load_{name}")(return_X_y=True)
    scores = []
    for seed in range(splits):
        X_train, X_test, y_train, y_test = split(*table, seed=seed)
        logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        models = Classifier(hidden, seed=seed), logistic
        scores.append([model.fit(X_train, y_train).score(X_test, y_test) for model in models])
    ours, theirs = np.mean(scores, axis=0)
    assert ours > theirs - 0.01
