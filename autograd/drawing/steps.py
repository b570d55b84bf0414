"""Folds the nodes of a neuron, a softmax or a loss into one step, and steps into layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from autograd import ops
from autograd.drawing.graph import Graph, Node
from autograd.lenient import float_partials


@dataclass(eq=False)
class Step:
    """Nodes that are drawn as one box. `results` are what it hands on."""

    results: list[Node]
    inner: list[Node] = field(default_factory=list)

    @property
    def members(self) -> list[Node]:
        return sorted(self.inner + self.results, key=lambda node: node.index)


def hidden(steps: list[Step]) -> set[Node]:
    """Return the nodes that the chain rule passes through without naming them."""
    return {node for step in steps for node in step.inner if not node.place}


def logits(step: Step) -> Sequence[Node]:
    """Return what a softmax was taken of within this step, if one was."""
    return next((node.operands for node in step.inner if node.op is ops.peak), ())


def softmax(zs: Sequence[Node]) -> Sequence[float]:
    """Return all the probabilities, of which a graph may hold one or none."""
    return float_partials(ops.logsumexp, 0.0, [z.value for z in zs])


def _starts(graph: Graph) -> dict[Node, int]:
    """For each result of a neuron, softmax or loss, find the last node that it was given."""
    starts = {}
    latest: dict[object, int] = {}
    for node in graph.nodes:
        if not (place := node.place):
            continue
        key = (place.group, place.position) if place.kind in ("sum", "activation") else place.group
        if place.kind == "sum":
            latest[key] = node.index
        elif key not in latest:
            given = [graph.of[v].index for v in place.inputs if v in graph.of]
            latest[key] = max(given, default=node.index)
        starts[node] = latest[key]
    return starts


def _is_weight(node: Node) -> bool:
    """Whether `node` is nothing but a weight or bias of neurons, and so needs no box."""
    return node.role == "parameter" and all(user.kind == "sum" for user in node.users)


def neuron_steps(graph: Graph) -> list[Step]:
    """Return the steps in order of computation. A node that `nn` did not make is its own step."""
    starts = _starts(graph)
    samples = {x for node in graph.nodes if node.kind == "sum" for _, x in node.terms()}
    steps: dict[object, Step] = {}
    owner: dict[Node, Step] = {}
    for node in reversed(graph.nodes):
        if _is_weight(node) and node not in samples:
            continue
        # Only a node that nothing else uses is folded in, so the steps never form a cycle.
        above = {owner[user] for user in node.users}
        if len(above) == 1 and _belongs(node, (step := above.pop()).results[0], starts):
            step.inner.append(node)
        else:
            key = node.place.group if node.place and "softmax" in node.kind else node
            step = steps.setdefault(key, Step([]))
            step.results.insert(0, node)
        owner[node] = step
    return sorted(steps.values(), key=lambda step: step.results[0].index)


def _belongs(node: Node, result: Node, starts: dict[Node, int]) -> bool:
    if not result.place:
        return False
    if node.place:
        return (node.kind, result.kind) == ("sum", "activation") and node.index == starts[result]
    made_inside = node.op is not None and not node.labelled and node.index > starts[result]
    return made_inside or node.role == "constant"


def layer_steps(steps: list[Step]) -> list[Step]:
    """Merge the steps of each layer, over a whole batch, and the arithmetic between layers."""
    depth: dict[Node, int] = {}  # how many layers lie before a node, so a recurrent one unrolls
    layers: dict[tuple[int, int, object], Step] = {}
    for step in steps:
        first, members = step.results[0], step.members
        before = max((depth.get(x, 0) for node in members for x in node.operands), default=0)
        depth |= dict.fromkeys(members, before + bool(first.place))
        key: tuple[int, int, object] = (before, 1 if first.op else 0, first.role)
        if place := first.place:
            key = (
                before + 1,
                0,
                place.group if place.kind in ("sum", "activation") else place.title,
            )
        if first.role != "constant":
            layer = layers.setdefault(key, Step([]))
            layer.results += step.results
            layer.inner += step.inner
    order = sorted(layers, key=lambda key: (layers[key].results[0].role == "result", key[:2]))
    return [layers[key] for key in order]
