"""`Value`, a number that remembers how it was computed, and the chain rule that runs back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Sequence
from itertools import count
from typing import Any, NoReturn

from autograd import ops
from autograd.copying import ancestors_first
from autograd.lenient import float_partials
from autograd.place import Place
from autograd.reals import as_float, is_real
from autograd.rule import TABLE, Op, Scalar
from autograd.tracing import is_recording, recordings, refuse

# Nodes are numbered as they are made. Operands exist before their result, so sorting by this
# number gives a topological order.
serials = count()
_by_age = operator.attrgetter("_serial")
_new = object.__new__

UNREACHED = float("0")  # a zero of its own, so that pictures can tell it from a computed 0.0
_USE_AN_OP = "To add a function, write Op(name, value, partials)"


def _unary(op: Op) -> Callable[[Value], Value]:
    """Make the method that computes `op(self)`."""
    value = op.value

    def method(self: Value) -> Value:
        out = _new(Value)
        out._a = a = self._data
        try:
            out._data = out._result = value(a)
        except (ArithmeticError, ValueError) as error:
            raise op.failure(error, (a,)) from None
        out._op = op
        out._left = self
        out._right = out._b = None
        out.grad = UNREACHED
        out._serial = next(serials)
        return out

    method.__name__, method.__qualname__ = op.name, f"Value.{op.name}"
    return method


def _binary(op: Op, *, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    """Make the method that computes `op(self, other)`, or `op(other, self)` if reflected."""
    value = op.value

    def method(self: Value, other: Any) -> Value:
        if type(other) is Value:
            b = other._data
        elif type(other) is float:
            b, other = other, None
        elif type(other) is int or is_real(other):
            b, other = float(other), None
        elif isinstance(other, Value):
            b = other._data
        else:
            return NotImplemented  # an ndarray then works element by element
        a = self._data
        if reflected:
            self, other, a, b = other, self, b, a
        out = _new(Value)
        try:
            out._data = out._result = value(a, b)
        except (ArithmeticError, ValueError) as error:
            raise op.failure(error, (a, b)) from None
        out._op = op
        out._left = self
        out._right = other
        out._a = a
        out._b = b
        out.grad = UNREACHED
        out._serial = next(serials)
        return out

    return method


def node(op: Op, result: float, operands: tuple[Value | None, ...], xs: tuple[float, ...]) -> Value:
    """Make a node of any number of operands, with `None` where an operand is a plain number."""
    out = _new(Value)
    out._data = out._result = result
    out._op = op
    out._left = operands
    out._a = xs
    out._right = out._b = None
    out.grad = UNREACHED
    out._serial = next(serials)
    return out


def split(xs: Sequence[Any], who: str) -> tuple[tuple[Value | None, ...], tuple[float, ...]]:
    """Separate `Value`s and plain numbers into the two tuples that `node` takes."""
    operands: list[Value | None] = []
    numbers = []
    for x in xs:
        if type(x) is float:
            operands.append(None)
            numbers.append(x)
        elif isinstance(x, Value):
            operands.append(x)
            numbers.append(x._data)
        else:
            operands.append(None)
            numbers.append(as_float(x, who))
    return tuple(operands), tuple(numbers)


def _comparison(test: Callable[[float, Any], bool]) -> Callable[[Value, Any], bool]:
    def method(self: Value, other: Any) -> Any:
        if isinstance(other, Value):
            return test(self.data, other.data)
        if not is_real(other):
            return NotImplemented
        return test(self.data, float(other))

    return method


class Value(Scalar):
    """One float64, and how it was computed.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> y.data, x.grad
    (15.0, 8.0)
    """

    # A node is one object, with no tuple or closure, because the garbage collector sets the pace.
    # `_left` and `_right` are its operands (None for a plain number). `_a`, `_b` and `_result`
    # are the numbers as they were, so writing `.data` later cannot change the gradient.
    # With many operands, `_left` and `_a` are tuples.
    __slots__ = (
        *("_data", "grad", "_op", "_left", "_right", "_a", "_b", "_result"),
        *("_serial", "_label", "place"),
    )
    _op: Any
    _left: Any
    _right: Value | None
    _a: Any
    _b: float | None
    _result: float
    place: Place  # set by `nn`, and absent on other nodes

    def __init__(self, data: float, *children: NoReturn, label: str = "") -> None:
        if children:
            raise TypeError(f"Value takes one number, and a label by name. {_USE_AN_OP}")
        self._data = data if type(data) is float else as_float(data, "Value")
        self.grad = UNREACHED
        self._op = None
        self._serial = next(serials)
        self._label = label

    def backward(self) -> None:
        """Add ∂self/∂leaf to each leaf's `.grad`, and set each inner node's `.grad` afresh."""
        if recordings:
            refuse("calls backward(), where derivative(y, x) would serve")
        if self._op is None:
            self.grad += 1.0
            return
        nodes = self._zero_inner_nodes()
        # Youngest first: a node's gradient is complete only when all its users have added theirs.
        nodes.sort(key=_by_age, reverse=True)
        self.grad = 1.0
        for out in nodes:
            # A zero on either side is skipped, so 0 × ∞ adds nothing: a ReLU that is off stays off.
            upstream = out.grad
            if upstream == 0.0:
                continue
            rule, left, right = out._op.partials, out._left, out._right
            try:
                if out._b is not None:
                    d_left, d_right = rule(out._result, out._a, out._b)
                elif type(left) is not tuple:
                    (d_left,) = rule(out._result, out._a)
                else:
                    for operand, local in zip(left, float_partials(out._op, out._result, out._a)):
                        if operand is not None and local != 0.0:
                            operand.grad += local * upstream
                    continue
            except (ArithmeticError, ValueError):
                partials = out.partials()  # the same rule, overflowing in place of raising
                d_left, d_right = partials[0], partials[-1]
            if left is not None and d_left != 0.0:
                left.grad += d_left * upstream
            if right is not None and d_right != 0.0:
                right.grad += d_right * upstream

    def _zero_inner_nodes(self) -> list[Value]:
        """Zero the gradient of each inner node under this one, and list them."""
        zero = abs(UNREACHED)  # a new object, so it also marks the nodes that this pass has seen
        nodes = [self]
        for out in nodes:
            v = out._left
            if out._b is None and type(v) is tuple:
                for v in out._left:
                    if v is not None and v._op is not None and v.grad is not zero:
                        v.grad = zero
                        nodes.append(v)
                continue
            if v is not None and v._op is not None and v.grad is not zero:
                v.grad = zero
                nodes.append(v)
            v = out._right
            if v is not None and v._op is not None and v.grad is not zero:
                v.grad = zero
                nodes.append(v)
        return nodes

    # Reading the graph

    @property
    def data(self) -> float:
        """The number itself."""
        if recordings:
            refuse("reads, compares or branches on a Value's data")
        return self._data

    @data.setter
    def data(self, data: float) -> None:
        if recordings:
            refuse("writes a Value's data")
        self._data = data if type(data) is float else as_float(data, "Value.data")

    @property
    def label(self) -> str:
        """The node's name in pictures and messages."""
        return getattr(self, "_label", "") or (self.place.name if hasattr(self, "place") else "")

    @label.setter
    def label(self, label: str) -> None:
        self._label = label

    @property
    def op(self) -> Op | None:
        """The op that made this node, or `None` on a leaf."""
        return self._op  # type: ignore[no-any-return]

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The operands, in order. A plain number appears as a new leaf."""
        return tuple(Value(x) if v is None else v for v, x in zip(*self.operands()))

    def operands(self) -> tuple[tuple[Value | None, ...], tuple[float, ...]]:
        """Return the operands (`None` for a plain number), and the numbers that they held."""
        if self._op is None:
            return (), ()
        if self._b is not None:
            return (self._left, self._right), (self._a, self._b)
        return (self._left, self._a) if type(self._left) is tuple else ((self._left,), (self._a,))

    def partials(self) -> Sequence[float]:
        """Return the local derivative with respect to each operand."""
        return float_partials(self._op, self._result, self.operands()[1]) if self._op else ()

    def graph(self, *, skip: Container[Value] = ()) -> list[Value]:
        """List this node and all that it was computed from, oldest first, stopping at `skip`."""
        if self in skip:
            return []
        nodes = [self]
        seen = {None, self}
        for out in nodes:
            if out._op is not None:
                for v in out._left if type(out._left) is tuple else (out._left, out._right):
                    if v not in seen and v not in skip:
                        seen.add(v)
                        nodes.append(v)
        nodes.sort(key=_by_age)
        return nodes

    def detach(self) -> Value:
        """Return the same number as a new leaf, so that no gradient flows back through it."""
        return ops.detach(self) if is_recording() else Value(self._data)

    # Building the graph

    def apply(self, op: Op, xs: Sequence[Any]) -> Value:
        if len(xs) == 1 and op in _METHODS:
            return _METHODS[op](self)
        operands, numbers = split(xs, op.name)
        return node(op, op.on_floats(numbers), operands, numbers)

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.sub), _binary(ops.sub, reflected=True)
    __mul__, __rmul__ = _binary(ops.mul), _binary(ops.mul, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.div), _binary(ops.div, reflected=True)
    _pow, _pow_const = _binary(ops.power), _binary(ops.pow_const)
    __rpow__ = _binary(ops.power, reflected=True)
    __neg__ = _unary(ops.neg)
    __abs__ = _unary(ops.absolute)

    def __pow__(self, other: Value | float) -> Value:
        return self._pow(other) if isinstance(other, Value) else self._pow_const(other)

    def __pos__(self) -> Value:
        return self

    conjugate = __pos__  # np.var and np.std ask for it

    def _refuse_closure(self, closure: object) -> NoReturn:
        raise AttributeError(f"A Value has no _backward. {_USE_AN_OP}")

    _backward = property(fset=_refuse_closure)

    exp = _unary(ops.exp)
    expm1 = _unary(ops.expm1)
    log = _unary(ops.log)
    log1p = _unary(ops.log1p)
    sqrt = _unary(ops.sqrt)
    sin = _unary(ops.sin)
    cos = _unary(ops.cos)
    tan = _unary(ops.tan)
    atan = arctan = _unary(ops.atan)  # np.arctan calls it by the second name
    tanh = _unary(ops.tanh)
    sigmoid = _unary(ops.sigmoid)
    softplus = _unary(ops.softplus)
    relu = _unary(ops.relu)
    leaky_relu = _unary(ops.leaky_relu)
    gelu = _unary(ops.gelu)

    # Behaving as a number. Comparisons go by number, and hashing by identity.

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> NoReturn:
        refuse("turns a Value into a plain number")
        raise TypeError(
            "a Value cannot become a float without leaving the graph: "
            "write v.exp() in place of math.exp(v), or v.data for the bare number"
        )

    __int__ = __float__

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        if is_recording():
            return "Value(being recorded)"
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data!r}, grad={self.grad!r}{label})"

    def __getstate__(self) -> tuple[object, ...]:
        refuse("copies or pickles a Value")
        state: Any = super().__getstate__()
        attributes, slots = state
        if self.grad is UNREACHED:
            del slots["grad"]
        return ancestors_first(self) if self._op else (), slots | (attributes or {})

    def __setstate__(self, state: tuple[object, dict[str, Any]]) -> None:
        self.grad = UNREACHED
        for name, content in state[1].items():
            setattr(self, name, content)
        self._serial = next(serials)


_METHODS: dict[Op, Callable[[Value], Value]] = {
    op: getattr(Value, name) for name, op in TABLE.items() if name in vars(Value)
}
del _METHODS[ops.detach]
