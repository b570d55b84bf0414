"""Runs many steps of gradient descent (forward, backward and update) in machine code."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from autograd.compiler import team
from autograd.compiler.entries import readable
from autograd.compiler.ir import Function, Module
from autograd.compiler.layout import FINISHED, JOINED, Layout
from autograd.compiler.machine import host
from autograd.compiler.registers import Lanes
from autograd.compiler.schedule import Schedule
from autograd.compiler.steps import Arguments, Steps, Update
from autograd.compiler.tape import Tape
from autograd.compiler.workspace import WORK_PER_CALL, Kernel, Workspace
from autograd.reals import Array, Floats
from autograd.tracing import Guard

MOST_STEPS = 16_384  # in a call, as each takes a row of rates and a loss
# A thread is worth its meetings only for this many rows, and this much work, in each batch.
ROWS_PER_THREAD, WORK_PER_THREAD = 16, 60_000

# A kernel holds no weights or rates, so restarts and later fits of one shape can share it.
_recent: dict[Hashable, Kernel] = {}
KEEP = 4


def _spelled_out(update: Update, memories: int, rates: int) -> str:
    """Return the instructions that `update` comes to, with the optimiser as it is now."""
    v = Lanes(Function(Module()), 1)
    w, g, *rest = map(v.load, range(2 + memories + rates))
    for new in update(w, g, rest[:memories], *rest[memories:]):
        v.store(new, 0)
    return "".join(v.code.lines)


class Descent:
    """A loss on rows of `tables`, compiled with an `update` rule for the tape's first leaves.

    The state is an array whose first row is the weights, and the rest the rule's memory.
    """

    def __init__(
        self,
        tape: Tape,
        tables: Sequence[Array],
        batch: int,
        update: Update,
        shape: tuple[int, int, int],  # how many leaves, memories and rates `update` takes
    ) -> None:
        self.tables, self.batch = [readable(table) for table in tables], batch
        trained, memories, rates = shape
        kinds = tuple((table.dtype, table.shape[1]) for table in self.tables)
        # A user's op may call back into Python, or close over numbers that change between fits.
        reusable = all(op.built_in or isinstance(op, Guard) for op, _ in tape.steps)
        cores = min(team.available(), batch // ROWS_PER_THREAD) if reusable else 1
        rule = _spelled_out(update, memories, rates)
        key = tape.form(), kinds, batch, shape, rule, host(), cores
        kernel = _recent.pop(key, None) if reusable else None
        if kernel is None:
            schedule = Schedule(tape, trained)
            threads = max(1, min(cores, schedule.work * batch // WORK_PER_THREAD))
            layout = Layout(schedule, batch, memories, threads)
            kernel = Kernel(Steps(schedule, layout, self.tables, update, rates))
        if reusable:
            _recent[key] = kernel
            for old in list(_recent)[:-KEEP]:
                _recent.pop(old, None)

        layout = kernel.layout
        self.space = Workspace(kernel, tape.leaves)
        self.helpers = ThreadPoolExecutor(team.MOST_THREADS)  # which starts threads only on demand
        self.places = np.add.outer([layout.theta, *layout.memory], kernel.homes)
        affordable = WORK_PER_CALL // (kernel.work * batch + 20 * trained)
        self.steps_per_call = max(1, min(MOST_STEPS, affordable))

    def start_from(self, memory: Sequence[Floats]) -> None:
        """Take the weights from the leaves, and the rule's memory from `memory`."""
        self.space.read_leaves()
        for places, row in zip(self.places[1:], memory):
            self.space.doubles[places] = row

    def run(self, order: Array, first: int, rates: Floats) -> tuple[Floats, Floats]:
        """Take a step for each row of `rates`, starting `first` rows into an epoch.

        Return each batch's summed loss and the new state. Either may hold NaN or infinity.
        """
        space, n, steps = self.space, len(self.tables[0]), len(rates)
        losses = np.zeros((steps, len(space.regions)))
        size = self.batch if steps > 1 else min(self.batch, n - first)
        piece = space.kernel.rows_per_call if steps == 1 else size
        for low in range(0, size, piece):
            rows = n, self.batch, low + piece, low, first
            space.set_arguments(
                *Arguments(order, losses, *rows, steps, rates, space.stride), *self.tables
            )
            space.regions[:, JOINED : FINISHED + 1] = 0
            try:
                helping = [self.helpers.submit(space.run) for _ in space.regions[1:]]
                space.run()
                wait(helping)
            except BaseException:  # Ctrl-C must not free the arrays under a helper
                self.helpers.shutdown()
                raise
        return sum(losses.T[1:], losses.T[0]), space.doubles[self.places]
