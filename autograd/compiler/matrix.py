"""The one matrix product that serves a layer's forward pass and both of its gradients."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from autograd.compiler.ir import Function, Index
from autograd.compiler.machine import host
from autograd.compiler.registers import Lanes, Register

DEPTH = 128  # terms summed before moving on, so that what they read stays in the nearest cache


@dataclass(frozen=True)
class Product:
    """C[m, n] = Σₖ A[m, k] B[k, n]. Rows of B and C are vectors; A is read a number at a time."""

    shape: tuple[int, int, int]  # the ranges of m, n and k
    a_strides: tuple[int, int]
    b_stride: int
    c_stride: int
    lanes: int
    accumulate: bool = True  # add to what C holds

    def write(self, code: Function, a: Index, b: Index, c: Index) -> None:
        """Write the loops, over blocks of C that just fill the registers."""
        rows, columns, depth = self.shape
        registers = host().registers
        vectors = min(columns // self.lanes, max(registers // 8, 8 // rows))
        height = min(rows, 8, max(1, (registers - 2 - vectors) // vectors))
        if not self.accumulate:
            for m in code.range(0, rows):
                for n in code.range(0, columns, self.lanes):
                    Lanes(code, self.lanes).store(0.0, c + m * self.c_stride + n)
        for k in code.range(0, depth, DEPTH):
            terms = depth if depth <= DEPTH else code.least(DEPTH, k * -1 + depth)
            for m, tall in _blocks(code, rows, height):
                for n, wide in _blocks(code, columns, vectors * self.lanes):
                    self._block(
                        code,
                        a + m * self.a_strides[0] + k * self.a_strides[1],
                        b + k * self.b_stride + n,
                        c + m * self.c_stride + n,
                        (tall, wide, terms),
                    )

    def _block(
        self, code: Function, a: Index, b: Index, c: Index, shape: tuple[int, int, Index]
    ) -> None:
        v, (tall, wide, terms) = Lanes(code, self.lanes), shape
        cells = {
            (m, n): c + m * self.c_stride + n for m in range(tall) for n in range(0, wide, v.count)
        }
        sums = {cell: code.variable(v.kind, v.load(at)) for cell, at in cells.items()}
        for k in code.range(0, terms):
            row = {n: v.load(b + k * self.b_stride + n) for n in range(0, wide, v.count)}
            for m in range(tall):
                factor = v.broadcast(a + k * self.a_strides[1] + m * self.a_strides[0])
                for n, x in row.items():
                    so_far = Register(v, code.load(v.kind, sums[m, n]))
                    code.store(v.kind, v.fma(factor, x, so_far), sums[m, n])
        for cell, at in cells.items():
            v.store(Register(v, code.load(v.kind, sums[cell])), at)


def _blocks(code: Function, count: int, size: int) -> Iterator[tuple[Index, int]]:
    """Loop over the whole blocks in `count`, then the rest: yield each one's start and size."""
    rest = count % size
    for start in code.range(0, count - rest, size):
        yield start, size
    if rest:
        yield count - rest, rest
