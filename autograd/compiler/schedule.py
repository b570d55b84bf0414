"""Sorts a tape's steps into stages, and decides where each number lives.

The code works on a tile of rows at once. A number that varies by row has a slot with one lane for
each row of the tile. Leaves and constants are the same for all rows and live in one vector, theta.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd import ops
from autograd.compiler.machine import host
from autograd.compiler.simplify import ROW, simplify
from autograd.compiler.tape import Step, Tape
from autograd.reals import Array

LOOP_SIZE = 10  # a run of one op becomes a loop from this many steps up
BLOCK_SIZE = 400  # operands in a block of unrolled code; LLVM is slower than linear within one


@dataclass
class Unrolled:
    """Steps that are written out one after another."""

    refs: list[int]


@dataclass
class Loop:
    """Independent steps with one op and the same kinds of operand."""

    refs: list[int]


@dataclass
class Matrix:
    """Dots that share their inputs. Its weights lie in theta as [input][output], padded."""

    inputs: list[int]
    refs: list[int]
    weights: Array  # ~ of each reference
    trained: bool = False
    start: int = 0  # in theta


def round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


class Schedule:
    """The stages that compute a tape, and its gradient for the inputs or the first leaves."""

    def __init__(self, tape: Tape, trained: int = 0, *, of_inputs: bool = False) -> None:
        self.tape = tape = simplify(tape)
        self.pad, self.trained = host().lanes, trained
        self.slots = {ref: ref for ref in range(tape.width)}
        self.slot_count = tape.width
        self.matrices = self._find_matrices()
        self.outputs = self._side_by_side(tape.outputs)
        self.active = set(range(-trained, tape.width if of_inputs else 0))
        self.stages = self._sort()
        self._lay_out_theta()
        # The cost of a row in multiply-adds, with a generous price for a step outside a matrix.
        self.work = 1 + sum(len(refs) // 2 if op is ROW else 20 for op, refs in tape.steps)

    def step(self, ref: int) -> Step:
        return self.tape.steps[ref - self.tape.width]

    def slot(self, ref: int) -> int:
        """Return the slot of a varying number. One that stays in a register never gets one."""
        if ref not in self.slots:
            self.slots[ref] = self.slot_count
            self.slot_count += 1
        return self.slots[ref]

    def _side_by_side(self, refs: Sequence[int]) -> list[int]:
        """Give `refs` consecutive slots, by way of copies if they cannot have them."""
        slots = [self.slots.get(ref, -1) for ref in refs]
        if slots[0] >= 0 and slots == list(range(slots[0], slots[0] + len(refs))):
            return list(refs)
        if max(slots) >= 0 or min(refs) < 0 or len(set(refs)) < len(refs):
            refs = [self.tape.add_step(ops.total, [ref]) for ref in refs]
        for ref in refs:
            self.slot(ref)
        return list(refs)

    def _find_matrices(self) -> list[Matrix]:
        layers = defaultdict(list)
        for ref, (op, refs) in enumerate(self.tape.steps, self.tape.width):
            if op is ROW:
                layers[refs[len(refs) // 2 :]].append(ref)
        matrices = []
        for xs, rows in layers.items():
            weights = ~np.array([self.step(ref)[1][: len(xs)] for ref in rows]).T
            matrices.append(Matrix(self._side_by_side(xs), self._side_by_side(rows), weights))
            self.slot_count += -len(rows) % self.pad
        return matrices

    def _sort(self) -> list[Unrolled | Loop | Matrix]:
        """Group like steps at the same depth. Also find the steps that gradients pass through."""
        tape, active = self.tape, self.active
        matrix_of = {ref: matrix for matrix in self.matrices for ref in matrix.refs}
        depth: dict[int, int] = {}
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)

        def visit(ref: int) -> None:
            op, refs = self.step(ref)
            depth[ref] = 1 + max([depth.get(r, 0) for r in refs], default=0)
            if op.partials is not ops.flat and not active.isdisjoint(refs):
                active.add(ref)
            exponent = refs[1] if op.partials is ops.pow_const.partials else None
            kinds = tuple([(r < 0, r in active) for r in refs])
            groups[depth[ref], op, exponent, kinds].append(ref)

        for ref in range(tape.width, tape.width + len(tape.steps)):
            matrix = matrix_of.get(ref)
            if matrix is None and ref not in depth:
                visit(ref)
            elif matrix is not None and ref == matrix.refs[0]:
                for copy in matrix.inputs:
                    if copy > ref and copy not in depth:
                        visit(copy)
                below = 1 + max(depth.get(r, 0) for r in matrix.inputs)
                depth.update(dict.fromkeys(matrix.refs, below))
                matrix.trained = bool(matrix.weights.min() < self.trained)
                if matrix.trained or not active.isdisjoint(matrix.inputs):
                    active.update(matrix.refs)
                groups[below, ROW, ref] = matrix.refs

        stages: list[Unrolled | Loop | Matrix] = []
        room = 0
        for (_, op, *_), refs in sorted(groups.items(), key=lambda group: group[0][0]):
            if op is ROW or len(refs) >= LOOP_SIZE:
                stages.append(matrix_of[refs[0]] if op is ROW else Loop(refs))
                room = 0
                continue
            if room <= 0:
                stages.append(Unrolled([]))
                room = BLOCK_SIZE
            stages[-1].refs += refs
            room -= len(refs) * len(self.step(refs[0])[1])
        return stages

    def _lay_out_theta(self) -> None:
        """Lay theta out: trained loose numbers, trained matrices, then what is never updated.

        A leaf may stand in several places. The first is its home, and the others are aliases.
        """
        blank = ~self.tape.add_constant(0.0)
        loose, in_matrix, trained = np.zeros((3, blank + 1), bool)
        loose[[~r for op, refs in self.tape.steps if op is not ROW for r in refs if r < 0]] = True
        trained[: self.trained] = True
        blocks: dict[bool, dict[tuple[int, bytes], list[Matrix]]] = {True: {}, False: {}}
        for matrix in self.matrices:  # a recurrent cell uses one block many times
            key = len(matrix.inputs), matrix.weights.tobytes()
            blocks[matrix.trained].setdefault(key, []).append(matrix)
            in_matrix[matrix.weights] = True
            # The update runs over a whole matrix, so its fixed entries get a home outside it.
            loose[matrix.weights] |= matrix.trained & ~trained[matrix.weights]
        loose |= trained & ~in_matrix

        parts: list[Array] = []
        size = 0

        def append(rows: Array) -> int:
            nonlocal size
            parts.append(np.full((len(rows), round_up(rows.shape[1], self.pad)), blank))
            parts[-1][:, : rows.shape[1]] = rows
            size += parts[-1].size
            return size - parts[-1].size

        self.homes = np.full(blank + 1, -1)
        for updated in (True, False):
            members = np.flatnonzero(loose & (trained == updated))
            self.homes[members] = append(members[None]) + np.arange(len(members))
            for matrices in blocks[updated].values():
                start = append(matrices[0].weights)
                for matrix in matrices:
                    matrix.start = start
            if updated:
                self.loose_count, self.updated_count = parts[0].size, size
        self.sources = np.concatenate([part.ravel() for part in parts])  # what each entry holds
        present, first = np.unique(self.sources, return_index=True)
        self.homes[present] = np.where(self.homes[present] < 0, first, self.homes[present])
        moves = self.homes[self.sources[: self.updated_count]] != np.arange(self.updated_count)
        self.aliases = np.flatnonzero(moves & (self.sources[: self.updated_count] != blank))
