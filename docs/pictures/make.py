"""Regenerates the SVG files in this folder, or writes them into the folder that is given."""

import sys
from pathlib import Path

import numpy as np

import nn
from autograd import Value, draw, mean


def formula():
    a, b, c = Value(3.0, label="a"), Value(2.0, label="b"), Value(4.0, label="c")
    return ((a * a - b * c) / b).tanh()


def neuron():
    return nn.Neuron(2, activation="tanh", seed=1)([0.5, -1.0])


def softmax():
    logits = [Value(z, label=f"z{k}") for k, z in enumerate([2.0, 1.0, -1.0])]
    return nn.categorical_cross_entropy(nn.softmax(logits), 0)


def iris(*rows):
    """The loss on some flowers of a 4-5-5-3 network that has trained for one epoch."""
    data = nn.datasets.load_iris()
    X = (data.X - np.mean(data.X, axis=0)) / np.std(data.X, axis=0)
    model = nn.MLP(4, [5, 5, 3], seed=7)
    optimizer = nn.SGD(model.parameters(), lr=0.02)
    nn.fit(model, X, data.y, optimizer=optimizer, epochs=1, batch_size=8, seed=0, compile=False)
    model.zero_grad()
    losses = [nn.cross_entropy(model(X[k]), data.y[k]) for k in rows]
    return losses[0] if len(losses) == 1 else mean(losses)


PICTURES = {
    "formula": (formula(), None),
    "neuron": (neuron(), "scalar"),
    "softmax": (softmax(), "neuron"),
    "softmax-scalar": (softmax(), "scalar"),
    "iris": (iris(118), None),
    "iris-layers": (iris(118), "layer"),
    "iris-batch": (iris(*range(0, 144, 9)), None),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for name, (root, detail) in PICTURES.items():
        root.backward()
        draw(root, detail=detail).save(folder / f"{name}.svg")
