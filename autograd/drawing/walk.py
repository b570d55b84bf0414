"""The step-by-step page. Every number is worked out here; its script only shows them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from autograd import ops
from autograd.drawing.graph import Node
from autograd.drawing.notation import expression, factor, formula, name, number, partial
from autograd.drawing.scene import Scene
from autograd.drawing.steps import hidden

_MOST_LINES = 60  # in one step

Frame = dict[str, Any]


def page(scene: Scene, svg: str) -> str:
    """Return the HTML for a scene whose graph has been differentiated."""
    folder = files(__package__)
    # "<" is escaped so that no label can close the script element.
    data = json.dumps(frames(scene), ensure_ascii=False).replace("<", "\\u003c")
    return Template((folder / "walk.html").read_text("utf-8")).substitute(
        title=escape(name(scene.boxes[-1].step.results[-1])),
        script=(folder / "walk.js").read_text("utf-8"),
        svg=svg,
        frames=data,
    )


def frames(scene: Scene) -> list[Frame]:
    """List the steps: what each one highlights, says, and writes into the picture."""
    root = scene.boxes[-1].step.results[-1]
    inside = hidden([box.step for box in scene.boxes])
    work = {
        k: [node for node in box.step.members if node.op and node not in inside]
        for k, box in enumerate(scene.boxes)
        if box.step.results[0].op
    }
    start = "Only the leaves have values. Each step computes one box from those before it."
    steps = [_frame("forward", None, "Start", start)]
    for k, nodes in work.items():
        table = [_forward(node, inside) for node in nodes[:_MOST_LINES]]
        steps.append(_frame("forward", k, scene.boxes[k].title, "", table, len(nodes)))
    seed = f"{partial(root, root)} = 1"
    why = "Backward goes in reverse order, so a gradient is complete before it is passed on."
    steps.append(_frame("backward", None, seed, why) | {"grads": {root.index: "1"}})
    return steps + _backward(scene, root, work, inside)


def _forward(node: Node, inside: set[Node]) -> list[str]:
    if node.place and any(x in inside for x in node.operands):
        how = "activation" if node.kind == "activation" else node.place.title
        return [f"{name(node)} = {how}", "", f"= {number(node.value)}"]
    numbers = expression(node, 120, lambda operand: factor(operand.value))
    numbers = re.sub(r"\(\(([^()]*)\)\)$", r"(\1)", numbers)  # exp((−1)) needs only one pair
    return [formula(node, 40), f"= {numbers}", f"= {number(node.value)}"]


def _backward(
    scene: Scene, root: Node, work: dict[int, list[Node]], inside: set[Node]
) -> list[Frame]:
    flows = {
        k: [(node, *pair) for node in reversed(nodes) for pair in node.local_derivatives(inside)]
        for k, nodes in reversed(work.items())
    }
    paths = Counter(operand for flow in flows.values() for _, operand, _ in flow)
    shown = {text.node for box in scene.boxes for row in box.rows for text in row}
    arrived: Counter[Node] = Counter()
    sums: dict[Node, float] = {}
    steps = []
    for k, flow in flows.items():
        table: list[list[str]] = []
        grads = {}
        # Parameters go last, so that the sums where paths meet are in view.
        for node, operand, local in sorted(flow, key=lambda line: line[1].role == "parameter"):
            part = ops.times.value(node.grad, local)
            earlier = sums.get(operand)
            arrived[operand] += 1
            # The finished sum is backward's own, which may have added the terms in another order.
            done = arrived[operand] == paths[operand]
            sums[operand] = operand.grad if done else (earlier or 0.0) + part
            if operand in shown:
                grads[operand.index] = number(sums[operand])
            if len(table) == _MOST_LINES:
                continue
            total = number(sums[operand])
            if earlier is not None:
                total = f"{number(earlier)} + {factor(part)} = {total}"
            if paths[operand] > 1:
                total += f"\npath {arrived[operand]} of {paths[operand]}"
            table.append(
                [
                    f"{number(node.grad)}\n{partial(root, node)}",
                    f"× {factor(local)}\n{partial(node, operand)}",
                    f"= {number(part)}",
                    partial(root, operand),
                    total,
                ]
            )
        box = scene.boxes[k]
        note = "This ReLU is off, so it passes back 0." if box.state == "off" else ""
        steps.append(_frame("backward", k, box.title, note, table, len(flow)) | {"grads": grads})
    return steps


def _frame(
    phase: str, box: int | None, title: str, note: str, rows: Sequence[object] = (), lines: int = 0
) -> Frame:
    if lines > _MOST_LINES:
        note = f"{note} The table leaves out {lines - _MOST_LINES:,} more lines.".strip()
    return {"phase": phase, "box": box, "title": title, "note": note, "rows": rows}
