"""A scalar autograd engine: build an expression from `Value`s and call `.backward()`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autograd.calculus import derivative, grad, hessian, jacobian, value_and_grad
from autograd.checking import gradcheck
from autograd.engine import Value
from autograd.ops import (
    atan,
    cos,
    exp,
    expm1,
    gelu,
    leaky_relu,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    sigmoid,
    sin,
    softplus,
    sqrt,
    tan,
    tanh,
    where,
)
from autograd.rule import Op
from autograd.sums import dot, logsumexp, mean, total
from autograd.tracing import TraceError

if TYPE_CHECKING:
    from autograd.compiler import Program, compile
    from autograd.drawing import Drawing, draw, explain

__all__ = [
    "Value", "Op", "TraceError",
    "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "atan",
    "tanh", "sigmoid", "softplus", "relu", "leaky_relu", "gelu",
    "maximum", "minimum", "where", "dot", "total", "mean", "logsumexp",
    "derivative", "grad", "value_and_grad", "jacobian", "hessian", "gradcheck",
    "compile", "Program", "draw", "Drawing", "explain",
]  # fmt: skip

# These load on first use, which keeps `import autograd` quick.
_LAZY = dict.fromkeys(["compile", "Program"], "compiler")
_LAZY |= dict.fromkeys(["draw", "Drawing", "explain"], "drawing")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'autograd' has no attribute {name!r}")
        return getattr(import_module(f"autograd.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
