"""Turns a function of scalars into machine code.

    record          function -> `tape`, a flat list of steps
    simplify        tape -> tape in which wide sums are trees and wide layers are matrices
    schedule        tape -> stages: unrolled code, loops and matrix products
    layout          where each number lives in the workspace
    sweep           stages -> LLVM IR for the forward and backward pass over a tile of rows
    entries, steps  the loops round that: over a table of rows, or over steps of descent
    machine         LLVM IR -> machine code

`ir`, `registers`, `vector_math`, `matrix` and `team` write instructions for those stages.
`program` and `descent` are what `compile` and `fit` call, and they run the code in a `workspace`.
No derivative is written here: they all come from the op table.
"""

from autograd.compiler.program import Program, compile

__all__ = ["Program", "compile"]
