"""Gradient descent on one weight: the rate, a local minimum, and restarts. Needs matplotlib."""

import random
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from autograd import Value


def bowl(w):
    return (w + 5) ** 2


def two_valleys(w):
    return w**4 + w**3 - 3 * w**2 + 5.5


def descend(loss, start, rate, steps):
    """Step against the slope, and return every w on the way."""
    w = Value(start)
    path = [w.data]
    for _ in range(steps):
        w.grad = 0.0
        loss(w).backward()
        w.data -= rate * w.grad
        path.append(w.data)
    return path


def table(title, loss, path):
    print(f"{title}\nstep          w             L")
    for step, w in enumerate(path):
        print(f"{step:4}  {w:9.6f}  {loss(w):.10f}")
    print()


good = descend(bowl, start=-7, rate=0.3, steps=5)
table("L = (w + 5)^2, rate 0.3", bowl, good)

stuck = descend(two_valleys, start=1, rate=0.1, steps=5)
table("L = w^4 + w^3 - 3w^2 + 5.5, rate 0.1", two_valleys, stuck)

# That is only the nearest valley. Start from several random places, and keep the lowest loss.
random.seed(0)
paths = [descend(two_valleys, random.uniform(-2.3, 1.6), rate=0.03, steps=100) for _ in range(6)]
for path in paths:
    print(f"From w = {path[0]:5.2f} to w = {path[-1]:5.2f}, L = {two_valleys(path[-1]):.2f}")
best = min((path[-1] for path in paths), key=two_valleys)
print(f"The lowest is at w = {best:.2f}, L = {two_valleys(best):.2f}")


def plot(axes, title, loss, span, paths):
    ws = np.linspace(*span, 200)
    axes.plot(ws, loss(ws), color="0.65")
    for path in map(np.array, paths):
        (line,) = axes.plot(path, loss(path), ".-", linewidth=1)
        axes.plot(path[0], loss(path[0]), "o", color=line.get_color(), markerfacecolor="white")
    axes.set(title=title, xlabel="w", ylabel="L")


figure = Figure(figsize=(12, 7), layout="constrained")
figure.suptitle("Gradient descent: each path starts at a hollow dot")
panels = figure.subplot_mosaic("aabbcc;dddeee")
plot(panels["a"], "Rate 0.02 crawls", bowl, (-8.5, -1.5), [descend(bowl, -7, 0.02, 5)])
plot(panels["b"], "Rate 0.3 settles", bowl, (-8.5, -1.5), [good])
plot(panels["c"], "Rate 1.05 overshoots", bowl, (-8.5, -1.5), [descend(bowl, -7, 1.05, 5)])
plot(panels["d"], "From w = 1: stuck in a local minimum", two_valleys, (-2.3, 1.6), [stuck])
plot(panels["e"], "Random restarts find the global minimum", two_valleys, (-2.3, 1.6), paths)
for name, w in (("local", stuck[-1]), ("global", best)):
    label = f"{name}\nminimum\nL = {two_valleys(w):.2f}"
    for axes in panels["d"], panels["e"]:
        axes.text(w, two_valleys(w) + 1.2, label, ha="center")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/gradient_descent.png", dpi=150)
print("\nWrote out/gradient_descent.png")
