"""`Module`: an object whose parameters are found by looking through its attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from autograd import Value
from autograd.leaves import read, write
from autograd.place import Place
from autograd.reals import Array, Floats, as_array

_SEQUENCES = (list, tuple, np.ndarray)
_BARREN = {str, int, float, type(None), Place}  # types that never hold a parameter


def _members(holder: Any) -> Iterable[tuple[Any, Any]]:
    """Return the (key, member) pairs of anything that can hold parameters."""
    if isinstance(holder, Module):
        return vars(holder).items()
    if isinstance(holder, dict):
        return holder.items()
    if isinstance(holder, np.ndarray) and (holder.dtype != object or not holder.ndim):
        return ()
    return enumerate(holder) if isinstance(holder, _SEQUENCES) else ()


def _walk(holder: Any, prefix: str, seen: dict[int, Any]) -> Iterator[tuple[str, Value]]:
    for key, member in _members(holder):
        if id(member) not in seen:
            seen[id(member)] = member
            if not isinstance(member, Value):
                yield from _walk(member, f"{prefix}{key}.", seen)
            elif member.op is None:
                yield f"{prefix}{key}", member


def _collect(members: Iterable[Any], found: dict[Value, None], seen: set[int]) -> None:
    """`_walk` without the names, as training loops ask for the parameters at every step."""
    for member in members:
        kind = type(member)
        if kind is Value or (kind not in _BARREN and isinstance(member, Value)):
            if member._op is None:
                found[member] = None
        elif kind not in _BARREN and id(member) not in seen:
            seen.add(id(member))
            if kind is list:
                _collect(member, found, seen)
            elif not isinstance(member, Module):
                _collect([inner for _, inner in _members(member)], found, seen)
            elif kind.parameters is Module.parameters:
                _collect(member.__dict__.values(), found, seen)
            else:
                found.update(dict.fromkeys(member.parameters()))


class Module:
    """The base of every network. A subclass keeps its `Value`s and modules in attributes.

    >>> class Line(Module):
    ...     def __init__(self):
    ...         self.slope, self.offset = Value(2.0), Value(1.0)
    ...     def __call__(self, x):
    ...         return self.slope * x[0] + self.offset
    >>> [name for name, _ in Line().named_parameters()]
    ['slope', 'offset']
    """

    def parameters(self) -> list[Value]:
        """List the leaves in this module's attributes, lists and submodules, each once."""
        found: dict[Value, None] = {}
        _collect(vars(self).values(), found, {id(self)})
        return list(found)

    def named_parameters(self) -> list[tuple[str, Value]]:
        """List each parameter with its attribute path, such as `layers.0.neurons.3.w.2`."""
        names = {p: name for name, p in _walk(self, "", {id(self): self})}
        return [(names.get(p, str(i)), p) for i, p in enumerate(self.parameters())]

    def zero_grad(self) -> None:
        """Set every parameter's gradient to zero."""
        for p in self.parameters():
            p.grad = 0.0

    def state_dict(self) -> dict[str, Floats]:
        """Return a copy of the weights, as arrays by name."""
        return {
            name: np.array(read(block.flat)).reshape(block.shape)
            for name, block in self._named_blocks().items()
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Set the weights from `state`. If any part of it is wrong, none changes."""
        if not isinstance(state, Mapping):
            raise TypeError(f"the state must map names to arrays, got {type(state).__name__}")
        blocks = self._named_blocks()
        missing = [name for name in blocks if name not in state]
        unexpected = [name for name in state if name not in blocks]
        if missing or unexpected:
            raise ValueError(
                f"the state does not fit this model: missing {missing}, unexpected {unexpected}"
            )
        arrays = {name: as_array(state[name], name).astype(float) for name in blocks}
        for name, array in arrays.items():
            if array.shape != blocks[name].shape:
                raise ValueError(f"{name} needs shape {blocks[name].shape}, got {array.shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} contains NaN or infinity")
        for name, array in arrays.items():
            write(blocks[name].flat, array.ravel().tolist())

    def _named_blocks(self) -> dict[str, Array]:
        blocks = dict(_blocks(self, "", {}))
        # A subclass's own `parameters` may list leaves that no attribute leads to.
        covered = {p for block in blocks.values() for p in block.flat}
        if rest := [p for p in self.parameters() if p not in covered]:
            blocks["parameters"] = np.fromiter(rest, object, len(rest))
        return blocks

    def _state(self) -> Iterable[tuple[str, Any]]:
        """Return the members that make up the state. Layers regroup theirs as matrices."""
        return vars(self).items()


def _blocks(holder: Any, name: str, seen: dict[int, Any]) -> Iterator[tuple[str, Array]]:
    """Yield each leaf, or rectangular nest of leaves, as a named object array."""
    if id(holder) in seen:
        return
    seen[id(holder)] = holder
    if (block := _as_block(holder)) is not None:
        yield name, block
        return
    for key, member in holder._state() if isinstance(holder, Module) else _members(holder):
        yield from _blocks(member, f"{name}.{key}" if name else str(key), seen)


def _as_block(holder: Any) -> Array | None:
    if isinstance(holder, Value):
        return np.array(holder, dtype=object) if holder.op is None else None
    if not isinstance(holder, _SEQUENCES) or not (rows := [row for _, row in _members(holder)]):
        return None
    if all(isinstance(row, Value) and row.op is None for row in rows):
        return np.fromiter(rows, object, len(rows))
    blocks: list[Array] = []
    for row in rows:
        if (block := _as_block(row)) is None or (blocks and block.shape != blocks[0].shape):
            return None
        blocks.append(block)
    return np.stack(blocks)
