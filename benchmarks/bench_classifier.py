"""`Classifier` beside scikit-learn: speed against `MLPClassifier`, and accuracy.

Both networks standardise, have the same layers, and take the same number of Adam steps on batches
of the same size, from one start. Their random numbers differ, so the check is on accuracy.
"""

import subprocess
import sys
import warnings

import numpy as np

import nn
from benchmarks.harness import check_equal, duration, peer, race

FIRST_CALLS = """
import time
from nn.datasets import load_iris
iris = load_iris()
start = time.perf_counter()
from benchmarks.bench_classifier import {make} as make
model = make((5, 5), 100, 24, 150).fit(iris.X, iris.y)
fitted = time.perf_counter()
model.predict(iris.X)
print(fitted - start, time.perf_counter() - fitted)
"""


def ours(hidden, epochs, batch, rows):
    options = {"epochs": epochs, "batch_size": batch, "weight_decay": 1 / rows}
    return nn.Classifier(hidden, lr=0.01, restarts=1, seed=0, **options)


def theirs(hidden, epochs, batch, rows):
    from sklearn.neural_network import MLPClassifier

    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")
    options = {"max_iter": epochs, "n_iter_no_change": epochs, "batch_size": batch}
    # MLPClassifier divides alpha by the size of the batch.
    network = MLPClassifier(hidden, learning_rate_init=0.01, alpha=batch / rows, **options)
    return standardised(network.set_params(random_state=0))


def standardised(model):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def speed(X, y, hidden, epochs, batch):
    settings = hidden, epochs, batch, len(X)
    makers = {"ours": ours, "MLPClassifier": theirs}
    fitted = {name: make(*settings).fit(X, y) for name, make in makers.items()}
    check_equal({name: model.score(X, y) for name, model in fitted.items()}, tolerance=0.02)
    title = f"{len(X):,} rows of {X.shape[1]}, hidden {hidden}"
    fits = {name: lambda make=make: make(*settings).fit(X, y) for name, make in makers.items()}
    race(f"fit, {title}, {epochs} epochs, batch {batch}", fits, rounds=3)
    race(f"predict, {title}", {name: lambda m=m: m.predict(X) for name, m in fitted.items()})


def speeds():
    from sklearn.datasets import make_classification

    iris = nn.datasets.load_iris()
    speed(iris.X, iris.y, (5, 5), 100, 24)
    X, y = make_classification(100_000, 20, n_informative=4, n_classes=3, random_state=0)
    speed(X, y, (5, 5), 10, 200)
    speed(X, y, (64, 32), 3, 200)
    # Those times reuse machine code. In a new process, the first calls import and compile.
    for name, make in (("ours", "ours"), ("MLPClassifier", "theirs")):
        script = FIRST_CALLS.format(make=make)
        fit, predict = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
        print(f"first calls on Iris, {name}: fit {duration(fit)}, predict {duration(predict)}")


def accuracies():
    from sklearn import datasets
    from sklearn.linear_model import LogisticRegression

    for name, hidden, splits in (
        ("iris", (5, 5), 100),
        ("wine", (5, 5), 100),
        ("breast_cancer", (5, 5), 100),
        ("digits", (64,), 10),
    ):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        scores = []
        for seed in range(splits):
            X_train, X_test, y_train, y_test = nn.datasets.split(X, y, seed=seed)
            pair = nn.Classifier(hidden, seed=seed), standardised(LogisticRegression(max_iter=1000))
            scores.append([model.fit(X_train, y_train).score(X_test, y_test) for model in pair])
        mean, lowest = np.mean(scores, axis=0), np.min(scores, axis=0)
        print(
            f"accuracy on {name}, hidden {hidden}, {splits} splits: ours {mean[0]:.2%} "
            f"(lowest {lowest[0]:.1%}) | logistic regression {mean[1]:.2%} (lowest {lowest[1]:.1%})"
        )


def same_outputs_in_pytorch():
    if not (torch := peer("torch")):
        return
    iris = nn.datasets.load_iris()
    classifier = nn.Classifier(seed=0).fit(iris.X, iris.y)
    net = torch.nn.Module()
    net.layers = torch.nn.ModuleList(torch.nn.Linear(n, m) for n, m in ((4, 5), (5, 5), (5, 3)))
    state = classifier.model_.state_dict()
    net.double().load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})
    x = torch.from_numpy((iris.X - classifier.mean_) / classifier.scale_)
    for layer in net.layers[:-1]:
        x = layer(x).relu()
    theirs, ours = net.layers[-1](x).softmax(1).detach().numpy(), classifier.predict_proba(iris.X)
    check_equal({"ours": ours, "PyTorch": theirs}, tolerance=1e-12)
    print(f"state_dict in PyTorch: probabilities differ by at most {abs(ours - theirs).max():.1e}")


def main():
    parts = sys.argv[1:] or ["speed", "accuracy", "pytorch"]
    if peer("sklearn"):
        if "speed" in parts:
            speeds()
        if "accuracy" in parts:
            accuracies()
    if "pytorch" in parts:
        same_outputs_in_pytorch()


if __name__ == "__main__":
    main()
