"""The memory that compiled code runs in. Each call in progress has one to itself."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from autograd.compiler.entries import Entry
from autograd.compiler.layout import ARGUMENTS, CALLBACK
from autograd.compiler.machine import MachineCode
from autograd.compiler.schedule import round_up
from autograd.engine import Value
from autograd.leaves import packed, read
from autograd.reals import Array

# Python notices Ctrl-C only between calls, so a call does about this many multiply-adds at most.
WORK_PER_CALL = 500_000_000

_CALLBACK_TYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.POINTER(ctypes.c_double))


class Kernel:
    """An entry as machine code, and what it takes to set up a workspace. It holds no `Value`."""

    def __init__(self, entry: Entry) -> None:
        schedule, tape = entry.schedule, entry.schedule.tape
        self.code = MachineCode(entry.module.pieces(), entry.name, optimise=entry.module.optimise)
        self.layout = layout = entry.layout
        self.table = np.array(entry.module.table, np.int64)
        self.callbacks = entry.module.callbacks
        self.homes = schedule.homes[: schedule.trained]
        self.theta = np.append(np.zeros(len(tape.leaves)), tape.constants)[schedule.sources]
        self.leaf_places = np.flatnonzero(schedule.sources < len(tape.leaves))
        self.leaf_numbers = schedule.sources[self.leaf_places]
        self.work = schedule.work
        self.rows_per_call = round_up(WORK_PER_CALL // self.work + 1, layout.tile * layout.threads)


class Workspace:
    """One array for a kernel, aligned to a cache line, with a region for each thread."""

    def __init__(self, kernel: Kernel, leaves: Sequence[Value]) -> None:
        self.kernel, self.leaves, layout = kernel, leaves, kernel.layout
        self.stride = round_up(layout.size + len(kernel.table), 8)
        raw = np.zeros(self.stride * layout.threads + 8)
        self.doubles = raw[-raw.ctypes.data // 8 % 8 :][: len(raw) - 8]
        self.integers = self.doubles.view(np.int64)
        self.regions = self.integers.reshape(layout.threads, self.stride)
        self.regions[:, layout.table :][:, : len(kernel.table)] = kernel.table
        self.thetas = self.regions.view(float)[:, layout.theta :][:, : len(kernel.theta)]
        self.thetas[:] = kernel.theta
        self.address = ctypes.c_void_p(self.doubles.ctypes.data)
        self.interruptions: list[BaseException] = []
        if kernel.callbacks:
            server = _serve(kernel.callbacks, self.interruptions)
            next(server)
            self.callback = _CALLBACK_TYPE(server.send)
            self.integers[CALLBACK] = ctypes.cast(self.callback, ctypes.c_void_p).value

    def read_leaves(self) -> None:
        """Copy each closed-over leaf's data in."""
        kernel = self.kernel
        data = packed(read(self.leaves))[kernel.leaf_numbers]
        for theta in self.thetas:
            theta[kernel.leaf_places] = data

    def set_arguments(self, *arguments: Array | int) -> None:
        """Pass integers and arrays. The caller keeps the arrays alive."""
        self.integers[ARGUMENTS : ARGUMENTS + len(arguments)] = [
            a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments
        ]

    def run(self) -> float:
        result: float = self.kernel.code.run(self.address)
        if self.interruptions:
            raise self.interruptions.pop()
        return result


def _serve(
    callbacks: Sequence[tuple[Callable[..., float], int]],
    interruptions: list[BaseException],
) -> Generator[float, Any, None]:
    """Answer the machine code's calls.

    No exception can pass through machine code. This is a generator because it then resumes
    inside the `try`, so that even a Ctrl-C that was waiting is caught.
    """
    result = math.nan
    while True:
        try:
            message = yield result
            function, arity = callbacks[int(message[0])]
            result = math.nan if interruptions else function(*message[1 : arity + 1])
        except GeneratorExit:
            raise
        except Exception:  # the row comes out NaN, and the plain engine then raises the error
            result = math.nan
        except BaseException as error:
            interruptions.append(error)
            result = math.nan
