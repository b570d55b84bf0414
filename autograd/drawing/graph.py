"""A copy of a graph in which every node has a name and a role. The `Value`s are only read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import count

from autograd import ops
from autograd.engine import UNREACHED, Value
from autograd.place import Place
from autograd.rule import Op


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A `Value`, a plain number that an op was given, or one product inside a dot."""

    value: float
    role: str  # "input", "parameter", "constant", "operation" or "result"
    name: str = ""
    op: Op | None = None
    operands: Sequence[Node] = ()
    partials: Callable[[], Sequence[float]] = tuple
    place: Place | None = None
    labelled: bool = False  # whether the name is more than its place's
    plain: bool = False  # a plain number has no gradient
    grad: float | None = None  # None until backward reaches it
    index: int = 0  # in order of computation
    users: list[Node] = field(default_factory=list)

    @property
    def kind(self) -> str:
        """Its part in a network, or ""."""
        return self.place.kind if self.place else ""

    @property
    def off(self) -> bool:
        """Whether this is a ReLU that passes nothing."""
        return self.op is ops.relu and self.value == 0.0

    def terms(self) -> list[tuple[Node, Node]]:
        """Return each weight of a dot with its input."""
        return list(zip(self.operands, self.operands[len(self.operands) // 2 : -1]))

    def slopes(self, through: Container[Node]) -> dict[Node, float]:
        """Return ∂self/∂n for each n that it reaches by way of `through`: backward, on the side."""
        slopes, inside = {self: 1.0}, [self]
        for node in inside:
            for operand in node.operands:
                if operand not in slopes:
                    slopes[operand] = 0.0
                    if operand.op and operand in through:
                        inside.append(operand)
        for node in sorted(inside, key=lambda node: -node.index):
            if upstream := slopes[node]:
                for operand, local in zip(node.operands, node.partials()):
                    slopes[operand] += ops.times.value(upstream, local)
        return slopes

    def local_derivatives(self, hidden: Container[Node]) -> list[tuple[Node, float]]:
        """Pair each operand that has a gradient with ∂self/∂operand, looking through `hidden`."""
        pairs = list(zip(self.operands, self.partials()))
        if any(operand in hidden for operand in self.operands):
            pairs = sorted(self.slopes(hidden).items(), key=lambda pair: pair[0].index)[:-1]
        return [(node, local) for node, local in pairs if not (node.plain or node in hidden)]


def _layer_titles(values: Sequence[Value]) -> dict[object, str]:
    """Number layers and lone neurons in order of use, unless they are of one MLP, which does."""
    sums = {v.place.group: v.place for v in values if hasattr(v, "place") and v.place.kind == "sum"}
    if len(sums) == 1 or len(sums) == len({place.title for place in sums.values()} - {""}):
        return {}
    layers, neurons = count(), count()
    return {
        group: f"n{next(neurons)}" if place.name == "z" else f"L{next(layers)}"
        for group, place in sums.items()
    }


class Graph:
    """The nodes for `values`, which are oldest first. With `open_dots`, products are nodes too."""

    def __init__(self, values: Sequence[Value], *, open_dots: bool = False) -> None:
        self.nodes: list[Node] = []
        self.of: dict[Value, Node] = {}
        self._samples: dict[object, tuple[list[Node], set[Place]]] = {}
        self._titles = _layer_titles(values)
        for v in values:
            self.of[v] = self._copy(v, open_dots)
        self.root = self.nodes[-1]
        self.root.value, self.root.role = values[-1].data, "result"
        for node in self.of.values():
            # A leaf that was passed only zeros was never written to, but backward did reach it.
            if node.grad is None and any(u.grad is not None for u in node.users) and not node.op:
                node.grad = 0.0
        self._name()

    def differentiate(self) -> None:
        """Set each node's `grad` to ∂root/∂node, whatever `.grad` holds."""
        for node, slope in self.root.slopes(set(self.nodes)).items():
            node.grad = None if node.plain else slope

    def _add(self, node: Node) -> Node:
        node.index = len(self.nodes)
        self.nodes.append(node)
        for operand in node.operands:
            operand.users.append(node)
        return node

    def _copy(self, v: Value, open_dots: bool) -> Node:
        if v.op is None:
            leaf = Node(0.0, "input", str(v.label), labelled=bool(v.label), grad=v.grad or None)
            return self._add(leaf)
        op = getattr(v.op, "strict", v.op)  # `derivative` builds with twins that never raise
        place = getattr(v, "place", None)
        node = Node(0.0, "operation", str(v.label), op, partials=v.partials, place=place)
        node.labelled = node.name != (place.name if place else "")
        node.grad = None if v.grad is UNREACHED else v.grad
        given, numbers = v.operands()
        known = [None if u is None else self.of[u] for u in given]
        if op is ops.dot:
            self._cast_dot(node, known, numbers)
        if place and place.group in self._titles:
            node.name = node.name if node.labelled else self._retitled(node.name, place)
            node.place = place._replace(title=self._titles[place.group])
        operands = [n or Node(x, "constant", plain=True) for n, x in zip(known, numbers)]
        for operand, x in zip(operands, numbers):
            operand.value = x  # as it was used, even if an optimiser has changed it since
            if operand.role == "constant":
                self._add(operand)
        node.operands = operands
        if op is ops.dot and open_dots:
            self._open(node)
        return self._add(node)

    def _cast_dot(self, dot: Node, known: list[Node | None], numbers: Sequence[float]) -> None:
        """Mark a dot's parameters, and give a neuron the inputs that its neighbours have."""
        n = len(known) // 2
        place = dot.place if dot.kind == "sum" else None
        for j, weight in enumerate((*known[:n], known[-1])):
            if weight and weight.role == "input":
                weight.role = "parameter"
                if place and weight.name == place.name[:-1] + (f"w{j}" if j < n else "b"):
                    weight.name = self._retitled(weight.name, place)
        if place:
            sample = (*known[n:-1], *numbers[n:-1])
            inputs, neurons = self._samples.get(sample, ([], {place}))
            if place in neurons:  # a neuron that meets the same numbers again is on another sample
                inputs = [x or self._add(Node(0.0, "input", plain=True)) for x in known[n:-1]]
                for j, x in enumerate(inputs):
                    x.name = x.name or ("" if x.op else f"x{j}")
                self._samples[sample] = inputs, {place}
            neurons.add(place)
            known[n:-1] = inputs

    def _retitled(self, name: str, place: Place) -> str:
        title = self._titles.get(place.group)
        return f"{title}.{name.removeprefix(f'{place.title}.')}" if title else name

    def _open(self, dot: Node) -> None:
        def product(w: Node, x: Node) -> Node:
            partials = x.value, w.value
            node = Node(w.value * x.value, "operation", "", ops.mul, (w, x), lambda: partials)
            node.grad = dot.grad
            return self._add(node)

        terms = [*(product(w, x) for w, x in dot.terms()), dot.operands[-1]]
        dot.op, dot.operands, dot.partials = ops.total, terms, lambda: [1.0] * len(terms)

    def _name(self) -> None:
        """Call unnamed nodes v1, v2, ..., and number the copies of a name that a batch repeats."""
        taken = Counter(node.name for node in self.nodes)
        last = "L" if any(node.kind == "loss" for node in self.nodes) else "y"
        if not self.root.name and last not in taken:
            self.root.name = last
        spare = (name for k in count(1) if (name := f"v{k}") not in taken)
        copies: Counter[str] = Counter()
        # Samples use different results of their softmaxes, so these are numbered by call.
        groups = (node.place.group for node in self.nodes if node.place and "softmax" in node.kind)
        calls = {group: k for k, group in enumerate(dict.fromkeys(groups))}
        for node in self.nodes:
            if not (name := node.name):
                node.name = "" if node.plain else next(spare)
            elif node.place and node.place.group in calls and not node.labelled:
                node.name += f"[{calls[node.place.group]}]" if len(calls) > 1 else ""
            elif taken[name] > 1 and not node.labelled:
                node.name = f"{name}[{copies[name]}]"
                copies[name] += 1
