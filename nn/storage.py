"""The saved form of a classifier: JSON that a person can read, and that runs no code."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autograd.files import write_whole
from autograd.reals import Array, Floats
from nn.checks import table, whole
from nn.layers import MLP
from nn.tables import label_array

FORMAT, VERSION = "scalar-autograd classifier", 1


class Saved(NamedTuple):
    """All that a prediction needs."""

    model: MLP
    mean: Floats
    scale: Floats
    classes: Array
    columns: list[str] | None


def save(path: str | os.PathLike[str], saved: Saved) -> None:
    """Write `saved` to `path`. If that fails, a file already there stays whole."""
    layers = saved.model.layers
    activation = layers[0].neurons[0].activation
    if callable(activation):
        raise TypeError("a saved model holds no code: give the activation by name, or use pickle")
    for layer in layers:
        if any(
            n.activation != (None if layer is layers[-1] else activation) for n in layer.neurons
        ):
            raise ValueError("a saved model has one activation and a linear last layer: use pickle")
    classes = [c.item() if isinstance(c, np.number | np.bool_) else c for c in saved.classes]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "sizes": [len(saved.mean), *(len(layer.neurons) for layer in layers)],
        "activation": activation,
        "columns": saved.columns,
        "classes": _distinct(classes, "classes", len(classes), (str, int, float)),
        "mean": saved.mean.tolist(),
        "scale": saved.scale.tolist(),
        "weights": {name: table(a, name).tolist() for name, a in saved.model.state_dict().items()},
    }
    # Half of a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    write_whole(path, f"{_text(document)}\n".encode(errors="backslashreplace"))


def _text(item: Any, indent: str = "\n") -> str:
    """Return JSON with each row of numbers on a line of its own."""
    inner = indent + "  "
    if isinstance(item, dict):
        fields = (f'{inner}"{key}": {_text(value, inner)}' for key, value in item.items())
        return "{" + ",".join(fields) + indent + "}"
    if isinstance(item, list) and isinstance(item[0], list):
        return "[" + ",".join(inner + _text(row) for row in item) + indent + "]"
    return json.dumps(item, ensure_ascii=False, allow_nan=False)


def load(path: str | os.PathLike[str]) -> Saved:
    """Read what `save` wrote, or raise a `ValueError` that says what is wrong with the file."""
    content = Path(path).read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is truncated, or is not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} is not a saved classifier: it lacks "format": "{FORMAT}"')
    try:
        if (version := whole(document["version"], "version")) <= VERSION:
            return _parse(document)
    except KeyError as error:
        raise ValueError(f"{path} is incomplete: {error} is missing") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is inconsistent: {error}") from None
    raise ValueError(
        f"{path} has format version {version}, newer than this release's {VERSION}: "
        "upgrade scalar-autograd"
    )


def _parse(document: dict[str, Any]) -> Saved:
    sizes, weights, columns = document["sizes"], document["weights"], document["columns"]
    if not isinstance(sizes, list) or len(sizes) < 2 or not isinstance(weights, dict):
        raise ValueError("sizes must list two or more widths, and weights must map names to arrays")
    nin, *widths = (whole(size, "each of sizes") for size in sizes)
    whole(widths[-1], "the last of sizes", 2)
    # Before the network is built, so that a wrong size cannot use up the memory.
    for i, shape in enumerate(zip(widths, sizes)):
        _numbers(weights, f"layers.{i}.weight", shape)
    model = MLP(nin, widths, activation=document["activation"], seed=0)
    model.load_state_dict(weights)
    mean, scale = (_numbers(document, key, (nin,)) for key in ("mean", "scale"))
    if scale.min() <= 0:
        raise ValueError(f"scale must be positive, got {scale.min()}")
    classes = _distinct(document["classes"], "classes", widths[-1], (str, int, float))
    if columns is not None:
        _distinct(columns, "columns", nin, (str,))
    return Saved(model, mean, scale, label_array(classes), columns)


def _numbers(fields: dict[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    array = table(fields[key], key)
    if array.shape != shape:
        raise ValueError(f"{key} needs shape {shape} to match sizes, got {array.shape}")
    return array.astype(float)


def _distinct(names: Any, key: str, count: int, kinds: tuple[type, ...]) -> list[Any]:
    if not isinstance(names, list):
        raise TypeError(f"{key} must be a list, got {names!r:.60}")
    for name in names:
        if not isinstance(name, kinds) or name != name or name in (np.inf, -np.inf):
            allowed = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"saved {key} must be {allowed}, got {name!r:.60}")
    if not len(names) == len(set(names)) == count:
        raise ValueError(
            f"{key} needs {count} different entries to match sizes, got {names!r:.200}"
        )
    return names
