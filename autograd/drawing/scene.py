"""What a picture holds: a box of text for each step, and the links between boxes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from autograd import ops
from autograd.drawing import steps as folding
from autograd.drawing.graph import Graph, Node
from autograd.drawing.notation import formula, literal, name, number, ordinal, several, symbol
from autograd.drawing.steps import Step

MOST_BOXES = 10_000
MOST_LINKS = 30_000
_MOST_ROWS = 10


class Text(NamedTuple):
    words: str
    style: str = "caption"  # or "value", "grad", "norm" or "fault"
    node: Node | None = None  # whose number this is


Row = tuple[Text, ...]


@dataclass(eq=False)
class Box:
    step: Step
    title: str
    rows: list[Row] = field(default_factory=list)
    tag: str = ""  # beside the title
    role: str = "operation"
    state: str = ""  # or "off" or "fault"
    rule: int = 0  # the row that has a line above it


@dataclass(eq=False)
class Link:
    source: Box
    target: Box
    weight: Node | None = None
    tag: str = ""  # which operand this is


class Scene(NamedTuple):
    boxes: list[Box]  # in order of computation
    links: list[Link]


def require_room(count: int, limit: int, what: str) -> None:
    """Refuse a picture that nobody could read, before the work of laying it out."""
    if count > limit:
        raise ValueError(
            f"this picture needs at least {count:,} {what}, and the limit is {limit:,}. To draw "
            "less, use fewer samples or steps, draw an earlier node, or cut the graph with detach()"
            + ("" if what == "values" else '; or pass detail="layer"')
        )


def compose(graph: Graph, detail: str) -> Scene:
    """Choose the boxes and links that show `graph` at this level of detail."""
    if detail == "scalar":
        steps = [Step([node]) for node in graph.nodes]
    else:
        steps = folding.neuron_steps(graph)
    if detail == "layer":
        steps = folding.layer_steps(steps)
    require_room(len(steps), MOST_BOXES, "boxes")
    boxes = [_box(step, detail) for step in steps]
    home = {node: box for box in boxes for node in box.step.members}
    links: list[Link] = []
    for box in boxes:
        links += _links(box, home, detail)
        require_room(len(links), MOST_LINKS, "edges")
    return Scene(boxes, links)


def _links(box: Box, home: dict[Node, Box], detail: str) -> list[Link]:
    first, members = box.step.results[0], box.step.members
    if detail == "scalar" or (detail == "neuron" and not first.place):
        return [Link(home[x], box, tag=ordinal(first, k)) for k, x in enumerate(first.operands)]
    sums = [node for node in members if node.kind == "sum" and detail == "neuron"]
    weighted = [Link(home[x], box, w) for z in sums for w, x in z.terms()]
    done = {box, *(link.source for link in weighted)}
    given = {x.index: home[x] for node in members for x in node.operands if x in home}
    sources = dict.fromkeys(given[index] for index in sorted(given))
    return weighted + [Link(source, box) for source in sources if source not in done]


def _box(step: Step, detail: str) -> Box:
    first = step.results[0]
    if detail == "scalar" or (len(step.results) == 1 and not first.place):
        box = Box(step, formula(first), _column(first), "off" if first.off else "")
        if first.role == "constant":
            box = Box(step, number(first.value))
        elif first.op and first.op.partials is ops.flat:
            box.rows.append((Text("passes no gradient"),))
    elif first.kind in ("sum", "activation"):
        box = _neuron(step) if detail == "neuron" else _layer(step)
    elif first.place:
        box = _function(step)
    else:
        inside = set(step.results)
        handed_on = [node for node in step.results if not inside.issuperset(node.users)]
        box = Box(step, several(len(inside), first.role), _table(handed_on))
    box.role = step.results[-1].role
    faults = dict.fromkeys(fault for node in _with_weights(step) for fault in _faults(node))
    box.rows += [(Text(fault, "fault"),) for fault in faults]
    box.state = "fault" if faults else "off" if all(node.off for node in step.results) else ""
    return box


def _neuron(step: Step) -> Box:
    out = step.results[0]
    title = name(out) if out.labelled else re.sub(r"\.?[az](?=\[|$)", "", name(out))
    shown = [("a", out)] if out.kind == "activation" else []
    for z in step.members:
        if z.kind == "sum":
            shown[:0] = [("b", z.operands[-1]), ("z", z)]
    rows = _table([node for _, node in shown], [caption for caption, _ in shown])
    title = title if title[:1] not in "[" else f"neuron{title}"
    return Box(step, title, rows, _activation(out) + (" off" if out.off else ""))


def _layer(step: Step) -> Box:
    first = step.results[0]
    assert first.place
    sums = [node for node in step.members if node.kind == "sum"]
    width = len({node.place.position for node in step.results if node.place})
    grads = [node.grad for node in _with_weights(step) if node.role == "parameter"]
    reached = [grad for grad in grads if grad is not None]
    norm = Text(f"‖grad‖ {number(math.hypot(*reached) if reached else None)}", "norm")
    notes: list[Row] = [(Text(several(len(grads), "parameter")), norm)]
    if (calls := len(step.results) // width) > 1:
        notes.append((Text(several(calls, "sample")),))
    if off := sum(node.off for node in step.results):
        notes.append((Text(f"{off:,} of {len(step.results):,} ReLUs off"),))
    shape = f": {len(sums[0].terms())} → {width}" if sums else ""
    title = literal(first.place.title or "layer") + shape
    rows = _table(step.results)
    return Box(step, title, rows + notes, _activation(first), rule=len(rows))


def _function(step: Step) -> Box:
    """A softmax or a loss. For one sample, it shows the probabilities that the loss ignores too."""
    first = step.results[0]
    assert first.place
    head, *rows = _table(step.results)
    if len({node.place.group for node in step.results if node.place}) > 1:
        return Box(step, first.place.title, [head, *rows])
    zs = folding.logits(step)
    softmax = folding.softmax(zs) if 0 < len(zs) <= _MOST_ROWS else ()
    ps = [(Text(f"ŷ{k}"), Text(number(p), "value")) for k, p in enumerate(softmax)]
    if first.kind == "loss":
        slopes = first.slopes(set(step.inner))
        for k, (z, p) in enumerate(zip(zs, softmax)):
            if math.isclose(p - slopes[z], 1.0):  # ∂L/∂z = ŷ − y
                ps[k] = Text(f"ŷ{k}, true class"), ps[k][1]
        rows = _column(first) + ([(Text("includes a softmax"),), *ps] if zs else [])
        title = f"{name(first)} = {first.place.title}"
        return Box(step, title, rows, rule=2)
    if first.kind == "softmax" and ps:
        used = {node.place.position: row for node, row in zip(step.results, rows) if node.place}
        rows = [used.get(k, (*row, Text("unused"))) for k, row in enumerate(ps)]
    return Box(step, first.place.title, [head, *rows])


def _activation(out: Node) -> str:
    if out.kind == "sum":
        return "linear"
    return symbol(out) if [x.kind for x in out.operands] == ["sum"] else "custom"


def _numbers(node: Node) -> Row:
    grad = Text("") if node.plain else Text(number(node.grad), "grad", node)
    return Text(number(node.value), "value", node), grad


def _column(node: Node) -> list[Row]:
    return [(Text(text.style), text) for text in _numbers(node) if text.node]


def _table(nodes: Sequence[Node], captions: Sequence[str] = ()) -> list[Row]:
    shown = nodes if len(nodes) <= _MOST_ROWS else nodes[: _MOST_ROWS // 2]
    rows: list[Row] = [(Text(""), Text("value"), Text("grad"))]
    rows += [(Text(c), *_numbers(node)) for c, node in zip(captions or map(name, shown), shown)]
    if all(node.plain for node in shown):
        rows = [row[:2] for row in rows]
    if more := len(nodes) - len(shown):
        rows.append((Text(f"… and {more:,} more"),))
    return rows


def _with_weights(step: Step) -> list[Node]:
    members = step.members
    sums = [node for node in members if node.kind == "sum" and node.op is ops.dot]
    return members + [*dict.fromkeys(x for z in sums for x in z.operands if x.role == "parameter")]


def _faults(node: Node) -> Iterator[str]:
    """Say so if this node's value or gradient is NaN or ∞, and did not merely inherit it."""
    if _starts_here(node.value, (x.value for x in node.operands)):
        yield f"{number(node.value)} starts here"
    if _starts_here(node.grad or 0.0, (x for u in node.users for x in (u.value, u.grad or 0.0))):
        yield f"grad {number(node.grad)} starts here"


def _starts_here(x: float, sources: Iterator[float]) -> bool:
    if math.isnan(x):
        return not any(map(math.isnan, sources))
    return math.isinf(x) and all(map(math.isfinite, sources))
