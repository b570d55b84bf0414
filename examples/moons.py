"""Two interlocking half moons, which no straight line can separate. Needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import autograd
import nn

# The data: an arch, and the same arch upside down and shifted, both with noise.
source = np.random.default_rng(0)
angle, y = source.uniform(0, np.pi, 300), np.arange(300) % 2
arch = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
X = np.where(y[:, None], -arch, arch) + source.normal(0, 0.15, arch.shape)
X_train, X_test, y_train, y_test = nn.datasets.split(X, y, seed=0)

# With two classes one output is enough: a logit z, where sigmoid(z) is the chance of class 1.
model = nn.MLP(2, [16, 16, 1], activation="tanh", seed=0)
adam = nn.Adam(model.parameters(), lr=0.01, weight_decay=0.001)
history = nn.fit(model, X_train, y_train, loss=nn.binary_cross_entropy, optimizer=adam, seed=0)
print(f"The loss fell from {history.loss[0]:.3f} to {history.loss[-1]:.3f}")

# Compiled, the model takes many rows in one call.
chance = autograd.compile(lambda x: model(x).sigmoid(), [0.0, 0.0])
print(f"Test accuracy: {np.mean((chance(X_test) > 0.5) == y_test):.1%}")

# The decision boundary is where the chance is one half.
across, up = np.meshgrid(np.linspace(-2, 2, 300), np.linspace(-1.3, 1.3, 200))
chances = chance(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
figure = Figure(figsize=(8, 4.8), layout="compressed")
axes = figure.subplots()
shades = axes.contourf(across, up, chances, np.linspace(0, 1, 11), cmap="RdBu_r", alpha=0.3)
axes.contour(across, up, chances, [0.5], colors="black")
for label, (colour, marker) in enumerate([("#2166ac", "o"), ("#b2182b", "^")]):
    axes.scatter(*X[y == label].T, s=18, color=colour, marker=marker, label=f"class {label}")
axes.set(title="The decision boundary of a 2-16-16-1 network", xlabel="x0", ylabel="x1", aspect=1)
axes.legend(loc="upper left")
figure.colorbar(shades, label="chance of class 1")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/moons.png", dpi=150)
print("Wrote out/moons.png")
