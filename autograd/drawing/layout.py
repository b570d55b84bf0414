"""Places boxes in columns, from left to right, and routes the links between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from autograd.drawing.look import size
from autograd.drawing.scene import Box, Link, Scene

MARGIN, GAP = 16, 16  # around the picture, and between neighbours in a column
ARROW = 8  # a route stops this short of its box, unless it is a weight
STUB = 30  # the level end of a link, on which its tag stands
_MOST_LANE_SLOTS = 20_000  # past this, the longest links run straight, behind the boxes
_LONG = 12  # columns: a longer link branches off the one before it, to keep the file small

Point = tuple[float, float]


@dataclass(eq=False, repr=False, slots=True)
class Slot:
    """Room in a column for a box, or for a lane of links that pass through."""

    column: int
    width: int = 0
    height: int = 0
    x: float = 0.0  # of the centre
    y: float = 0.0
    before: list[Slot] = field(default_factory=list)
    after: list[Slot] = field(default_factory=list)


Columns = list[list[Slot]]


class Layout(NamedTuple):
    slots: dict[Box, Slot]
    routes: dict[Link, list[Point]]
    width: int
    height: int


def lay_out(scene: Scene, arrange: Callable[[Columns], None]) -> Layout:
    """Lay out a scene. `arrange` sets each slot's `y`: it is `stack`, or Graphviz."""
    slots = _slots(scene)
    columns: Columns = [[] for _ in range(slots[scene.boxes[-1]].column + 1)]
    lanes = _lanes(scene, slots)
    for slot in (slot for lane in lanes.values() for slot in lane):
        columns[slot.column].append(slot)
    arrange(columns)
    everything = [slot for column in columns for slot in column]
    top = min(slot.y - slot.height / 2 for slot in everything)
    for slot in everything:
        slot.y = round(slot.y - top + MARGIN)
    gaps = {slots[link.target].column: 60 + STUB for link in scene.links if link.tag}
    gaps |= {slots[link.target].column: 120 for link in scene.links if link.weight}
    edges = _spread(columns, gaps)
    bottom = max(slot.y + slot.height / 2 for slot in everything)
    routes = _routes(scene, lanes, edges)
    return Layout(slots, routes, math.ceil(edges[-1][1] + MARGIN), math.ceil(bottom + MARGIN))


def _slots(scene: Scene) -> dict[Box, Slot]:
    """Put each box as far right as it can go, so that a leaf stands beside its first use."""
    from_right = dict.fromkeys(scene.boxes, 0)
    for link in reversed(scene.links):
        from_right[link.source] = max(from_right[link.source], from_right[link.target] + 1)
    last = max(from_right.values())
    return {box: Slot(last - from_right[box], *size(box)) for box in scene.boxes}


def _lanes(scene: Scene, slots: dict[Box, Slot]) -> dict[Box, list[Slot]]:
    """Give each box a row of slots: its own, then one in each column that its links cross."""
    lanes = {box: [slot] for box, slot in slots.items()}
    room = _MOST_LANE_SLOTS
    for link in sorted(scene.links, key=lambda k: slots[k.target].column - slots[k.source].column):
        lane, target = lanes[link.source], slots[link.target]
        if (missing := target.column - lane[-1].column - 1) <= room:
            room -= missing
            for _ in range(missing):
                lane.append(Slot(lane[-1].column + 1, before=[lane[-1]]))
                lane[-2].after.append(lane[-1])
    for link in scene.links:
        lane, target = lanes[link.source], slots[link.target]
        if (k := target.column - lane[0].column - 1) < len(lane):
            lane[k].after.append(target)
            target.before.append(lane[k])
    return lanes


def stack(columns: Columns) -> None:
    """The built-in arrangement: each slot goes near the mean height of its neighbours."""
    for column in reversed(columns):
        # Ties go by operand order, which keeps a formula's terms and a layer's neurons in order.
        users = columns[column[0].column + 1] if column is not columns[-1] else []
        order = dict.fromkeys(slot for user in users for slot in user.before)
        column[:] = sorted(order | dict.fromkeys(column), key=lambda slot: _middle(slot.after))
        _pack(column, [_middle(slot.after) for slot in column])
    for _ in range(3):
        for column in columns:
            _pack(column, [_middle(slot.before or [slot]) for slot in column])
        for column in reversed(columns):
            _pack(column, [_middle(slot.after or [slot]) for slot in column])


def _middle(slots: list[Slot]) -> float:
    if len(slots) == 1:
        return slots[0].y
    return math.fsum([slot.y for slot in slots]) / (len(slots) or 1)


def _pack(column: list[Slot], wishes: list[float]) -> None:
    """Move slots as near their wishes as they can get without overlap (isotonic regression)."""
    offsets, bottom = [], 0.0
    runs: list[tuple[float, float, int]] = []  # of slots that touch: shift, weight, length
    for slot, wish in zip(column, wishes):
        offsets.append(bottom + slot.height / 2)
        bottom += slot.height + GAP
        shift, weight, length = wish - offsets[-1], 1.0, 1
        while runs and runs[-1][0] > shift:
            other, heavy, more = runs.pop()
            shift = (shift * weight + other * heavy) / (weight + heavy)
            weight, length = weight + heavy, length + more
        runs.append((shift, weight, length))
    shifts = (shift for shift, _, length in runs for _ in range(length))
    for slot, offset, shift in zip(column, offsets, shifts):
        slot.y = offset + shift


def _spread(columns: Columns, gaps: dict[int, int]) -> list[Point]:
    """Set each slot's `x`, and return each column's left and right edge."""
    edges: list[Point] = []
    right = float(MARGIN)
    for k, column in enumerate(columns):
        climb = max((abs(slot.y - other.y) for slot in column for other in slot.before), default=0)
        gap = max(gaps.get(k, 56), min(climb // 5, 300))
        left = right + gap * (k > 0)
        right = left + max(slot.width for slot in column)
        edges.append((left, right))
        for slot in column:
            slot.x = (left + right) / 2
    return edges


def _routes(
    scene: Scene, lanes: dict[Box, list[Slot]], edges: list[Point]
) -> dict[Link, list[Point]]:
    """Links run level through columns and climb only between them, so they miss every box."""
    routes: dict[Link, list[Point]] = {}
    arrivals: dict[Slot, list[Link]] = {}
    drawn: dict[Box, int] = {}
    for link in sorted(scene.links, key=lambda link: lanes[link.target][0].column):
        lane, target = lanes[link.source], lanes[link.target][0]
        stop = min(target.column - lane[0].column, len(lane))
        start = drawn.get(link.source, 0) if stop > _LONG else 0
        drawn[link.source] = stop - 1
        route = routes[link] = [(lane[start].x + lane[start].width / 2, lane[start].y)]
        for slot in lane[start:stop]:
            route += [(x, slot.y) for x in edges[slot.column] if x > route[-1][0]]
        arrivals.setdefault(target, []).append(link)
    for target, links in arrivals.items():
        pitch = min(7 if links[0].weight else 20, (target.height - 8) / len(links))
        for k, link in enumerate(sorted(links, key=lambda link: routes[link][-1][1])):
            y = round(target.y + pitch * (k - (len(links) - 1) / 2), 1)
            head = 0 if link.weight else ARROW
            level = edges[target.column][0] - (STUB if link.tag else head)
            routes[link] += [(x, y) for x in sorted({level, target.x - target.width / 2 - head})]
    return routes


def curves(link: Link, route: list[Point]) -> list[tuple[Point, Point, Point]]:
    """Return the cubic Béziers that follow a route from its first point. Weights run straight."""
    pieces = []
    for (x0, y0), (x1, y1) in zip(route, route[1:]):
        bend = 0 if link.weight else (x1 - x0) / 2
        pieces.append(((x0 + bend, y0), (x1 - bend, y1), (x1, y1)))
    return pieces
