"""A recorded function: a flat list of steps."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from autograd.engine import Value
from autograd.rule import Op

# A step is an op and references to its operands. A reference r >= 0 is a number that varies by
# row: the inputs, then each step's result. A reference r < 0 is one that all rows share: ~r
# counts through the leaves, then the constants.
Step = tuple[Op, tuple[int, ...]]


@dataclass
class Tape:
    """A recorded function."""

    width: int  # the number of inputs
    leaves: list[Value]  # that the function closes over
    constants: list[float]
    steps: list[Step]
    outputs: list[int]
    guards: list[int]  # steps that are kept only because they may raise
    shape: tuple[int, ...]  # of the outputs

    def constant(self, ref: int) -> float | None:
        """Return the constant that `ref` refers to, if it is one."""
        return self.constants[~ref - len(self.leaves)] if ~ref >= len(self.leaves) else None

    def add_constant(self, number: float) -> int:
        self.constants.append(number)
        return -len(self.leaves) - len(self.constants)

    def add_step(self, op: Op, refs: Sequence[int]) -> int:
        self.steps.append((op, tuple(refs)))
        return self.width + len(self.steps) - 1

    def form(self) -> Hashable:
        """Return all that decides the machine code: everything but which the leaves are."""
        steps = tuple([(op.name, refs) for op, refs in self.steps])
        constants = tuple(map(float.hex, self.constants))
        return self.width, len(self.leaves), constants, steps, tuple(self.outputs), self.shape

    def replay(self, xs: Sequence[Any]) -> list[Any]:
        """Run the steps on the plain engine."""
        known, shared = list(xs), [*self.leaves, *self.constants]

        def look_up(ref: int) -> Any:
            return known[ref] if ref >= 0 else shared[~ref]

        for op, refs in self.steps:
            known.append(op(*map(look_up, refs)))
        return [look_up(ref) for ref in self.outputs]
