"""Writes LLVM IR as text: functions, loops, integers and memory.

Every function's first argument is the workspace, `%w`, and an address is an index into it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

PIECE = 400_000  # characters of IR


class Int:
    """A 64-bit integer known only at run time, plus a constant that is kept apart."""

    def __init__(self, code: Function, name: str, plus: int = 0) -> None:
        self.code, self.name, self.plus = code, name, plus

    def __str__(self) -> str:
        return self.code.let(f"add i64 {self.name}, {self.plus}") if self.plus else self.name

    def __add__(self, other: Index) -> Int:
        if isinstance(other, int):
            return Int(self.code, self.name, self.plus + other)
        return self.code.integer(f"add i64 {self.name}, {other.name}") + self.plus + other.plus

    def __sub__(self, other: Index) -> Int:
        return self.code.integer(f"sub i64 {self}, {other}")

    def __mul__(self, other: int) -> Int:
        return self.code.integer(f"mul i64 {self.name}, {other}") + self.plus * other

    __radd__, __rmul__ = __add__, __mul__


Index: TypeAlias = Int | int


def vector(lanes: int, kind: str = "double") -> str:
    """Return the type of `lanes` numbers."""
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


class Module:
    """The functions of one program, and the table of addresses that its loops read."""

    def __init__(self, *, optimise: bool = True) -> None:
        self.optimise = optimise
        self.declarations: dict[str, None] = {}
        self.functions: dict[str, str] = {}  # name by text, so identical functions are shared
        self.table: list[int] = []
        self.callbacks: list[tuple[Callable[..., float], int]] = []  # each with its arity

    def define(self, code: Function, returns: str = "void", parameters: str = "") -> str:
        """Add a finished function and return its name."""
        parameters = parameters or ", ".join(
            ["double* %w", *(f"i64 {arg}" for arg in code.arguments)]
        )
        body = "\n".join([*code.variables, *code.lines] + ["ret void"] * (returns == "void"))
        text = f"{returns} @NAME({parameters}) nounwind {{\n{body}\n}}"
        return self.functions.setdefault(text, f"@f{len(self.functions)}")

    def tabulate(self, entries: Sequence[int]) -> int:
        """Add entries to the table and return where they start."""
        self.table += entries
        return len(self.table) - len(entries)

    def pieces(self) -> Iterator[str]:
        """Yield the program in pieces that LLVM is soon done with, so that Ctrl-C is heard."""
        declared, defined, size = list(self.declarations), [], 0
        for count, (text, name) in enumerate(self.functions.items(), 1):
            defined.append(text.replace("@NAME", name))
            size += len(text)
            if size > PIECE or count == len(self.functions):
                yield "\n".join([*declared, *(f"define {text}" for text in defined)])
                declared += [f"declare {text.partition(' {')[0]}" for text in defined]
                defined, size = [], 0


class Function:
    """One function, as it is being written."""

    def __init__(self, module: Module, arguments: int = 0) -> None:
        self.module = module
        self.workspace = "%w"
        self.arguments = [Int(self, f"%a{i}") for i in range(arguments)]
        self.variables: list[str] = []
        self.lines: list[str] = []
        self.known: dict[str, str] = {}
        self.count = 0

    def fresh(self) -> str:
        self.count += 1
        return f"%r{self.count}"

    def do(self, text: str) -> None:
        self.lines.append(text)

    def get(self, text: str) -> str:
        """Write an instruction and return the name of its result."""
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def let(self, text: str) -> str:
        """`get`, for an instruction that does not read memory and so need not be repeated."""
        if text not in self.known:
            self.known[text] = self.get(text)
        return self.known[text]

    def call(self, name: str, *arguments: Index) -> None:
        listed = "".join(f", i64 {argument}" for argument in arguments)
        self.do(f"call void {name}(double* {self.workspace}{listed})")

    def pointer(self, at: Index, kind: str, base: str = "", unit: str = "double") -> str:
        """Return a pointer to a `kind`, which lies `at` units after `base`."""
        base = base or self.workspace
        for part in (at.name, at.plus) if isinstance(at, Int) else (at,):
            if part:
                base = self.let(f"getelementptr {unit}, {unit}* {base}, i64 {part}")
        return base if kind == unit else self.let(f"bitcast {unit}* {base} to {kind}*")

    def load(self, kind: str, pointer: str) -> str:
        return self.get(f"load {kind}, {kind}* {pointer}, align 1")

    def store(self, kind: str, value: object, pointer: str) -> None:
        self.do(f"store {kind} {value}, {kind}* {pointer}, align 1")

    def variable(self, kind: str, value: object) -> str:
        """Return a pointer to a new local variable. LLVM keeps it in a register."""
        name = self.fresh()
        self.variables.append(f"{name} = alloca {kind}")
        self.store(kind, value, name)
        return name

    def load_int(self, pointer: str) -> Int:
        return Int(self, self.load("i64", pointer))

    def select(self, a: Index, test: str, b: Index, then: Index, otherwise: Index) -> Int:
        condition = self.let(f"icmp {test} i64 {a}, {b}")
        return self.integer(f"select i1 {condition}, i64 {then}, i64 {otherwise}")

    def least(self, a: Index, b: Index) -> Int:
        return self.select(a, "slt", b, a, b)

    def label(self) -> str:
        """Mark a place that a loop can go back to."""
        name = self.fresh()
        self.do(f"br label {name}\n{name[1:]}:")
        return name

    @contextmanager
    def when(self, a: Index, test: str, b: Index, *, back_to: str = "") -> Iterator[None]:
        """Write the body of an `if`, or of a loop that goes `back_to` a label."""
        body, after = self.fresh(), self.fresh()
        condition = self.get(f"icmp {test} i64 {a}, {b}")
        self.do(f"br i1 {condition}, label {body}, label {after}\n{body[1:]}:")
        outside = self.known.copy()
        yield
        self.known = outside
        self.do(f"br label {back_to or after}\n{after[1:]}:")

    def range(self, start: Index, stop: Index, step: int = 1, unroll: int = 1) -> Iterator[Index]:
        """Write a loop, whose body is what the caller writes. A few turns are written out."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= unroll * step:
            yield from range(start, stop, step)
            return
        counter, top = self.variable("i64", start), self.label()
        index = self.load_int(counter)
        with self.when(index, "slt", stop, back_to=top):
            yield index
            self.store("i64", index + step, counter)

    def subroutine(self, write: Callable[..., None], *arguments: Index) -> None:
        """Call a new function, whose body is written by `write(code, *its_arguments)`."""
        code = Function(self.module, len(arguments))
        write(code, *code.arguments)
        self.call(self.module.define(code), *arguments)

    def integer(self, text: str) -> Int:
        return Int(self, self.let(text))
