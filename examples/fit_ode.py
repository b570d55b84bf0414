"""Recover the rates of a predator-prey model by differentiating through an ODE solver."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import least_squares

from autograd import jacobian, log

START = [10.0, 5.0]  # hares and lynxes at time 0, in thousands
STEP, STEPS = 0.1, 200  # twenty years
SAMPLED = slice(5, None, 5)  # the animals are counted twice a year


def change(state, rates):
    """The Lotka-Volterra equations."""
    hares, lynxes = state
    birth, predation, death, feeding = rates
    return [hares * (birth - predation * lynxes), lynxes * (feeding * hares - death)]


def solve(rates):
    """The classical Runge-Kutta method. It is ordinary Python, for floats or for `Value`s."""
    path = [START]
    for _ in range(STEPS):
        now = path[-1]
        k1 = change(now, rates)
        k2 = change([u + STEP / 2 * k for u, k in zip(now, k1)], rates)
        k3 = change([u + STEP / 2 * k for u, k in zip(now, k2)], rates)
        k4 = change([u + STEP * k for u, k in zip(now, k3)], rates)
        path.append(
            [u + STEP / 6 * (a + 2 * (b + c) + d) for u, a, b, c, d in zip(now, k1, k2, k3, k4)]
        )
    return path


# Make the data: the true populations, counted with errors of about 10%.
truth = [0.8, 0.1, 0.6, 0.04]
exact = np.array(solve(truth))[SAMPLED]
counts = exact * np.random.default_rng(0).lognormal(sigma=0.1, size=exact.shape)


def residuals(rates):
    """How far the model is from each count, as the log of their ratio."""
    return [log(ratio) for ratio in np.ravel(solve(rates)[SAMPLED] / counts)]


# `jacobian` differentiates all 80 residuals through all 200 steps, and SciPy does the rest.
guess = [0.6, 0.06, 0.7, 0.06]
fit = least_squares(residuals, guess, jac=jacobian(residuals), bounds=(0, 2))

print(f"{'rate':<10}{'guess':>8}{'fitted':>8}{'true':>8}")
for name, *numbers in zip(["birth", "predation", "death", "feeding"], guess, fit.x, truth):
    print(f"{name:<10}" + "".join(f"{number:8.3f}" for number in numbers))

years = STEP * np.arange(STEPS + 1)
before, after = np.array(solve(guess)), np.array(solve(fit.x))
figure, panels = plt.subplots(2, sharex=True, figsize=(9, 6), layout="constrained")
for i, (panel, animal) in enumerate(zip(panels, ["hares", "lynxes"])):
    panel.plot(years, before[:, i], "--", color="darkgray", label="first guess")
    panel.plot(years, after[:, i], label="fitted")
    panel.plot(years[SAMPLED], counts[:, i], "o", markersize=4, label="noisy counts")
    panel.set_ylabel(f"{animal} (thousands)")
panels[1].set_xlabel("years")
figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=3)

Path("out").mkdir(exist_ok=True)
figure.savefig("out/fit_ode.png")
print("The plot is in out/fit_ode.png")
