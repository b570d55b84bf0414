"""Colours, sizes and the legend: what the SVG and Graphviz pictures have in common."""

from __future__ import annotations

import math
from typing import NamedTuple

from autograd.drawing.graph import Node
from autograd.drawing.notation import formula, number
from autograd.drawing.scene import Box, Link, Scene

FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
FONT_SIZE, SMALL_FONT_SIZE = 14, 12
PAD, HEAD, LINE = 9, 25, 18  # a box's side margin, its title bar and each row, in pixels
NUMBER = 78  # a column of numbers: wide enough for any, so a running sum fits too

# The hues follow Okabe and Ito's colour-blind safe set. Shapes and words repeat what they say.
INK, GREY, BLUE, RED, PURPLE = "#1b1f24", "#5f6872", "#0072b2", "#d55e00", "#8a2f6b"
TEXT = {"caption": GREY, "value": INK, "grad": PURPLE, "norm": PURPLE, "fault": "#b34700"}


class Look(NamedTuple):
    fill: str
    stroke: str
    radius: int
    line: float = 1.2
    dashed: bool = False


LOOKS = {
    "input": Look("#cfe9f9", BLUE, 12),
    "parameter": Look("#fce7ad", "#9a6b00", 0),
    "constant": Look("#ffffff", "#9aa2ab", 12),
    "operation": Look("#e4e8ec", GREY, 5),
    "result": Look("#bfe8d9", "#00785a", 5, 2.6),
}
_STATES = {
    "off": ("ReLU off", {"fill": "#ffffff", "dashed": True}),
    "fault": ("first NaN or ∞", {"stroke": RED, "line": 3.5}),
}


def look_of(role: str, state: str = "") -> Look:
    """Return how a box is filled and outlined."""
    return LOOKS[role]._replace(**_STATES[state][1]) if state else LOOKS[role]  # type: ignore


def text_width(text: str) -> float:
    """Estimate from above, as the font is the viewer's. Bold letters are allowed for."""
    ems = 0.0
    for c in text:
        if c in " .,:;'|ijlI[]()ftr-":
            ems += 0.28 if c in " .,'|ijlI" else 0.39
        else:
            ems += 1.05 if c in "mwMW@%" or c > "ÿ" and c != "−" else 0.78 if c.isupper() else 0.61
    return ems * FONT_SIZE


def baseline(box: Box, row: int) -> int:
    """Return how far a row of text is from the top of its box."""
    return HEAD + LINE * (row + 1) - 1 + (8 if 0 < box.rule <= row else 0)


def size(box: Box) -> tuple[int, int]:
    """Return the width and height that a box's text needs."""
    widths = [text_width(box.title) + (text_width(box.tag) + PAD if box.tag else 0)]
    for first, *rest in box.rows:
        numbers = (NUMBER * 1.5 if text.style == "norm" else NUMBER for text in rest)
        widths.append(text_width(first.words) + sum(numbers))
    height = baseline(box, len(box.rows) - 1) + 9 if box.rows else HEAD
    return math.ceil(max(widths)) + 2 * PAD, height


def strokes(links: list[Link]) -> list[tuple[str, float]]:
    """Return each link's colour and width. A weight's give its sign and its size."""
    sizes = [abs(link.weight.value) for link in links if link.weight]
    largest = max(filter(math.isfinite, sizes), default=0.0) or 1.0
    return [
        (GREY, 1.3)
        if (w := link.weight) is None
        else (RED if w.value < 0 else BLUE, round(0.6 + 4 * min(1, abs(w.value) / largest), 1))
        for link in links
    ]


def hover(node: Node) -> str:
    """Return a node's numbers in full."""
    grad = "not reached by backward" if node.grad is None else repr(node.grad)
    return f"{formula(node, 60)}\nvalue {node.value!r}" + ("" if node.plain else f"\ngrad {grad}")


def legend(scene: Scene) -> list[tuple[Look | str | None, str]]:
    """List what this picture uses: a box's look, a line's colour or nothing, and its meaning."""
    used = {word for box in scene.boxes for word in (box.role, box.state)}
    entries: list[tuple[Look | str | None, str]] = [(LOOKS[r], r) for r in LOOKS if r in used]
    entries += [(look_of("operation", s), _STATES[s][0]) for s in _STATES if s in used]
    if any(link.weight for link in scene.links):
        entries += [(BLUE, "weight > 0"), (RED, "weight < 0"), (None, "thicker is larger")]
    texts = (text for box in scene.boxes for row in box.rows for text in row)
    if any(text.style == "grad" and text.words == number(None) for text in texts):
        entries.append((None, f"grad {number(None)} means backward has not reached it"))
    return entries
