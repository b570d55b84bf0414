"""Hands LLVM IR to llvmlite, and gives back a function that Python can call."""

from __future__ import annotations

import ctypes
import platform
import weakref
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple


class Host(NamedTuple):
    """What this processor offers."""

    lanes: int  # doubles in a vector register
    registers: int
    features: str


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def _detect() -> Host:
    # LLVM may not know a new processor by name, but it does list its features.
    try:
        features = _llvm().get_host_cpu_features().flatten()
    except RuntimeError:  # it cannot list them on every system
        features = ""
    have = features.split(",")
    lanes = 8 if "+avx512f" in have else 4 if "+avx" in have else 2
    roomy = lanes == 8 or platform.machine().lower() in ("arm64", "aarch64")
    return Host(lanes, 32 if roomy else 16, features)


def host() -> Host:
    """Describe the processor that the code will run on."""
    return _detect()


class MachineCode:
    """One compiled program. `run(workspace)` calls its entry without the GIL."""

    def __init__(self, pieces: Iterable[str], entry: str, *, optimise: bool) -> None:
        llvm = _llvm()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(),
            features=host().features,
            opt=int(optimise),
            jit=True,
        )
        # A context of its own, because a context keeps every constant that it has ever seen.
        context = llvm.create_context()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), machine)
        weakref.finalize(self, _free, engine, context).atexit = False
        with llvm.create_module_pass_manager() as passes:
            passes.add_sroa_pass()
            passes.add_dead_code_elimination_pass()
            for text in pieces:
                module = llvm.parse_assembly(text, context)
                passes.run(module)
                engine.add_module(module)
                engine.finalize_object()
        address = engine.get_function_address(entry.removeprefix("@"))
        self.run = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(address)


def _free(engine: Any, context: Any) -> None:
    engine.close()
    context.close()
