"""Neurons, layers and the multi-layer perceptron, each written for one sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from autograd import Value
from autograd.engine import split
from autograd.place import Place
from autograd.sums import Number, listed, neuron_dot
from nn.checks import Seed, generator, whole
from nn.module import Module

Activation: TypeAlias = str | Callable[[Value], Value] | None

ACTIVATIONS = {
    name: getattr(Value, name)
    for name in ("relu", "leaky_relu", "gelu", "tanh", "sigmoid", "softplus")
}


def _fire(neurons: list[Neuron], x: Iterable[Number], who: str) -> list[Value]:
    """Return the output of each neuron."""
    inputs, numbers = split(x := listed(x, who), who)
    if len(x) != len(neurons[0].w):
        raise ValueError(f"{who} expects {len(neurons[0].w)} inputs, got {len(x)}")
    outputs = []
    for neuron in neurons:
        if type(neuron) is not Neuron and who != "Neuron":  # it may have a __call__ of its own
            outputs.append(neuron(x))
            continue
        a = z = neuron_dot(neuron.w, inputs, numbers, neuron.b)
        z.place = neuron._sum
        activation: Any = neuron.activation
        if activation is not None:
            a = (ACTIVATIONS[activation] if type(activation) is str else activation)(z)
            if a is not z and isinstance(a, Value):
                a.place = neuron._output
        outputs.append(a)
    return outputs


class Neuron(Module):
    """activation(w · x + b), starting from He-normal weights and a zero bias.

    >>> neuron = Neuron(2, activation="tanh", seed=0)
    >>> neuron([0.0, 0.0]).data
    0.0
    """

    def __init__(
        self, nin: int, *, activation: Activation = "relu", seed: Seed = None, nonlin: bool = True
    ) -> None:
        activation = activation if nonlin else None  # micrograd's way to ask for a linear neuron
        if not (activation is None or callable(activation) or str(activation) in ACTIVATIONS):
            raise ValueError(
                f"unknown activation {activation!r}: "
                f"use {', '.join(ACTIVATIONS)}, a function or None"
            )
        gauss, spread = generator(seed).gauss, math.sqrt(2 / whole(nin, "nin"))
        self.w = [Value(gauss(0.0, spread)) for _ in range(nin)]
        self.b = Value(0.0)
        self.activation = str(activation) if isinstance(activation, str) else activation
        self._settle(object(), "", 0, "")

    def _settle(self, group: object, layer: str, position: int, prefix: str) -> None:
        """Name this neuron's parameters and nodes after its place."""
        self._sum = Place("sum", f"{prefix}z", group, position, layer)
        self._output = Place("activation", f"{prefix}a", group, position, layer)
        self.b.label = f"{prefix}b"
        for j, w in enumerate(self.w):
            w.label = f"{prefix}w{j}"

    def __call__(self, x: Iterable[Number]) -> Value:
        return _fire([self], x, "Neuron")[0]

    def _state(self) -> Iterable[tuple[str, Any]]:
        return [({"w": "weight", "b": "bias"}.get(k, k), v) for k, v in vars(self).items()]

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, activation={self.activation!r})"


class Layer(Module):
    """`nout` neurons that share their inputs. It always returns a list.

    >>> len(Layer(4, 5, seed=0)([1, 2, 3, 4]))
    5
    """

    def __init__(
        self,
        nin: int,
        nout: int,
        *,
        activation: Activation = "relu",
        seed: Seed = None,
        nonlin: bool = True,
    ) -> None:
        source = generator(seed)
        self.neurons = [
            Neuron(nin, activation=activation, seed=source, nonlin=nonlin)
            for _ in range(whole(nout, "nout"))
        ]
        self._settle("")

    def _settle(self, name: str) -> None:
        group = object()
        for k, neuron in enumerate(self.neurons):
            neuron._settle(group, name, k, f"{name}.n{k}.".lstrip("."))

    def __call__(self, x: Iterable[Number]) -> list[Value]:
        return _fire(self.neurons, x, "Layer")

    def _state(self) -> Iterable[tuple[str, Any]]:
        yield "weight", [neuron.w for neuron in self.neurons]
        yield "bias", [neuron.b for neuron in self.neurons]
        yield "activation", [neuron.activation for neuron in self.neurons]
        yield from ((key, member) for key, member in vars(self).items() if key != "neurons")

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, activation={first.activation!r})"


class MLP(Module):
    """Layers of the given sizes, the last of them linear. One output comes as a bare `Value`.

    >>> len(MLP(4, [5, 5, 3], seed=0).parameters())
    73
    """

    def __init__(
        self, nin: int, sizes: Sequence[int], *, activation: Activation = "relu", seed: Seed = None
    ) -> None:
        if not isinstance(sizes, Iterable):
            raise TypeError(f"sizes must be a list of layer widths, got {sizes!r}")
        widths = [nin, *(whole(size, "a layer's size") for size in sizes)]
        if len(widths) == 1:
            raise ValueError("sizes is empty: an MLP needs at least one layer")
        source = generator(seed)
        self.layers = [
            Layer(n, m, activation=activation, seed=source) for n, m in zip(widths, widths[1:])
        ]
        for neuron in self.layers[-1].neurons:
            neuron.activation = None
        for i, layer in enumerate(self.layers):
            layer._settle(f"L{i}")

    def __call__(self, x: Iterable[Number]) -> Any:
        out: Any = x
        for layer in self.layers:
            out = layer(out)
        return out[0] if len(out) == 1 else out

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(repr, self.layers))}]"
