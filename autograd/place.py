"""Where a node stands in a network. `nn` says so; pictures and explanations read it."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple


class Place(NamedTuple):
    """A node's part in a neuron, a softmax or a loss."""

    # "sum" is a neuron's dot and "activation" its output; a linear neuron has only the sum.
    # The other kinds mark the results of a function that is drawn as one step.
    kind: Literal["sum", "activation", "softmax", "log_softmax", "loss"]
    name: str  # the node's label, unless the user gives another
    group: Any  # equal for the neurons of one layer, or the results of one softmax
    position: int = 0  # within the group
    title: str = ""  # of the group: "L0", "softmax", "cross-entropy"
    inputs: tuple[Any, ...] = ()  # what a softmax or a loss was given
