"""Threads that share the rows of a batch.

The work is cut into parts, each with its own region of the workspace. A thread does its own part
and then any that nobody has claimed. So the result does not depend on who does what, and on a
busy machine one thread carries on alone.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from autograd.compiler.ir import Function, Index, Int
from autograd.compiler.layout import CLAIMED, FINISHED, JOINED

MOST_THREADS = 4  # each reads every part's gradient, so more would mostly wait for memory
SPINS = 20_000  # looks at an unfinished part before offering the processor to others
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def available() -> int:
    """Return how many threads may be used. Dask and joblib set OMP_NUM_THREADS in their workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(MOST_THREADS, cores or 1, int(wanted) if wanted.isdigit() else MOST_THREADS) or 1


class Team:
    """Writes the code by which threads share out `count` parts that lie `stride` apart."""

    def __init__(self, code: Function, count: int, stride: Int) -> None:
        self.code = code
        self.starts: list[Index] = [0, *(stride * part for part in range(1, count))]
        self.stride = stride
        if count > 1:
            code.module.declarations[f"declare i32 @{_YIELD}()"] = None
            joined = code.pointer(JOINED, "i64")
            self.me = Int(code, code.get(f"atomicrmw add i64* {joined}, i64 1 monotonic"))
            self.rounds = code.variable("i64", 0)

    def round(self) -> Iterator[Index]:
        """Loop over the parts that this thread wins, then wait until all are finished."""
        code, count = self.code, len(self.starts)
        if count == 1:
            yield 0
            return
        last = code.load_int(self.rounds)
        code.store("i64", last + 1, self.rounds)
        for i in code.range(0, count):
            part = code.integer(f"urem i64 {self.me + i}, {count}")
            start = code.integer(f"mul i64 {part}, {self.stride}")
            claim = f"i64* {code.pointer(start + CLAIMED, 'i64')}, i64 {last}, i64 {last + 1}"
            swap = code.get(f"cmpxchg {claim} monotonic monotonic")
            with code.when(code.integer(f"extractvalue {{i64, i1}} {swap}, 0"), "eq", last):
                yield part
                finished = code.pointer(start + FINISHED, "i64")
                code.do(f"store atomic i64 {last + 1}, i64* {finished} release, align 8")
        for other in self.starts:
            finished, spins = code.pointer(other + FINISHED, "i64"), code.variable("i64", 0)
            top = code.label()
            seen = Int(code, code.get(f"load atomic i64, i64* {finished} acquire, align 8"))
            with code.when(seen, "sle", last, back_to=top):
                so_far = code.load_int(spins)
                code.store("i64", so_far + 1, spins)
                with code.when(so_far, "sgt", SPINS):
                    code.get(f"call i32 @{_YIELD}()")

    @contextmanager
    def inside(self, part: Index) -> Iterator[None]:
        """Write code whose addresses lie in one part's region."""
        code = self.code
        if isinstance(part, Int):
            code.workspace = code.pointer(code.integer(f"mul i64 {part}, {self.stride}"), "double")
        yield
        code.workspace = "%w"
