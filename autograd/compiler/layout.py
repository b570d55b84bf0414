"""The map of a workspace: the one array of doubles that a program's code runs in."""

from __future__ import annotations

from autograd.compiler.machine import host
from autograd.compiler.schedule import Schedule, round_up

# The head of a workspace: the address of the way back into Python, the entry's arguments, and the
# counters by which threads share out work, each on a cache line of its own.
CALLBACK, ARGUMENTS, JOINED, CLAIMED, FINISHED = 0, 1, 16, 24, 32

TILE = 32  # rows that share one pass over a matrix


class Layout:
    """Where each region starts, for batches of about `batch` rows."""

    def __init__(self, schedule: Schedule, batch: int, memories: int = 0, threads: int = 1) -> None:
        self.threads = threads
        self.lanes = min(host().lanes, 1 << (batch - 1).bit_length())
        tiles = round_up(-(-batch // TILE), threads)
        self.tile = round_up(-(-batch // tiles), self.lanes) if schedule.matrices else self.lanes
        tape, self.size = schedule.tape, 0
        widest = max((len(matrix.refs) for matrix in schedule.matrices), default=0)
        slots = tape.width + len(tape.steps) + schedule.pad * len(schedule.matrices)

        self._take(FINISHED + 1)
        self.theta = self._take(len(schedule.sources))
        self.gradient = self._take(len(schedule.sources))
        self.memory = [self._take(schedule.updated_count) for _ in range(memories)]
        # A loose leaf collects its gradient lane by lane. With one lane, that is the gradient.
        by_lane = schedule.loose_count * self.lanes
        self.lane_gradient = self._take(by_lane) if self.lanes > 1 else self.gradient
        self.transposed = self._take(self.tile * round_up(widest, schedule.pad))
        self.seed = self._take(self.tile)  # each row's share of the gradient
        self.fault = self._take(self.tile)  # 0, or NaN for a row where Python would have raised
        self.values = self._take(slots * self.tile)
        self.adjoints = self._take(slots * self.tile)
        self.table = self.size

    def _take(self, count: int) -> int:
        # Regions start on a cache line. The odd gap keeps equal regions out of each other's sets.
        start = self.size
        self.size += round_up(count, 8) + 8
        return start
