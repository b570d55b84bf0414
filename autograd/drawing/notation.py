"""How numbers, names and formulas are written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from autograd import ops
from autograd.drawing.graph import Node

_INFIX = {
    ops.add: "+", ops.total: "+", ops.sub: "−", ops.mul: "×", ops.times: "×", ops.div: "÷",
    ops.power: "^", ops.pow_const: "^",
}  # fmt: skip
_FORMS = {
    ops.neg: "−{}", ops.absolute: "|{}|", ops.step: "[{} > 0]", ops.equal: "[{} = {}]",
    ops.compare: "sign({} − {})", ops.where: "{1} if {0} > 0 else {2}",
}  # fmt: skip
_WORDS = {
    ops.total: "Σ", ops.dot: "w · x + b", ops.maximum: "max", ops.minimum: "min", ops.peak: "max",
    ops.sigmoid_slope: "sigmoid′", ops.neg: "−", ops.absolute: "abs",
}  # fmt: skip
_ANY_ORDER = {
    ops.add, ops.mul, ops.times, ops.equal, ops.maximum, ops.minimum,
    ops.total, ops.mean, ops.logsumexp, ops.peak, ops.dot,
}  # fmt: skip
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
LONGEST_NAME = 80


def number(x: float | None) -> str:
    """Write about four figures, or a dash for a gradient that backward has not reached.

    >>> [number(x) for x in (-0.123456, 97899.2, 2.5e-7, math.inf, None)]
    ['−0.1235', '97899', '2.5e−7', '∞', '—']
    """
    if x is None:
        return "—"
    if not math.isfinite(x):
        return "NaN" if x != x else "∞" if x > 0 else "−∞"
    if x == 0 or 1e-3 <= abs(x) < 1e6:
        text = f"{x + 0.0:.4g}" if abs(x) < 1e3 else f"{x:.0f}"
    else:
        figures, exponent = f"{x:.2e}".split("e")
        text = f"{float(figures):g}e{int(exponent)}"
    return text.replace("-", "−")


def factor(x: float | None) -> str:
    """Write a number that follows an operator."""
    text = number(x)
    return f"({text})" if text.startswith("−") else text


def literal(text: str) -> str:
    """Spell out the characters that XML cannot hold or that would break a line."""
    text = text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
    return _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def name(node: Node) -> str:
    """Return what a formula calls `node`."""
    return literal(node.name) or factor(node.value)


def partial(top: Node, bottom: Node) -> str:
    """Return "∂top/∂bottom"."""
    return f"∂{name(top)}/∂{name(bottom)}"


def symbol(node: Node) -> str:
    """Return the sign or the word for the op that made `node`."""
    assert node.op
    return _WORDS.get(node.op) or _INFIX.get(node.op) or literal(node.op.name)


def expression(node: Node, room: int, write: Callable[[Node], str] = name) -> str:
    """Return "a − b", or only "Σ" if many operands need more than `room` characters."""
    names = [write(operand) for operand in node.operands[:room]]
    if node.op is ops.dot:
        products = (f"{write(w)} × {write(x)}" for w, x in node.terms()[:room])
        text = " + ".join([*products, write(node.operands[-1])])
    elif node.op in _INFIX:
        text = f" {_INFIX[node.op]} ".join(names)
    elif node.op in _FORMS:
        text = _FORMS[node.op].format(*names)
    else:
        text = f"{symbol(node)}({', '.join(names)})"
    return symbol(node) if len(text) > room and len(names) > 2 else text


def formula(node: Node, room: int = 26) -> str:
    """Return "c = a − b", or a leaf's name."""
    return f"{name(node)} = {expression(node, room)}" if node.op else name(node)


def ordinal(node: Node, k: int) -> str:
    """Return "1st", "2nd", ... for operand `k`, or "" if the order does not matter."""
    if node.op in _ANY_ORDER or not 1 < len(node.operands) <= 4:
        return ""
    return ("1st", "2nd", "3rd", "4th")[k]


def several(count: int, noun: str) -> str:
    """Return "1 input" or "4 inputs"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
