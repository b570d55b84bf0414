"""A kind of number that writes instructions. Running a rule on it compiles the rule."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NoReturn, TypeAlias

from autograd import ops
from autograd.compiler import vector_math
from autograd.compiler.ir import Function, Index, vector
from autograd.compiler.layout import CALLBACK
from autograd.lenient import CAN_RAISE, LenientOp, Operators, float_partials, one_each
from autograd.reals import as_float
from autograd.rule import Op
from autograd.tracing import Guard

_C_LIBRARY = {
    getattr(math, name): name
    for name in "exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh erf erfc".split()
}


class Register(Operators):
    """One vector of doubles in the code being written. Its load may wait until it is used."""

    __slots__ = ("lanes", "source", "gate")

    def __init__(self, lanes: Lanes, source: str | Callable[[], Register]) -> None:
        self.lanes, self.source = lanes, source
        self.gate = ""  # if this is a ReLU's slope, the condition under which it is 1

    def __str__(self) -> str:
        if not isinstance(self.source, str):
            self.source = str(self.source())
        return self.source

    def apply(self, op: Op, xs: Sequence[Any]) -> Any:
        y = self.lanes.evaluate(op, xs)
        if op in CAN_RAISE:
            self.lanes.risky.append(y)
        return y

    def _opaque(self, *_: object) -> NoReturn:
        self.lanes.peeked = True
        raise TypeError("a register has no number to look at")

    __bool__ = __float__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _opaque


Operand: TypeAlias = Register | float


class Lanes:
    """Writes arithmetic on vectors of `count` doubles into a function."""

    def __init__(self, code: Function, count: int) -> None:
        self.code, self.count = code, count
        self.kind = vector(count)
        self.peeked = False
        self.risky: list[Operand] = []  # results of the ops that may raise, within rules

    def text(self, x: Operand) -> str:
        if isinstance(x, Register):
            return str(x)
        return self.splat("double", "0x" + struct.pack(">d", x).hex())

    def splat(self, kind: str, constant: object) -> str:
        if self.count == 1:
            return str(constant)
        return "<" + ", ".join([f"{kind} {constant}"] * self.count) + ">"

    def let(self, text: str) -> Register:
        return Register(self, self.code.let(text))

    # Memory

    def load(self, at: Index) -> Register:
        return Register(self, self.code.load(self.kind, self.code.pointer(at, self.kind)))

    def store(self, x: Operand, at: Index) -> None:
        self.code.store(self.kind, self.text(x), self.code.pointer(at, self.kind))

    def broadcast(self, at: Index) -> Register:
        """Load one double into every lane."""
        return self.repeat(self.code.load("double", self.code.pointer(at, "double")))

    # Moving numbers between lanes

    def repeat(self, scalar: object) -> Register:
        if self.count == 1:
            return Register(self, str(scalar))
        first = self.let(f"insertelement {self.kind} undef, double {scalar}, i32 0")
        return self.shuffle(first, first, [0] * self.count)

    def below(self, count: Index) -> str:
        """Return the condition that holds in the first `count` lanes."""
        limit = self.repeat(self.code.let(f"sitofp i64 {count} to double"))
        return self.test(self.pack([f"{i}.0" for i in range(self.count)]), "olt", limit)

    def shuffle(self, a: Register, b: Register, picks: Sequence[int]) -> Register:
        mask = f"{vector(self.count, 'i32')} <{', '.join(f'i32 {i}' for i in picks)}>"
        return self.let(f"shufflevector {self.kind} {a}, {self.kind} {b}, {mask}")

    def transpose(self, rows: Sequence[Register]) -> list[Register]:
        """Transpose a square of numbers, by swapping ever larger blocks."""
        rows, n, size = list(rows), self.count, 1
        while size < n:
            low = [i - size + n if i & size else i for i in range(n)]
            for i in range(n):
                if not i & size:
                    a, b = rows[i], rows[i + size]
                    rows[i] = self.shuffle(a, b, low)
                    rows[i + size] = self.shuffle(a, b, [pick + size for pick in low])
            size *= 2
        return rows

    def pack(self, scalars: Sequence[str]) -> Register:
        whole = "undef"
        for i, x in enumerate(scalars):
            if self.count > 1:
                x = self.code.let(f"insertelement {self.kind} {whole}, double {x}, i32 {i}")
            whole = x
        return Register(self, whole)

    def unpack(self, x: Operand) -> list[str]:
        if self.count == 1:
            return [self.text(x)]
        whole = f"extractelement {self.kind} {self.text(x)}"
        return [self.code.let(f"{whole}, i32 {i}") for i in range(self.count)]

    # Instructions

    def binary(self, name: str, a: Operand, b: Operand) -> Register:
        return self.let(f"{name} {self.kind} {self.text(a)}, {self.text(b)}")

    def test(self, a: Operand, how: str, b: Operand) -> str:
        return self.code.let(f"fcmp {how} {self.kind} {self.text(a)}, {self.text(b)}")

    def select(self, condition: str, a: Operand, b: Operand) -> Register:
        sides = f"{self.kind} {self.text(a)}, {self.kind} {self.text(b)}"
        return self.let(f"select {vector(self.count, 'i1')} {condition}, {sides}")

    def call(self, name: str, kind: str, texts: Sequence[str]) -> str:
        """Call a function of LLVM's or the C library's."""
        declaration = f"declare {kind} @{name}({', '.join([kind] * len(texts))})"
        self.code.module.declarations[f"{declaration} readnone nounwind willreturn"] = None
        return self.code.let(f"call {kind} @{name}({', '.join(f'{kind} {t}' for t in texts)})")

    def intrinsic(self, name: str, *xs: Operand) -> Register:
        suffix = "f64" if self.count == 1 else f"v{self.count}f64"
        texts = [self.text(x) for x in xs]
        return Register(self, self.call(f"llvm.{name}.{suffix}", self.kind, texts))

    def fma(self, a: Operand, b: Operand, c: Operand) -> Register:
        """Return a × b + c, in one instruction where the processor has it."""
        if not self.code.module.optimise:  # LLVM's quick path does not know the fused form
            return self.binary("fadd", self.binary("fmul", a, b), c)
        return self.intrinsic("fmuladd", a, b, c)

    def library(self, name: str, *xs: Operand) -> Register:
        """Call a function of the C library's on each lane, or our vector form of it."""
        if self.count == 1 or name not in vector_math.FUNCTIONS:
            return self.pack([self.call(name, "double", x) for x in zip(*map(self.unpack, xs))])
        lanes = Lanes(Function(self.code.module), self.count)
        y = vector_math.FUNCTIONS[name](lanes, Register(lanes, "%x"))
        lanes.code.do(f"ret {self.kind} {y}")
        function = self.code.module.define(lanes.code, self.kind, f"{self.kind} %x")
        return self.let(f"call {self.kind} {function}({self.kind} {self.text(xs[0])}) readnone")

    def callback(self, function: Callable[..., float], xs: Sequence[Operand]) -> Register:
        """Call a Python function on each lane, passing it its number and its arguments."""
        code, kind, ys = self.code, "double (double*)*", []
        number = f"{len(code.module.callbacks)}.0"
        code.module.callbacks.append((function, len(xs)))
        target, message = code.load(kind, code.pointer(CALLBACK, kind)), code.fresh()
        code.variables.append(f"{message} = alloca double, i64 {len(xs) + 1}")
        for lane in zip(*map(self.unpack, xs)):
            for i, x in enumerate((number, *lane)):
                code.store("double", x, code.pointer(i, "double", message))
            ys.append(code.get(f"call double {target}(double* {message})"))
        return self.pack(ys)

    # Ops

    def evaluate(self, op: Op, xs: Sequence[Any]) -> Operand:
        """Write `op(*xs)`. Where Python would raise, the result is NaN or infinite."""
        xs = [_operand(x) for x in xs]
        strict = op.strict if isinstance(op, LenientOp) else op
        if strict in _INSTRUCTIONS:
            return _INSTRUCTIONS[strict](self, *xs)
        if isinstance(op, Guard):
            return self.select(self.test(xs[0], "oge", 0.0), 0.0, math.nan)
        if len(xs) == 1 and strict.value in _C_LIBRARY:
            return self.library(_C_LIBRARY[strict.value], *xs)
        registers = [x if isinstance(x, Register) else Register(self, self.text(x)) for x in xs]
        seen = self._see_into(strict, lambda: [strict.value(*registers)])
        return seen[0] if seen else self.callback(op, xs)

    def partials(self, op: Op, y: Operand, xs: Sequence[Operand]) -> Sequence[Operand]:
        """Write `op`'s local derivatives."""

        def later(i: int) -> Register:
            return Register(
                self, lambda: self.callback(lambda y, *xs: float_partials(op, y, xs)[i], (y, *xs))
            )

        seen = self._see_into(op, lambda: one_each(op, op.partials(y, *xs), len(xs)))
        return seen or [later(i) for i in range(len(xs))]

    def _see_into(self, op: Op, rule: Callable[[], Sequence[Any]]) -> list[Operand] | None:
        """Run one of `op`'s rules on registers, or return None if it needs real numbers."""
        outer, self.peeked, start = self.peeked, False, len(self.risky)
        try:
            ys = [_operand(y) for y in rule()]
            # A user's rule may catch an error and give some other answer, so those become NaN.
            for risk in () if op.built_in else self.risky[start:]:
                ys = [self.fma(risk, 0.0, y) for y in ys]
            return None if self.peeked else ys
        except Exception:  # the callback meets any real error again, and the plain engine too
            return None
        finally:
            self.peeked = outer


class Variable:
    """A vector that a loop can change. It starts at zero."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes, self.pointer = lanes, lanes.code.variable(lanes.kind, "zeroinitializer")

    def get(self) -> Register:
        return Register(self.lanes, self.lanes.code.load(self.lanes.kind, self.pointer))

    def set(self, x: Register) -> None:
        self.lanes.code.store(self.lanes.kind, x, self.pointer)


def _operand(x: Any) -> Operand:
    return x if isinstance(x, Register | float) else as_float(x, "An op")


def _power(lanes: Lanes, x: Operand, n: Operand) -> Operand:
    if isinstance(n, float):
        if n == 0.5:
            return lanes.intrinsic("sqrt", x)
        if n in range(9):
            y: Operand = 1.0
            for _ in range(int(n)):
                y = lanes.binary("fmul", y, x)
            return y
        if n == -1.0:
            return lanes.binary("fdiv", 1.0, x)
    return lanes.library("pow", x, n)


def _step(lanes: Lanes, x: Operand) -> Register:
    y = lanes.select(lanes.test(x, "ogt", 0.0), 1.0, _relu(lanes, x))
    y.gate = lanes.test(x, "ugt", 0.0)
    return y


def _relu(lanes: Lanes, x: Operand) -> Register:
    return lanes.select(lanes.test(0.0, "ogt", x), 0.0, x)


def _times(lanes: Lanes, a: Operand, b: Operand) -> Register:
    if isinstance(a, Register) and a.gate:
        return lanes.select(a.gate, b, 0.0)
    product = lanes.binary("fmul", a, b)
    for x in (a, b):
        product = lanes.select(lanes.test(x, "une", 0.0), product, 0.0)
    return product


def _extreme(how: str) -> Callable[..., Register]:
    def write(lanes: Lanes, a: Operand, b: Operand) -> Register:
        winner = lanes.select(lanes.test(a, how, b), a, b)
        return lanes.select(lanes.test(a, "uno", a), a, winner)

    return write


def _peak(lanes: Lanes, *xs: Operand) -> Operand:
    return reduce(lambda a, b: lanes.select(lanes.test(b, "ogt", a), b, a), xs)


def _dot(lanes: Lanes, *xs: Operand) -> Operand:
    y = xs[-1]
    for w, x in zip(xs, xs[len(xs) // 2 : -1]):
        y = lanes.fma(w, x, y)
    return y


# The ops whose `value` is an instruction or has a branch. The rest are made of these.
_INSTRUCTIONS: dict[Op, Callable[..., Operand]] = {
    ops.add: lambda v, a, b: v.binary("fadd", a, b),
    ops.sub: lambda v, a, b: v.binary("fsub", a, b),
    ops.mul: lambda v, a, b: v.binary("fmul", a, b),
    ops.div: lambda v, a, b: v.binary("fdiv", a, b),
    ops.neg: lambda v, x: v.let(f"fneg {v.kind} {v.text(x)}"),
    ops.absolute: lambda v, x: v.intrinsic("fabs", x),
    ops.sqrt: lambda v, x: v.intrinsic("sqrt", x),
    ops.power: _power,
    ops.pow_const: _power,
    ops.relu: _relu,
    ops.step: _step,
    ops.times: _times,
    ops.maximum: _extreme("ogt"),
    ops.minimum: _extreme("olt"),
    ops.where: lambda v, c, a, b: v.select(v.test(c, "ogt", 0.0), a, b),
    ops.equal: lambda v, a, b: v.select(v.test(a, "oeq", b), 1.0, 0.0),
    ops.compare: lambda v, a, b: v.select(
        v.test(a, "oeq", b), 0.0, _step(v, v.binary("fsub", a, b)) * 2.0 - 1.0
    ),
    ops.total: lambda v, *xs: reduce(lambda a, b: v.binary("fadd", a, b), xs or [0.0]),
    ops.peak: _peak,
    ops.dot: _dot,
}
