"""Turns a function of scalars into machine code.

    record     function -> Tape, a flat list of steps
    simplify   Tape -> Tape in which wide sums are trees and wide layers are matrices
    schedule   Tape -> stages (unrolled code, loops, matrices) and where each number lives
    sweep      stages -> LLVM IR for the forward and backward pass over a tile of rows
    entries    the loops round that: over a batch of rows, or over steps of descent
    machine    LLVM IR -> machine code, and the memory that it runs in

`ir`, `registers`, `vector_math` and `matrix` write the instructions. `program` and `descent` are
what `compile` and `fit` call. None of them knows a derivative: those come from the op table.
"""

from autograd.compiler.program import Program, compile

__all__ = ["Program", "compile"]
