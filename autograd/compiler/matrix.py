"""The one matrix product that serves a layer's forward pass and both of its gradients."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from autograd.compiler.ir import Function, Index
from autograd.compiler.machine import host
from autograd.compiler.registers import Lanes, Variable

DEPTH = 64  # terms summed before moving on, so that what they read stays in the nearest cache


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
        height, vectors = _best_block(rows, columns // self.lanes)
        for k in code.range(0, depth, DEPTH):
            terms: Index = depth if depth <= DEPTH else code.least(DEPTH, k * -1 + depth)
            for m, tall in _blocks(code, rows, height):
                for n, wide in _blocks(code, columns, vectors * self.lanes):
                    self._block(
                        code,
                        a + m * self.a_strides[0] + k * self.a_strides[1],
                        b + k * self.b_stride + n,
                        c + m * self.c_stride + n,
                        (tall, wide, terms),
                        1 if self.accumulate else k,
                    )

    def _block(
        self,
        code: Function,
        a: Index,
        b: Index,
        c: Index,
        shape: tuple[int, int, Index],
        add: Index,
    ) -> None:
        v, (tall, wide, terms) = Lanes(code, self.lanes), shape
        cells = {
            (m, n): c + m * self.c_stride + n for m in range(tall) for n in range(0, wide, v.count)
        }
        sums = {cell: Variable(v) for cell in cells}
        with code.when(add, "ne", 0):
            for cell, at in cells.items():
                sums[cell].set(v.load(at))
        for k in code.range(0, terms):
            row = {n: v.load(b + k * self.b_stride + n) for n in range(0, wide, v.count)}
            for m in range(tall):
                factor = v.broadcast(a + k * self.a_strides[1] + m * self.a_strides[0])
                for n, x in row.items():
                    sums[m, n].set(v.fma(factor, x, sums[m, n].get()))
        for cell, at in cells.items():
            v.store(sums[cell].get(), at)


def _best_block(rows: int, vectors: int) -> tuple[int, int]:
    """Return the rows and vectors of the block that covers C soonest and fits the registers."""

    def cost(block: tuple[int, int]) -> float:
        # A turn takes at least a multiply-add's latency, which is worth eight of them.
        return sum(
            down * across * (max(8, tall * wide) + (tall + wide) / 4)
            for down, tall in ((rows // block[0], block[0]), (1, rows % block[0]))
            for across, wide in ((vectors // block[1], block[1]), (1, vectors % block[1]))
            if tall and wide
        )

    blocks = product(range(1, min(rows, 8) + 1), range(1, min(vectors, 8) + 1))
    # Besides the sums, a row of B (unless each is used once) and a number of A need registers.
    fit = [(h, w) for h, w in blocks if h * w + (w if h > 1 else 0) < host().registers]
    return min(fit, key=cost)


def _blocks(code: Function, count: int, size: int) -> Iterator[tuple[Index, int]]:
    """Loop over the whole blocks in `count`, then the rest: yield each one's start and size."""
    rest = count % size
    for start in code.range(0, count - rest, size):
        yield start, size
    if rest:
        yield count - rest, rest
