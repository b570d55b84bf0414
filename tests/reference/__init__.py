"""Loaders for the reference results: mpmath's derivatives and PyTorch's training runs."""

import json
import operator
from pathlib import Path

import numpy as np

import autograd
import nn


def _load(name):
    return json.loads((Path(__file__).parent / name).read_text("utf-8"))


# ops.json

CASES = _load("ops.json")["cases"]
OP_NAMES = sorted({case["op"] for case in CASES})

_OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "abs": abs,
}
_ON_LOGITS = ("softmax", "log_softmax", "cross_entropy")


def cases(op):
    """Return the cases of one op."""
    return [case for case in CASES if case["op"] == op]


def point(case):
    """Return the numbers that a case's function is differentiated at."""
    x = [float(v) for v in case["x"]]
    return x[:1] if case["op"] == "pow_const" else x


def function(case):
    """Return a case as a function of a list of scalars. The softmaxes return a list."""
    op = case["op"]
    if op == "pow_const":
        return lambda x: x[0] ** case["x"][1]
    if op == "cross_entropy":
        return lambda x: nn.cross_entropy(x, case["target"])
    if op in _ON_LOGITS:
        return getattr(nn, op)
    scalar = _OPERATORS.get(op) or getattr(autograd, op)
    return lambda x: scalar(*x)


def assert_matches(case, field, got):
    """Compare `got` with a case's "value", "grad" or "jac", at the tolerance in the header."""
    want = np.array(case[field], dtype=float)
    assert np.shape(got) == want.shape, f"{field} of {case}"
    floor = 1e-300 + (1e-15 if case["op"] in _ON_LOGITS else 0.0)
    np.testing.assert_allclose(got, want, 1e-12, floor, False, err_msg=f"{field} of {case}")


# training.json

TRAINING = _load("training.json")
RUNS = TRAINING["runs"]


def training_data():
    """Return the standardised rows and their class indices."""
    X = (np.array(TRAINING["X"]) - TRAINING["mean"]) / TRAINING["std"]
    return X, np.array(TRAINING["y"])


def as_state(layers):
    """Return "initial", "first_grads" or a run's "final" in the form of `state_dict()`."""
    return {
        f"layers.{i}.{part}": np.array(numbers)
        for i, layer in enumerate(layers)
        for part, numbers in layer.items()
    }


def initial_model():
    """Return a new network with the weights that every run starts from."""
    nin, *sizes = TRAINING["sizes"]
    model = nn.MLP(nin, sizes, activation=TRAINING["activation"], seed=0)
    model.load_state_dict(as_state(TRAINING["initial"]))
    return model


def optimizer_for(run, model):
    """Return the optimiser that a run uses."""
    return getattr(nn, run["optimizer"])(model.parameters(), **run["options"])


def run_name(run):
    """Return a test id for a run."""
    return "-".join([run["optimizer"], *run["options"]])


def assert_same_state(got, want, tolerance=1e-10):
    """Compare two state dicts."""
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], 0, tolerance, False, err_msg=name)
