"""Neural networks built from scalar `Value`s."""

from nn import datasets
from nn.classifier import Classifier
from nn.functional import (
    binary_cross_entropy,
    categorical_cross_entropy,
    cross_entropy,
    log_softmax,
    mse,
    one_hot,
    relu,
    softmax,
)
from nn.layers import MLP, Layer, Neuron
from nn.module import Module
from nn.optim import SGD, Adam, AdamW
from nn.training import History, fit

__all__ = [
    "Module", "Neuron", "Layer", "MLP",
    "relu", "softmax", "log_softmax", "one_hot",
    "cross_entropy", "categorical_cross_entropy", "binary_cross_entropy", "mse",
    "SGD", "Adam", "AdamW", "fit", "History", "Classifier", "datasets",
]  # fmt: skip
