"""Lets `pickle` and `deepcopy` handle a graph of any depth.

Both recurse into whatever they have not met yet. So a node first hands them its ancestors,
oldest first: by the time they come to each one, they have met its operands.
"""

from __future__ import annotations

import weakref
from _thread import get_ident
from typing import Any


class _Met:
    """The nodes that the current pickler has been handed. Its memo keeps this object alive."""

    def __init__(self) -> None:
        self.nodes: set[Any] = set()
        self.taken = False

    def __reduce__(self) -> tuple[Any, ...]:
        if self.taken:  # a pickler asks only once, so this is another, and they cannot share
            self.nodes.clear()
            _met.pop(get_ident(), None)
        self.taken = True
        return tuple, ()


class _Ancestors:
    """Pickles as a list of the ancestors of `node` that have not been met."""

    def __init__(self, node: Any, met: _Met) -> None:
        self.node, self.met = node, met

    def __reduce__(self) -> tuple[Any, ...]:
        found = self.node.graph(skip=self.met.nodes)
        self.met.nodes.update(found)
        return list, (found[:-1],)


_met: weakref.WeakValueDictionary[int, _Met] = weakref.WeakValueDictionary()  # by thread


def ancestors_first(node: Any) -> tuple[object, ...]:
    """Return what to put at the head of `node`'s pickled state."""
    met = _met.get(get_ident())
    if met is None:
        met = _met[get_ident()] = _Met()
    return met, _Ancestors(node, met)
