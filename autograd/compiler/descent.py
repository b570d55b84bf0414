"""Runs many steps of gradient descent (forward, backward and update) in machine code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from autograd.compiler.entries import Entry, Update, readable
from autograd.compiler.layout import Layout
from autograd.compiler.machine import MachineCode, host
from autograd.compiler.record import Tape
from autograd.compiler.schedule import Schedule
from autograd.compiler.simplify import ROW
from autograd.compiler.workspace import Kernel, Workspace
from autograd.engine import Value
from autograd.reals import Array, Floats

# Python notices Ctrl-C only between calls, so a call does at most this many multiply-adds' work.
WORK_PER_CALL = 500_000_000
WORK_PER_STEP = 50  # a generous price for any step outside a matrix

# The code holds no weights or rates, so restarts and later fits of the same shape reuse it.
_build = lru_cache(maxsize=4)(MachineCode)


class Descent:
    """A loss on rows of `tables`, compiled with an optimiser's `update` rule for `params`.

    The state is an array whose first row is the weights, and the rest the rule's memory.
    """

    def __init__(
        self,
        tape: Tape,
        tables: Sequence[Array],
        batch: int,
        params: Sequence[Value],
        update: Update,
        shape: tuple[int, int],  # how many memories and rates `update` takes
    ) -> None:
        self.tables, self.batch = [readable(table) for table in tables], batch
        schedule = Schedule(tape, host().lanes, params)
        layout = Layout(schedule, batch, memories=shape[0])
        kernel = Kernel(Entry(schedule, layout).descend(self.tables, update, shape[1]), _build)
        self.space = Workspace(kernel)
        self.places = np.add.outer([layout.theta, *layout.memory], kernel.homes)

        work = sum(len(refs) if op is ROW else WORK_PER_STEP for op, refs in schedule.tape.steps)
        self.rows_per_call = max(1, WORK_PER_CALL // (work + 1) // layout.tile) * layout.tile
        work_per_batch = work * batch + WORK_PER_STEP * schedule.updated_count
        self.steps_per_call = max(1, WORK_PER_CALL // work_per_batch)

    def start_from(self, memory: Sequence[Floats]) -> None:
        """Take the weights from the leaves, and the rule's memory from `memory`."""
        self.space.read_leaves()
        for places, row in zip(self.places[1:], memory):
            self.space.doubles[places] = row

    def run(self, order: Array, first: int, rates: Floats) -> tuple[Floats, Floats]:
        """Take a step for each row of `rates`, starting `first` rows into an epoch.

        Return each batch's summed loss and the new state. Either may hold NaN or infinity.
        """
        losses = np.zeros(len(rates))
        n, space = len(self.tables[0]), self.space
        size = self.batch if len(rates) > 1 else min(self.batch, n - first)
        for low in range(0, size, self.rows_per_call):
            part = low, low + self.rows_per_call
            space.set_arguments(
                order, rates, losses, n, self.batch, first, len(rates), *part, *self.tables
            )
            space.run()
        return losses, space.doubles[self.places]
