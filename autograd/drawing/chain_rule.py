"""`explain`: the chain rule from one node back to another, written out with its numbers."""

from __future__ import annotations

import math
from html import escape

from autograd import ops
from autograd.drawing.graph import Graph, Node
from autograd.drawing.notation import factor, formula, name, number, partial
from autograd.drawing.steps import hidden, logits, neuron_steps, softmax
from autograd.engine import Value

_MOST_TERMS = 8  # of one sum or product
_MOST_PARAGRAPHS = 6  # if the whole derivation needs more, only its start is given


class Explanation(str):
    """Text that shows itself in a terminal or a notebook. `.grad` is the number it arrives at."""

    grad: float

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="line-height:1.5">{escape(self)}</pre>'


class _Derivation:
    """Paths are never listed. Each gradient is given in terms of those one step nearer the root."""

    def __init__(self, graph: Graph, x: Node) -> None:
        graph.differentiate()
        self.x, self.y = x, graph.root
        steps = neuron_steps(graph)
        self.hidden = hidden([step for step in steps if x not in step.inner])
        self.logits = {s.results[0]: logits(s) for s in steps if s.results[0].kind == "loss"}
        # For each node that depends on x: its users, each with ∂user/∂node.
        self.uses: dict[Node, list[tuple[Node, float]]] = {x: []}
        varying = {x}
        for node in graph.nodes[x.index + 1 :]:
            if not varying.isdisjoint(node.operands):
                varying.add(node)
                if node not in self.hidden:
                    self.uses[node] = []
                    for operand, local in node.local_derivatives(self.hidden):
                        self.uses.get(operand, []).append((node, local))

    def abbreviate(self) -> list[str]:
        """Give a neuron's parameter the textbook's letters, and say what they stand for."""
        if self.x.role != "parameter" or [z.kind for z, _ in self.uses[self.x]] != ["sum"]:
            return []
        z = self.uses[self.x][0][0]
        letters = {self.x: "b" if self.x is z.operands[-1] else "w", z: "z"}
        letters |= {a: "a" for a, _ in self.uses[z] if a.kind == "activation"}
        letters |= {self.y: "L"} if self.y.kind == "loss" else {}
        if any(node.name in letters.values() and node not in letters for node in self.uses):
            return []
        key = [f"{letter} is {name(n)}" for n, letter in letters.items() if n.name != letter]
        for node, letter in letters.items():
            node.name = letter
        return [f"Here {', '.join(key)}."] if key else []

    def paragraphs(self) -> list[str]:
        written: list[str] = []
        todo, seen = [self.x], {self.y}
        while todo and len(written) <= _MOST_PARAGRAPHS:
            if (node := todo.pop(0)) not in seen:
                seen.add(node)
                lines, needed = (self._product if len(self.uses[node]) == 1 else self._sum)(node)
                written.append("\n".join(lines))
                todo += needed
        if len(written) <= _MOST_PARAGRAPHS:
            return written
        return [*written[:2], f"The gradients nearer to {name(self.y)} follow in the same way."]

    def _equation(self, node: Node, *sides: str) -> list[str]:
        left = partial(self.y, node)
        shown = dict.fromkeys(side for side in (*sides, number(node.grad)) if side != left)
        return [f"{' ' * len(left) if k else left} = {side}" for k, side in enumerate(shown)]

    def _product(self, start: Node) -> tuple[list[str], list[Node]]:
        """Follow a single path until it forks, leaves a neuron or grows long."""
        factors: list[tuple[str, float | None, str]] = []
        node = start
        while len(self.uses[node]) == 1 and len(factors) < _MOST_TERMS - 1:
            user, local = self.uses[node][0]
            factors.insert(0, (partial(user, node), local, self._reason(user, node, local)))
            if (node := user).kind == "activation":
                break
        if node is not self.y:
            factors.insert(
                0, (partial(self.y, node), node.grad, f"the gradient that reaches {name(node)}")
            )
        if len(factors) == 1:
            return [f"{self._equation(start)[0]}   {factors[0][2]}"], []
        symbols = " · ".join(symbols for symbols, _, _ in factors)
        numbers = " · ".join(factor(x) for _, x, _ in factors)
        table = _aligned([[symbols, f"= {number(x)}", why] for symbols, x, why in factors])
        return self._equation(start, symbols, numbers) + table, [node]

    def _sum(self, node: Node) -> tuple[list[str], list[Node]]:
        """Add up the paths that leave `node`: all of them, or the largest few and the rest."""
        uses = self.uses[node]
        parts = [ops.times.value(user.grad, local) for user, local in uses]
        # A NaN counts as the largest: it is the term that the reader is looking for.
        ranked = sorted(range(len(uses)), key=lambda k: (parts[k] == parts[k], -abs(parts[k])))
        shown, rows = sorted(ranked[:_MOST_TERMS]), []
        for k in shown:
            user, local = uses[k]
            stopped = user.off or (user.users and all(above.off for above in user.users))
            rows.append(
                [
                    f"{partial(self.y, user)} · {partial(user, node)}",
                    f"= {factor(user.grad)} · {factor(local)}",
                    f"= {number(parts[k])}",
                    "its ReLU is off" if stopped else "",
                ]
            )
        if rest := [parts[k] for k in ranked[_MOST_TERMS:]]:
            rows.append([f"{len(rest):,} more, none larger", "", f"= {number(sum(rest))}", ""])
        over = f"the {len(uses):,} uses of {name(node)}"
        if node.kind == "activation" and all(user.kind == "sum" for user, _ in uses):
            over = "the next layer, of gradient · weight"
        lines = self._equation(node, f"the sum over {over}")
        return lines + _aligned(rows), [uses[k][0] for k in shown]

    def _reason(self, user: Node, node: Node, local: float) -> str:
        """Say where the local derivative ∂user/∂node comes from."""
        if user.op is ops.relu and node in user.operands and not math.isnan(local):
            state = "off" if user.off else "on"
            return f"the ReLU is {state}, as {name(node)} = {number(node.value)}"
        if other := _multiplier(user, node):
            what = "input" if node.role == "parameter" else "weight"
            return f"the {what} {name(other)}" if user.kind == "sum" else formula(user, 60)
        if user.kind == "sum":
            return "a bias is only added"
        if (zs := self.logits.get(user, ())).count(node) == 1:
            p = softmax(zs)[zs.index(node)]
            return (
                f"softmax with cross-entropy: ŷ − y = {number(p)} − {number(round(p - local, 9))}"
            )
        if user.place and not self.hidden.isdisjoint(user.operands):
            return f"the slope of {user.kind if user.kind == 'activation' else user.place.title}"
        return formula(user, 60)

    def why_zero(self) -> list[str]:
        """Name the ReLUs that cut x off from y, if no path gets through."""
        reached, off = {self.x}, {}
        for node, uses in self.uses.items():
            for user, local in uses if node in reached else ():
                if local:
                    reached.add(user)
                elif (cause := user if user.off else _multiplier(user, node)) and cause.off:
                    off[name(cause)] = True
        if self.y in reached or not off:
            return []
        names = ", ".join([*off][:_MOST_TERMS]) + (", …" if len(off) > _MOST_TERMS else "")
        return [f"The gradient is zero because a ReLU is off: {names}."]


def _multiplier(user: Node, node: Node) -> Node | None:
    """Return what `user` multiplies `node` by, if it does."""
    pairs = user.terms() if user.op is ops.dot else []
    if user.op is ops.mul:
        pairs = [(user.operands[0], user.operands[1])]
    return next((b if a is node else a for a, b in pairs if node in (a, b)), None)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def explain(y: Value, x: Value) -> Explanation:
    """Write out ∂y/∂x by the chain rule. It needs no `backward()`, and changes no `.grad`.

    >>> x = Value(3.0, label="x")
    >>> explain((2 * x) ** 2, x)
    ∂y/∂x = ∂y/∂v1 · ∂v1/∂x
          = 12 · 2
          = 24
        ∂y/∂v1  = 12  y = v1 ^ 2
        ∂v1/∂x  = 2   v1 = 2 × x
    """
    for argument, v in (("y", y), ("x", x)):
        if not isinstance(v, Value):
            raise TypeError(f"explain(y, x) needs a Value for {argument}, got {type(v).__name__}")
    graph = Graph(y.graph())
    if x not in graph.of:
        top, bottom = name(graph.root), name(Node(0.0, "input", str(x.label) or "x"))
        grad, paragraphs = 0.0, [f"∂{top}/∂{bottom} = 0: {top} was not computed from {bottom}."]
    elif x is y:
        grad, paragraphs = 1.0, [f"{partial(graph.root, graph.root)} = 1"]
    else:
        node = graph.of[x]
        if not x.label and all(other.name != "x" for other in graph.nodes):
            node.name = "x"
        derivation = _Derivation(graph, node)
        because = derivation.why_zero()
        paragraphs = derivation.abbreviate() + derivation.paragraphs() + because
        grad = node.grad or 0.0
        if x.grad and math.isfinite(grad) and not math.isclose(x.grad, grad, abs_tol=1e-12):
            paragraphs.append(f"Its .grad holds {number(x.grad)}, from other calls of backward().")
    explanation = Explanation("\n\n".join(paragraphs))
    explanation.grad = grad
    return explanation
