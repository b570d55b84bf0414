"""Checks a gradient against finite differences."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence

from autograd.calculus import Function, grad, like, scalar, scalars
from autograd.engine import Value
from autograd.sums import Number


def _evaluate(f: Function, x: list[float], i: int, shift: float) -> tuple[float, float]:
    """Return f with `x[i]` shifted, and a bound on its rounding error."""
    y = f([Value(v + shift if j == i else v) for j, v in enumerate(x)])
    if not isinstance(y, Value):
        return y, 0.0
    error: dict[Value | None, float] = {None: 0.0}
    for node in y.graph():
        inherited = zip(node.partials(), node.operands()[0])
        error[node] = abs(node.data) * sys.float_info.epsilon + sum(
            abs(local) * error[v] for local, v in inherited if error[v] and math.isfinite(local)
        )
        if not math.isfinite(error[node]):  # a masked logit, say, which is exact
            error[node] = 0.0
    return y.data, error[y]


def _estimates(f: Function, x: list[float], i: int) -> Iterator[tuple[float, float]]:
    """Yield estimates of ∂f/∂x[i] and their tolerances, at ever smaller steps."""
    size = abs(x[i])
    steps = [1e-4 * max(1.0, size), 1e-6 * max(1.0, size)]
    if 0.0 < size < 1e-2 or size > 1e2:  # f may vary on the scale of x, or on the scale of 1
        steps.append(1e-4 * min(1.0, size))
    for h in steps:
        try:
            points = [_evaluate(f, x, i, shift) for shift in (h, -h, h / 2, -h / 2)]
        except (ArithmeticError, ValueError):  # the step left f's domain
            continue
        (far_up, far_down, up, down), errors = zip(*points)
        coarse, fine = (far_up - far_down) / (2 * h), (up - down) / h
        estimate = (4 * fine - coarse) / 3  # Richardson's extrapolation cancels the h² error
        # Estimates that disagree by much have met a kink or a pole, and excuse nothing.
        truncation = min(4 * abs(coarse - fine), 1e-5 * abs(estimate) + 1e-10)
        yield estimate, 1e-7 * abs(estimate) + truncation + 8 * max(errors) / h + 1e-12


def gradcheck(f: Function, x: Sequence[Number]) -> bool:
    """Check f's gradient at `x` by finite differences. Return True, or raise `AssertionError`.

    >>> gradcheck(lambda x: (x[0] * x[1]).tanh(), [0.5, -1.0])
    True
    """
    point = [v.data if isinstance(v, Value) else v for v in scalars(x)]

    def on_list(values: list[Value]) -> Number:
        return scalar(f(like(x, values)), "gradcheck")

    for i, slope in enumerate(grad(on_list)(point).tolist()):
        found = []
        for estimate, tolerance in _estimates(on_list, point, i):
            if abs(slope - estimate) <= tolerance:
                break
            found.append(estimate)
        else:
            if not found:
                raise ValueError(
                    f"gradcheck needs f to be defined on both sides of x[{i}] = {point[i]}"
                )
            raise AssertionError(
                f"at input {i}, x[{i}] = {point[i]}: the gradient is {slope:.10g}, "
                f"but finite differences give {found[0]:.10g}"
            )
    return True
