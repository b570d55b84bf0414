"""Derivatives of any order, and SciPy-style functions. None of these touches any `.grad`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, overload

from autograd import ops
from autograd.engine import Value
from autograd.lenient import lenient_partials
from autograd.reals import Array, as_float
from autograd.sums import NOT_SEQUENCES, Number
from autograd.tracing import is_recording

Function = Callable[..., Any]
_NO_ARITHMETIC = {ops.add, ops.sub, ops.mul, ops.dot, ops.total}  # in their rules, so no overflow

# The inputs of the functions that are being differentiated further up the call stack.
_outer_inputs: ContextVar[tuple[Value, ...]] = ContextVar("outer_inputs", default=())


def slopes(ys: Sequence[Number], xs: Sequence[Value]) -> list[Sequence[float]]:
    """Return ∂y/∂x for each y and x: `backward`, with the gradients kept on the side."""
    edges = [
        (out, operand, local)
        for out in _graph(ys)[-2::-1]
        if out._op is not None
        for operand, local in zip(out.operands()[0], out.partials())
        if operand is not None and local != 0.0
    ]
    # With many results, as in a least-squares fit, a sweep forward from each x is quicker.
    # Past an infinity or a NaN the direction matters, and the answer must be `backward`'s.
    if len(ys) > len(xs) > 0 and all(math.isfinite(local) for _, _, local in edges):
        forward = [(operand, out, local) for out, operand, local in reversed(edges)]
        return list(zip(*[_sweep(x, forward, ys) for x in xs]))
    return [_sweep(y, edges, xs) for y in ys]


def _sweep(
    start: Number, edges: list[tuple[Value, Value, float]], ends: Sequence[Number]
) -> list[float]:
    """Return the sum over paths from `start` to each end, of the product along the path."""
    found = {start: 1.0}
    get = found.get
    for here, there, local in edges:
        if (slope := get(here, 0.0)) != 0.0:
            found[there] = get(there, 0.0) + local * slope
    return [get(end, 0.0) for end in ends]


def _graph(ys: Sequence[Number]) -> list[Value]:
    """List all that `ys` were computed from, oldest first, and last a node that joins them."""
    return ops.total(Value(0.0), *ys).graph()


def _slope_nodes(y: Number, xs: Sequence[Value]) -> list[Value]:
    """Return ∂y/∂x for each x as a graph: the same sweep, with the rules run on `Value`s."""
    varying: set[Value | None] = set(xs)
    path = []
    for out in y.graph() if isinstance(y, Value) else ():
        if not varying.isdisjoint(out.operands()[0]):
            varying.add(out)
            path.append(out)
    grads: dict[Any, Any] = {y: 1.0}
    for out in reversed(path):
        if out not in grads:
            continue
        upstream = grads[out]
        for operand, local in zip(out.operands()[0], _partial_nodes(out)):
            if operand in varying and not _is(local, 0.0):
                term = local if _is(upstream, 1.0) else upstream
                if not (_is(upstream, 1.0) or _is(local, 1.0)):
                    term = ops.times(local, upstream)
                grads[operand] = grads[operand] + term if operand in grads else term
    found = [grads.get(x, 0.0) for x in xs]
    return [slope if isinstance(slope, Value) else Value(slope) for slope in found]


def _is(x: Number, constant: float) -> bool:
    return not isinstance(x, Value) and x == constant


def _partial_nodes(out: Value) -> list[Any]:
    operands, numbers = out.operands()
    for v, then in zip((*operands, out), (*numbers, out._result)):
        if v is not None and v._data != then and not (math.isnan(then) and math.isnan(v._data)):
            raise ValueError(
                f"{v!r} was {then!r} when the graph was built; compute the result again"
            )
    inputs = [x if v is None else v for v, x in zip(operands, numbers)]
    if out._op in _NO_ARITHMETIC:
        return list(out._op.partials(out, *inputs))
    return lenient_partials(out._op, out, inputs)


@overload
def derivative(y: Number, x: Value) -> Value:
    ...


@overload
def derivative(y: Number, x: Iterable[Value]) -> list[Value]:
    ...


def derivative(y: Number, x: Value | Iterable[Value]) -> Value | list[Value]:
    """Return dy/dx as a `Value` that can be differentiated again; a list for a sequence `x`.

    >>> x = Value(2.0)
    >>> derivative(derivative(x**3, x), x).data
    12.0
    """
    xs = list(x) if isinstance(x, Iterable) else [x]
    for item in xs:
        if not isinstance(item, Value):
            raise TypeError(f"derivative needs Values to vary, got {type(item).__name__}")
    found = _slope_nodes(scalar(y, "derivative"), xs)
    return found[0] if isinstance(x, Value) else found


def scalar(y: Any, who: str) -> Number:
    """Return the one result that a function gave."""
    if getattr(y, "size", None) == 1:  # SciPy takes an array of one number as a scalar
        y = y.item()
    if isinstance(y, Value):
        return y
    if isinstance(y, Iterable) and not isinstance(y, str):
        raise TypeError(f"{who} needs one scalar result, got a sequence: use jacobian")
    return as_float(y, f"The result given to {who}")


def like(x: Any, values: list[Value]) -> Any:
    """Return `values` in an object array if `x` is an array, so that `f` may use NumPy."""
    import numpy as np

    return np.fromiter(values, object, len(values)) if hasattr(x, "__array__") else values[:]


def scalars(x: Any) -> list[Number]:
    """Return the point `x` as a list of floats and `Value`s."""
    flat = hasattr(x, "__iter__") and getattr(x, "ndim", 1) == 1
    if not flat or isinstance(x, NOT_SEQUENCES):
        raise TypeError(f"x must be a flat sequence of scalars, got {x!r:.60}")
    return [v if isinstance(v, float | Value) else as_float(v, f"x[{i}]") for i, v in enumerate(x)]


def _differentiate(f: Callable[[Any], list[Number]], x: Any) -> tuple[list[Any], Array]:
    """Return f's results at `x`, and a row of slopes for each."""
    import numpy as np

    given = scalars(x)
    # A given Value gets a node of its own, as f may also reach that Value by another road.
    xs = [v * 1.0 if isinstance(v, Value) else Value(v) for v in given]
    outer = _outer_inputs.get()
    token = _outer_inputs.set((*outer, *xs))
    try:
        ys = f(like(x, xs))
    finally:
        _outer_inputs.reset(token)
    # Floats would cut the graph that an enclosing derivative needs, so that case gets Values.
    nested = is_recording() or any(isinstance(v, Value) for v in given)
    if outer and not nested:
        nested = not set(outer).isdisjoint(_graph(ys))
    shape = len(ys), len(xs)
    if nested:
        return ys, np.array([_slope_nodes(y, xs) for y in ys], dtype=object).reshape(shape)
    values = [y.data if isinstance(y, Value) else y for y in ys]
    row = _private_backward(ys[0], xs) if len(ys) == 1 else None
    return values, np.array(row or slopes(ys, xs)).reshape(shape)


def _private_backward(y: Number, xs: list[Value]) -> list[float] | None:
    """Use `backward`, which is quickest, if no node is older than `xs` and so no one else's."""
    if not (xs and isinstance(y, Value)) or (nodes := y.graph())[0]._serial < xs[0]._serial:
        return None
    nodes += xs
    before = [v.grad for v in nodes]
    for x in xs:
        x.grad = 0.0
    y.backward()
    row = [x.grad for x in xs]
    for v, grad in zip(nodes, before):
        v.grad = grad
    return row


def value_and_grad(f: Function) -> Callable[..., tuple[Any, Array]]:
    """Return the function x ↦ (f(x), ∇f(x)), as `scipy.optimize.minimize(jac=True)` takes.

    >>> value_and_grad(lambda x: x[0] * x[1])([2, 3])
    (6.0, array([3., 2.]))
    """

    def evaluate(x: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Array]:
        ys, rows = _differentiate(lambda xs: [scalar(f(xs, *args, **kwargs), "grad")], x)
        return ys[0], rows[0]

    return evaluate


def grad(f: Function) -> Callable[..., Array]:
    """Return the function x ↦ ∇f(x).

    >>> grad(lambda x: x[0] ** 2)([3])
    array([6.])
    """
    both = value_and_grad(f)
    return lambda x, /, *args, **kwargs: both(x, *args, **kwargs)[1]


def results(y: Any, who: str) -> tuple[list[Number], tuple[int, ...]]:
    """Flatten what a function returned, and give its shape: () for a scalar."""
    import numpy as np

    array = np.array(y if not hasattr(y, "__next__") else list(y), dtype=object)
    name = f"A result for {who}"
    flat: list[Number] = [v if isinstance(v, Value) else as_float(v, name) for v in array.flat]
    return flat, array.shape


def jacobian(f: Function) -> Callable[..., Array]:
    """Return the function x ↦ J, where J[i, j] = ∂fᵢ/∂xⱼ. A scalar f gives its gradient.

    >>> jacobian(lambda x: [x[0] * x[1], x[1]])([2, 3])
    array([[3., 2.],
           [0., 1.]])
    """

    def evaluate(x: Any, /, *args: Any, **kwargs: Any) -> Array:
        shape: tuple[int, ...] = ()

        def flat(xs: Any) -> list[Number]:
            nonlocal shape
            ys, shape = results(f(xs, *args, **kwargs), "jacobian")
            return ys

        rows = _differentiate(flat, x)[1]
        return rows.reshape(*shape, rows.shape[1])

    return evaluate


def hessian(f: Function) -> Callable[..., Array]:
    """Return the function x ↦ H, where H[i, j] = ∂²f/∂xᵢ∂xⱼ.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([1, 3])
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(grad(f))
