"""Times `draw` and `explain`, beside a drawing in micrograd's style where `dot` can finish one."""

import shutil

import graphviz

import nn
from autograd import Value, draw, explain, mean, total
from benchmarks.harness import race


def formula():
    a, b, c = Value(3.0), Value(2.0), Value(4.0)
    return ((a * a - b * c) / b).tanh()


def network(sizes, samples):
    model = nn.MLP(sizes[0], sizes[1:], seed=0)
    rows = [[(i + 1) / (j + 1) for j in range(sizes[0])] for i in range(samples)]
    losses = [nn.cross_entropy(model(row), 0) for row in rows]
    return losses[0] if samples == 1 else mean(losses)


def predator_and_prey(steps):
    a, b, c, x, y = map(Value, (1.0, 0.5, 0.2, 1.0, 2.0))
    prey = []
    for _ in range(steps):
        x, y = x + 0.01 * (a * x - b * x * y), y + 0.01 * (c * x * y - y)
        prey.append(x)
    return total(prey)


def as_records(root):
    """Draw as micrograd's notebook does: a record for each value, and an oval for each op."""
    graph = graphviz.Digraph(graph_attr={"rankdir": "LR"})
    for v in root.graph():
        graph.node(str(id(v)), f"{{ data {v.data:.4f} | grad {v.grad:.4f} }}", shape="record")
        if v.op:
            graph.node(f"{id(v)}op", v.op.name)
            graph.edge(f"{id(v)}op", str(id(v)))
            graph.edges((str(id(u)), f"{id(v)}op") for u in v.operands()[0] if u is not None)
    return graph.pipe(format="svg")


def time_draw(title, root, detail=None, *, with_peer=False):
    root.backward()
    contenders = {"ours": lambda: draw(root, detail=detail).svg}
    if with_peer and shutil.which("dot"):
        contenders["records through dot"] = lambda: as_records(root)
    race(f"draw, {title} ({len(root.graph()):,} values)", contenders, rounds=3)


def time_explain(title, root):
    x = root.graph()[0]
    race(f"explain, {title}", {"ours": lambda: explain(root, x)}, rounds=3)


if __name__ == "__main__":
    if not shutil.which("dot"):
        print("(dot is absent, so the layout is the built-in one and the peer is left out)")
    iris, batch = network([4, 5, 5, 3], 1), network([4, 5, 5, 3], 16)
    time_draw("five ops", formula(), with_peer=True)
    time_draw("one flower", iris, with_peer=True)
    time_draw("one flower, scalar", iris, "scalar")
    time_draw("16 flowers", batch)
    time_draw("16 flowers, scalar", batch, "scalar")
    time_draw("an ODE solve", predator_and_prey(250))
    time_draw("784-64-10", network([784, 64, 10], 1))
    time_explain("five ops", formula())
    time_explain("one flower", iris)
    time_explain("an ODE solve of 250 steps", predator_and_prey(250))
    time_explain("an ODE solve of 2,500 steps", predator_and_prey(2500))
