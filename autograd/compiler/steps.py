"""The entry that takes steps of descent: over batches, tiles within them, then the update."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd import ops
from autograd.compiler.entries import Entry
from autograd.compiler.ir import Index, Int
from autograd.compiler.layout import Layout
from autograd.compiler.machine import host
from autograd.compiler.registers import Lanes, Register, Variable
from autograd.compiler.schedule import Schedule, round_up
from autograd.compiler.team import Team
from autograd.reals import Array

Update = Callable[..., Sequence[Any]]


class Arguments(NamedTuple):
    """What `Steps` is called with, before the tables. Arrays are passed by address."""

    order: Any  # the rows to visit, epoch after epoch
    losses: Any  # gains each step's summed loss, for each thread
    n: Any  # rows in an epoch
    batch: Any
    high: Any  # only rows `low` to `high` of a batch are done, so a huge one can go in pieces
    low: Any = 0
    first: Any = 0  # how far into an epoch `order` starts
    steps: Any = 1
    rates: Any = 0  # a row for each step
    stride: Any = 0  # between the threads' regions


class Steps(Entry):
    """Takes steps of descent. Without `update`, it leaves a batch's gradient in the workspace."""

    def __init__(
        self,
        schedule: Schedule,
        layout: Layout,
        like: Sequence[Array],
        update: Update | None = None,
        rate_count: int = 0,
    ) -> None:
        super().__init__(schedule, layout)
        code, threads = self.code, layout.threads
        arguments = self.arguments(len(Arguments._fields) + len(like))
        self.order, losses, n, batch, high, low, first, steps, rates, stride, *tables = arguments
        self.tables = list(zip(tables, like))
        self.team = team = Team(code, threads, stride)

        taken, into_epoch = code.variable("i64", 0), code.variable("i64", first)
        for step in code.range(0, steps):
            done, offset = code.load_int(taken), code.load_int(into_epoch)
            size = code.least(batch, n - offset)
            for part in team.round():
                with team.inside(part):
                    rows = low + part * layout.tile, code.least(high, size)
                    self._learn(done, rows, size, self.element(losses, step * threads + part))
                    with code.when(high, "sge", size):
                        self._gather()
            if update:
                with code.when(high, "sge", size):
                    row = [self.element(rates, step * rate_count + i) for i in range(rate_count)]
                    for part in team.round():
                        self._update(part, update, [code.load("double", at) for at in row])
            code.store("i64", done + size, taken)
            code.store("i64", code.select(offset + size, "eq", n, 0, offset + size), into_epoch)
        self.finish("0.0")

    def _learn(self, batch: Int, rows: tuple[Int, Int], size: Int, summed_loss: str) -> None:
        """Add up the gradients and losses of one part's tiles. Spare lanes have no share."""
        code, layout, one = self.code, self.layout, self.one
        for alias, home in self._aliases():
            one.store(one.load(layout.theta + home), layout.theta + alias)
        share = 1.0 / one.let(f"sitofp i64 {size} to double")
        loss = Variable(Lanes(code, layout.lanes))
        for start in code.range(*rows, layout.tile * layout.threads):
            count = code.least(layout.tile, rows[1] - start)
            self.load_tile(self.tables, batch + start, count, self.order)
            for v, lane in self.sweep.lanes(code):
                v.store(v.select(v.below(count - lane), v.repeat(share), 0.0), layout.seed + lane)
            self.sweep.write(code, backward=True)
            for v, lane in self.sweep.lanes(code):
                y = v.load(self.sweep.value_at(self.schedule.outputs[0]) + lane)
                y = v.select(v.below(count - lane), y, 0.0) + v.load(layout.fault + lane)
                loss.set(loss.get() + y)
        terms = [code.load("double", summed_loss), *loss.lanes.unpack(loss.get())]
        total = one.evaluate(ops.total, [Register(one, term) for term in terms])
        code.store("double", total, summed_loss)

    def _aliases(self) -> Iterator[list[Int]]:
        """Loop over the (alias, home) pairs in theta."""
        code, aliases = self.code, self.schedule.aliases
        pairs = np.column_stack([aliases, self.schedule.homes[self.schedule.sources[aliases]]])
        start = self.layout.table + self.module.tabulate(pairs.ravel().tolist())
        for at in code.range(start, start + pairs.size, 2):
            yield [code.load_int(code.pointer(at + i, "i64")) for i in range(2)]

    def _gather(self) -> None:
        """Bring each leaf's gradient together at its home."""
        layout, one, v = self.layout, self.one, Lanes(self.code, self.layout.lanes)
        for i in self.code.range(0, self.schedule.loose_count if v.count > 1 else 0, v.count):
            square = [layout.lane_gradient + (i + j) * v.count for j in range(v.count)]
            by_lane = v.transpose([v.load(at) for at in square])
            v.store(v.evaluate(ops.total, by_lane), layout.gradient + i)
            for at in square:
                v.store(0.0, at)
        for alias, home in self._aliases():
            at = layout.gradient + home
            one.store(one.load(at) + one.load(layout.gradient + alias), at)

    def _update(self, part: Index, update: Update, scalar_rates: Sequence[str]) -> None:
        """Update one part of theta, from the gradient in every region and into every region."""
        code, layout, v = self.code, self.layout, Lanes(self.code, host().lanes)
        rates, size = [v.repeat(rate) for rate in scalar_rates], self.schedule.updated_count
        length = round_up(-(-size // layout.threads), v.count)
        stop: Index = code.least(part * length + length, size) if layout.threads > 1 else size
        # With one row a step, even this loop's branch is a tenth of a small net's time.
        for i in code.range(part * length, stop, v.count, unroll=32 if layout.tile == 1 else 1):
            copies = [start + i for start in self.team.starts]
            g = v.evaluate(ops.total, [v.load(at + layout.gradient) for at in copies])
            memory = [v.load(i + region) for region in layout.memory]
            w, *memory = update(v.load(i + layout.theta), g, memory, *rates)
            for at in copies:
                v.store(w, at + layout.theta)
                v.store(0.0, at + layout.gradient)
            for new, region in zip(memory, layout.memory):
                v.store(new, i + region)
