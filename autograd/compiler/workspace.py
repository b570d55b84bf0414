"""The memory that compiled code runs in. Each call in progress has one to itself."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Generator, Sequence

import numpy as np

from autograd.compiler.entries import ARGUMENTS, Entry
from autograd.compiler.machine import MachineCode
from autograd.compiler.registers import CALLBACK, CALLBACK_ARGUMENTS
from autograd.engine import Value
from autograd.leaves import packed, read
from autograd.reals import Array, Floats


class Kernel:
    """An entry as machine code, and what is needed to set a workspace up for it."""

    def __init__(
        self, entry: Entry, build: Callable[[str, str], MachineCode] = MachineCode
    ) -> None:
        schedule = entry.schedule
        self.code = build(entry.module.text(), entry.name)
        self.layout = entry.layout
        self.table = np.array(entry.module.table, np.int64)
        self.callbacks = entry.module.callbacks
        self.homes = schedule.homes[schedule.trained]  # of the trained leaves, in their order
        shared = schedule.tape.shared
        is_leaf = np.array([isinstance(s, Value) for s in shared])
        self.leaves = [s for s in shared if isinstance(s, Value)]
        self.theta = np.array([0.0 if isinstance(s, Value) else s for s in shared])[
            schedule.sources
        ]
        self.leaf_places = np.flatnonzero(is_leaf[schedule.sources])
        self.leaf_numbers = (np.cumsum(is_leaf) - 1)[schedule.sources[self.leaf_places]]


class Workspace:
    """One array for a kernel, aligned to a cache line."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, layout = kernel, kernel.layout
        raw = np.zeros(layout.size + len(kernel.table) + 8)
        self.doubles = raw[-raw.ctypes.data // 8 % 8 :]
        self.integers = self.doubles.view(np.int64)
        self.integers[layout.table :][: len(kernel.table)] = kernel.table
        self.theta = self.doubles[layout.theta :][: len(kernel.theta)]
        self.theta[:] = kernel.theta
        self.address = ctypes.c_void_p(self.doubles.ctypes.data)
        self.interruptions: list[BaseException] = []
        if kernel.callbacks:
            server = _serve(kernel.callbacks, self.doubles[CALLBACK_ARGUMENTS:], self.interruptions)
            next(server)
            self.callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(server.send)
            self.integers[CALLBACK] = ctypes.cast(self.callback, ctypes.c_void_p).value

    def read_leaves(self) -> None:
        """Copy each closed-over leaf's data in."""
        kernel = self.kernel
        self.theta[kernel.leaf_places] = packed(read(kernel.leaves))[kernel.leaf_numbers]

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
    arguments: Floats,
    interruptions: list[BaseException],
) -> Generator[float, int, None]:
    """Answer the machine code's calls.

    No exception can pass through machine code. This is a generator because it then resumes
    inside the `try`, so that even a Ctrl-C that was waiting is caught.
    """
    result = math.nan
    while True:
        try:
            function, arity = callbacks[(yield result)]
            result = math.nan if interruptions else function(*arguments[:arity].tolist())
        except GeneratorExit:
            raise
        except Exception:  # the row comes out NaN, and the plain engine then raises the error
            result = math.nan
        except BaseException as error:
            interruptions.append(error)
            result = math.nan
