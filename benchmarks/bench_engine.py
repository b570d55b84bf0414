"""The plain engine beside micrograd and a minimal slotted node: build, backward and freeing."""

import gc
import math
import random
import statistics
import subprocess
import sys
import tracemalloc

import numpy as np

import autograd
import nn
from benchmarks import slotted
from benchmarks.harness import check_equal, duration, peer, race
from benchmarks.problems import ODE_START, expression, ode

sys.setrecursionlimit(1_000_000)  # both peers recurse
micrograd, micrograd_nn = peer("micrograd.engine"), peer("micrograd.nn")
ENGINES = {"ours": autograd.Value, "slotted": slotted.Value}
if micrograd:
    ENGINES["micrograd"] = micrograd.Value


def compare(title, contenders, per=1):
    check_equal({name: work() for name, work in contenders.items()})
    race(title, contenders, per=per, rounds=11)


def gradient(Value, f, x):
    def work():
        xs = [Value(number) for number in x]
        f(xs).backward()
        return [v.grad for v in xs]

    return work


def hand_written_layers(Value, width):
    source = random.Random(0)
    layers = [
        [[Value(source.gauss(0, width**-0.5)) for _ in range(width)] for _ in range(width)]
        for _ in range(3)
    ]

    def f(x):
        for layer in layers:
            x = [sum(w * v for w, v in zip(row, x)).relu() for row in layer]
        return sum(x)

    return gradient(Value, f, [source.random() for _ in range(width)])


def micrograd_function(x, value, slope):
    """Give micrograd exp and log, in its own style."""
    out = micrograd.Value(value, (x,), "f")

    def backward():
        x.grad += slope * out.grad

    out._backward = backward
    return out


def iris_steps(batch):
    iris = nn.datasets.load_iris()
    rows = random.Random(0).sample(range(150), batch)
    X, y = ((iris.X - iris.X.mean(0)) / iris.X.std(0))[rows].tolist(), iris.y[rows].tolist()
    ours, theirs = nn.MLP(4, [5, 5, 3], seed=0), micrograd_nn.MLP(4, [5, 5, 3])
    for mine, other in zip(ours.parameters(), theirs.parameters()):
        other.data = mine.data
    optimizer, parameters = nn.SGD(ours.parameters(), lr=1e-4), theirs.parameters()

    def our_step():
        loss = autograd.mean([nn.cross_entropy(ours(x), t) for x, t in zip(X, y)])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.data, ours.layers[0].neurons[0].b.data

    def their_loss(x, t):
        logits = theirs(x)
        whole = sum(micrograd_function(z, e := math.exp(z.data), e) for z in logits)
        return micrograd_function(whole, math.log(whole.data), 1 / whole.data) - logits[t]

    def their_step():
        loss = sum(map(their_loss, X, y)) * (1 / batch)
        for p in parameters:
            p.grad = 0
        loss.backward()
        for p in parameters:
            p.data -= 1e-4 * p.grad
        return loss.data, theirs.layers[0].neurons[0].b.data

    return {"ours": our_step, "micrograd": their_step}


def chain(Value, nodes):
    x = y = Value(0.5)
    for _ in range(nodes // 2):
        y = y * x + x
    y.backward()
    return y


def bytes_per_node(Value, nodes):
    gc.collect()
    tracemalloc.start()
    graph = chain(Value, nodes)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del graph
    return round(size / nodes)


def optimisers(count):
    torch = peer("torch")
    for name, options in (("SGD", {"lr": 1e-6}), ("Adam", {"lr": 1e-6})):
        params = [autograd.Value(1.0) for _ in range(count)]
        for p in params:
            p.grad = 0.5
        contenders = {"ours": getattr(nn, name)(params, **options).step}
        if torch:
            tensor = torch.ones(count, dtype=torch.float64, requires_grad=True)
            tensor.grad = torch.full_like(tensor, 0.5)
            contenders["PyTorch, one tensor"] = getattr(torch.optim, name)([tensor], **options).step
        race(f"{name}.step, {count:,} parameters", contenders)


def import_time():
    code = "import time; t = time.perf_counter(); import autograd; print(time.perf_counter() - t)"
    runs = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
    print(f"import autograd: {duration(statistics.median(runs))}")


def main():
    for title, f, x in (
        ("25-op expression", expression, [1.5, -0.7]),
        ("ODE solve, 10,000 nodes", lambda x: ode(x, 172), ODE_START),
    ):
        compare(title, {name: gradient(Value, f, x) for name, Value in ENGINES.items()})
        functional = {"backward": gradient(autograd.Value, f, x)}
        functional["grad(f)"] = lambda f=f, x=x: autograd.grad(f)(x)
        compare(title, functional)
    for width in (8, 40):
        title = f"3 layers of sum(w * x), {width} wide"
        compare(title, {name: hand_written_layers(V, width) for name, V in ENGINES.items()})
    if micrograd:
        for batch in (1, 16):
            compare(f"Iris step, batch {batch}", iris_steps(batch))
    print("Bytes a node:", {name: bytes_per_node(V, 10_000) for name, V in ENGINES.items()})
    print("Bytes a node:", {n: bytes_per_node(autograd.Value, n) for n in (100_000, 1_000_000)})
    sizes = {
        "10 graphs of 100,000": lambda: [chain(autograd.Value, 100_000).data for _ in range(10)],
        "1 graph of 1,000,000": lambda: chain(autograd.Value, 1_000_000).data,
    }
    race("Time a node", sizes, per=1_000_000, rounds=3)
    x = np.array(ODE_START)
    short = {"grad": autograd.grad, "hessian": autograd.hessian}
    race("20-step ODE", {name: lambda d=d: d(ode)(x, 20) for name, d in short.items()})
    import_time()
    for count in (73, 50_000):
        optimisers(count)


if __name__ == "__main__":
    main()
