"""ReLU, softmax and the losses, built from the engine's ops. Plain numbers in give floats out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from autograd import Value, exp, log, mean, ops, softplus, total
from autograd.place import Place
from autograd.reals import as_float
from autograd.sums import Number, is_sequence, listed, some
from autograd.tracing import is_recording, require

_SLACK = 1e-6  # float32 probabilities sum to 1 only about this well


class _Probabilities(list[Any]):
    """What `softmax` returns: a list that remembers its logits."""

    logits: list[Number]


def _results(ys: list[Any], kind: Any, name: str, inputs: Sequence[Number]) -> list[Any]:
    """Mark `ys` as the results of one step, for pictures."""
    group, given = object(), tuple(inputs)
    for k, y in enumerate(ys):
        if isinstance(y, Value):
            y.place = Place(kind, f"{name}{k}", group, k, kind, given)
    return ys


def _loss(y: Any, title: str, inputs: Sequence[Number]) -> Any:
    if isinstance(y, Value):
        y.place = Place("loss", "loss", object(), 0, title, tuple(inputs))
    return y


def _is_probability(x: Any) -> bool:
    return hasattr(x, "place") and x.place.kind == "softmax"


def _logits_behind(ps: Sequence[Any]) -> Sequence[Number] | None:
    """Return the logits that `ps` is the softmax of, if it is one."""
    if type(ps) is _Probabilities and not any(isinstance(p, Value) for p in ps):
        return ps.logits if ps == softmax(ps.logits) else None
    if not all(map(_is_probability, ps)):
        return None
    group, logits = ps[0].place.group, ps[0].place.inputs
    whole_and_in_order = [(group, k) for k in range(len(logits))]
    return logits if [(p.place.group, p.place.position) for p in ps] == whole_and_in_order else None


def _scalars(xs: Any, who: str) -> list[Any]:
    """Return a sequence as a list of `Value`s and floats."""
    if type(xs) is _Probabilities:
        return xs
    return [x if isinstance(x, Value) else as_float(x, who) for x in some(xs, who)]


def _shift(logits: Sequence[Any]) -> tuple[list[Any], list[Any], Any]:
    """Return s = z - max z, exp s, and Σ exp s. Softmax is the same for s as for z."""
    top = ops.peak(*logits)
    shifted = [z - top for z in logits]
    terms = [s.exp() if isinstance(s, Value) else exp(s) for s in shifted]
    whole = total(terms)
    if not is_recording() and getattr(whole, "data", whole) == 0.0:
        raise ValueError("every logit is -inf, so no class is possible")
    return shifted, terms, whole


def relu(x: Any) -> Any:
    """Return max(0, x), for one scalar or for each of a sequence.

    >>> relu([5.1, -0.3])
    [5.1, 0.0]
    """
    return [ops.relu(v) for v in listed(x, "relu")] if is_sequence(x) else ops.relu(x)


def softmax(logits: Iterable[Number]) -> list[Any]:
    """Return the probabilities exp zᵢ / Σ exp zⱼ.

    >>> softmax([1000.0, 1000.0])
    [0.5, 0.5]
    """
    zs = _scalars(logits, "softmax")
    _, terms, whole = _shift(zs)
    probabilities = _Probabilities(_results([term / whole for term in terms], "softmax", "ŷ", zs))
    probabilities.logits = zs
    return probabilities


def log_softmax(logits: Iterable[Number]) -> list[Any]:
    """Return zᵢ - log Σ exp zⱼ, which is finite where the probability underflows.

    >>> log_softmax([1000.0, 0.0])
    [0.0, -1000.0]
    """
    zs = _scalars(logits, "log_softmax")
    shifted, _, whole = _shift(zs)
    normaliser = log(whole)
    return _results([s - normaliser for s in shifted], "log_softmax", "log ŷ", zs)


def one_hot(index: Number, classes: int) -> list[Any]:
    """Return 1 at `index` and 0 elsewhere. Unlike `xs[index]`, this can be compiled.

    >>> one_hot(1, 3)
    [0.0, 1.0, 0.0]
    """
    hot = [ops.equal(index, float(k)) for k in range(classes)]
    message = f"a class label must be a whole number from 0 to {classes - 1}, got {{:.15g}}"
    require(total(hot) - 1.0, message, index)
    return hot


def _target(target: Any, classes: int) -> int | list[Any]:
    """Return a checked class index, or else a checked probability for each class."""
    if type(target) is int and 0 <= target < classes:
        return target
    if not is_sequence(target):
        if isinstance(target, Value) and is_recording():
            return one_hot(target, classes)
        index = target.data if isinstance(target, Value) else as_float(target, "The class label")
        return int(index) if index in range(classes) else one_hot(index, classes)
    weights = _scalars(target, "The target")
    if len(weights) != classes:
        raise ValueError(f"the target has {len(weights)} probabilities for {classes} classes")
    for weight in weights:
        require(weight, "target probabilities cannot be negative, got {:g}", weight)
    whole = total(weights)
    require(_SLACK - abs(whole - 1.0), "target probabilities must sum to 1, got {:.9g}", whole)
    return weights


def _require_probability(p: Any, what: str) -> None:
    require(ops.minimum(p, 1.0 + _SLACK - p), what + " must be from 0 to 1, got {:g}", p)


def _cross_entropy(logits: Sequence[Number], wanted: int | list[Any]) -> Any:
    shifted, _, whole = _shift(logits)
    normaliser = log(whole)
    if isinstance(wanted, int):
        return normaliser - shifted[wanted]
    # `times` lets a probability of 0 ignore a masked logit of -∞.
    return total(wanted) * normaliser - total(map(ops.times, wanted, shifted))


def cross_entropy(logits: Iterable[Number], target: Number | Iterable[Number]) -> Any:
    """Return -Σ y log softmax(z), where `target` is a class index or the probabilities y.

    >>> cross_entropy([900.0, 0.0], 1)
    900.0
    """
    if isinstance(logits, Value):
        raise TypeError(
            "cross_entropy needs a logit for each class, got a single Value: "
            "for one output use binary_cross_entropy or mse"
        )
    zs = _scalars(logits, "cross_entropy")
    if type(zs) is _Probabilities or all(map(_is_probability, zs)):
        raise ValueError(
            "cross_entropy takes logits, but these are probabilities from softmax: "
            "pass the logits, or use categorical_cross_entropy"
        )
    return _loss(_cross_entropy(zs, _target(target, len(zs))), "cross-entropy", zs)


def categorical_cross_entropy(
    probabilities: Iterable[Number], target: Number | Iterable[Number]
) -> Any:
    """Return -Σ y log ŷ, where `target` is a class index or the probabilities y.

    >>> round(categorical_cross_entropy([0.25, 0.75], 0), 3)
    1.386
    """
    ps: list[Any] = _scalars(probabilities, "categorical_cross_entropy")
    wanted = _target(target, len(ps))
    logits = _logits_behind(ps)
    if logits is None:
        for p in ps:
            _require_probability(p, "a probability")
    elif is_recording() or min(ps) < 1e-150:
        # A probability that underflows has lost its logarithm, but the logits still have it.
        return _loss(_cross_entropy(logits, wanted), "cross-entropy", logits)
    if isinstance(wanted, int):
        return _loss(-log(ps[wanted]), "cross-entropy", ps)
    # Where y and ŷ are both 0 the term is 0, so log(1) stands in for log(0).
    logs = [log(p + ops.equal(p + t, 0.0)) for t, p in zip(wanted, ps)]
    return _loss(-total(map(ops.times, wanted, logs)), "cross-entropy", ps)


def _pairs(predicted: Any, target: Any, who: str) -> list[tuple[Any, Any]]:
    """Pair up two scalars, or two sequences of one length."""
    left, right = (_scalars(x if is_sequence(x) else [x], who) for x in (predicted, target))
    if len(left) != len(right):
        raise ValueError(f"{who} got {len(left)} predictions and {len(right)} targets")
    return list(zip(left, right))


def _average(terms: list[Any], title: str, pairs: list[tuple[Any, Any]]) -> Any:
    given = [side for pair in pairs for side in pair]
    return _loss(terms[0] if len(terms) == 1 else mean(terms), title, given)


def binary_cross_entropy(
    logit: Number | Iterable[Number], target: Number | Iterable[Number]
) -> Any:
    """Return -y log σ(z) - (1 - y) log(1 - σ(z)) for a target y from 0 to 1; the mean of several.

    >>> binary_cross_entropy(-1000.0, 1)
    1000.0
    """
    pairs = _pairs(logit, target, "binary_cross_entropy")
    for z, y in pairs:
        if isinstance(z, Value) and z.op is ops.sigmoid:
            raise ValueError("binary_cross_entropy takes the logit z, but this is z.sigmoid()")
        _require_probability(y, "a binary target")
    terms = [ops.times(y, softplus(-z)) + ops.times(1.0 - y, softplus(z)) for z, y in pairs]
    return _average(terms, "binary cross-entropy", pairs)


def mse(predicted: Number | Iterable[Number], target: Number | Iterable[Number]) -> Any:
    """Return the mean of (predicted - target)², for two scalars or two sequences.

    >>> mse([1.0, 2.0], [1.0, 4.0])
    2.0
    """
    pairs = _pairs(predicted, target, "mse")
    return _average([(p - y) ** 2 for p, y in pairs], "squared error", pairs)
