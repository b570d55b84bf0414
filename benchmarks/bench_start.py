"""From a cold process to a trained model, and the memory that `fit` takes.

The times are of whole processes, imports included. Each trains 4-5-5-3 on Iris for 30 epochs.
"""

import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np

import nn
from benchmarks.harness import duration, race

READ = f"""
import numpy as np
table = np.loadtxt({nn.__path__[0] + "/data/iris.csv"!r}, str, delimiter=",")[1:]
X, y = table[:, :4].astype(float), np.unique(table[:, 4], return_inverse=True)[1]
order = np.random.default_rng(0).permutation(150)[:120]
X, y = ((X - X.mean(0)) / X.std(0))[order], y[order]
"""
TRAIN = {
    "nn": """
import nn
model = nn.MLP(4, [5, 5, 3], seed=0)
sgd = nn.SGD(model.parameters(), 0.1)
loss = nn.fit(model, X, y, optimizer=sgd, epochs=30, batch_size=8, shuffle=False).loss[-1]
""",
    "sklearn": """
from sklearn.neural_network import MLPClassifier
options = dict(solver="sgd", alpha=0, momentum=0, learning_rate_init=0.1, shuffle=False)
model = MLPClassifier((5, 5), batch_size=8, max_iter=30, random_state=0, **options)
loss = model.fit(X, y).loss_
""",
    "torch": """
import torch
from torch.nn import Linear, ReLU
torch.manual_seed(0)
model = torch.nn.Sequential(Linear(4, 5), ReLU(), Linear(5, 5), ReLU(), Linear(5, 3)).double()
sgd = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(30):
    for x, t in zip(torch.tensor(X).split(8), torch.tensor(y).split(8)):
        sgd.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), t)
        loss.backward()
        sgd.step()
""",
    "jax": """
import jax
jax.config.update("jax_enable_x64", True)
normal = np.random.default_rng(0).normal
params = [(normal(0, (2 / n) ** 0.5, (n, m)), np.zeros(m)) for n, m in ((4, 5), (5, 5), (5, 3))]
def cost(params, x, t):
    for i, (w, b) in enumerate(params):
        x = (jax.nn.relu(x) if i else x) @ w + b
    return -(jax.nn.log_softmax(x) * t).sum(1).mean()
def step(params, batch):
    loss, grads = jax.value_and_grad(cost)(params, *batch)
    return jax.tree_util.tree_map(lambda p, g: p - 0.1 * g, params, grads), loss
batches = [np.tile(a.reshape(15, 8, -1), (30, 1, 1)) for a in (X, np.eye(3)[y])]
loss = np.mean(np.asarray(jax.lax.scan(step, params, batches)[1])[-15:])
""",
}

FIRST_RESULT = """
import time, numpy as np, nn
X, y = np.random.rand({rows}, {sizes}[0]), np.arange({rows}) % {sizes}[-1]
model = nn.MLP({sizes}[0], {sizes}[1:])
start = time.perf_counter()
nn.fit(model, X, y, epochs=1, batch_size={batch})
print(time.perf_counter() - start)
"""

MEMORY = """
import resource, numpy as np, nn
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
source = np.random.default_rng(0)
X, y = source.normal(size=(64, 20)), source.integers(0, 3, 64)
for done in range(1, 301):  # ten shapes in turn, so that each is compiled afresh
    nn.fit(nn.MLP(20, [2 + done % 10, 3]), X, y, epochs=1)
    if done in (20, 100, 300):
        print(f"Peak memory of the process after {done} small fits: {peak():.0f} MiB")
X, y = source.normal(size=(1_000_000, 20)), source.integers(0, 3, 1_000_000)
before, size = peak(), (X.nbytes + y.nbytes) / 2**20
for epochs in (1, 3, 20):
    nn.fit(nn.MLP(20, [32, 3]), X, y, epochs=epochs, batch_size=64)
    print(f"Peak beyond {size:.0f} MiB of data, {epochs} epochs: {peak() - before:.0f} MiB")
"""


def python(code):
    return subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], text=True)


def main():
    scripts = {name: READ + code + "assert loss < 0.5" for name, code in TRAIN.items()}
    for name in [name for name in scripts if not find_spec(name)]:
        print(f"({name} is absent, so it is left out)")
        del scripts[name]
    race("Iris from a cold process", {name: partial(python, s) for name, s in scripts.items()})
    for sizes, rows, batch in (([4, 5, 5, 3], 120, 8), ([784, 64, 10], 640, 64)):
        code = FIRST_RESULT.format(sizes=sizes, rows=rows, batch=batch)
        seconds = np.median([float(python(code)) for _ in range(7)])
        print(f"First epoch of {sizes}, loading LLVM and compiling included: {duration(seconds)}")
    print(python(MEMORY), end="")


if __name__ == "__main__":
    main()
