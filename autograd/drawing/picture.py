"""`draw`, and the `Drawing` that it returns."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from autograd import ops
from autograd.drawing import dot, look, svg, walk
from autograd.drawing.graph import Graph
from autograd.drawing.layout import Layout, lay_out, stack
from autograd.drawing.scene import MOST_BOXES, Scene, compose, require_room
from autograd.drawing.steps import neuron_steps
from autograd.engine import Value
from autograd.files import write_whole

Detail = Literal["scalar", "neuron", "layer"]

MOST_VALUES = 500_000
_SLIDE = 1920, 1080
_READABLE_PIXELS = 12
_MOST_READABLE_BOXES = 60


class Drawing:
    """A picture of a graph, with the gradients that it had when `draw` was called."""

    def __init__(self, values: list[Value], detail: Detail) -> None:
        self.detail = detail
        self._values = values
        self._scene = compose(_graph(values, detail), detail)

    @cached_property
    def _layout(self) -> Layout:
        return lay_out(self._scene, dot.arrange)

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return svg.paint(self._scene, self._layout)

    def to_graphviz(self) -> Any:
        """Return the picture as a new `graphviz.Digraph`."""
        return dot.digraph(self._scene, self._layout)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file: .svg, .dot, .gv, .png, .pdf, or .html for the step-by-step page."""
        formats: dict[str, Callable[[], bytes]] = {
            ".svg": lambda: self.svg.encode(),
            ".html": lambda: self._page().encode(),
            ".dot": lambda: self.to_graphviz().source.encode(),
            ".gv": lambda: self.to_graphviz().source.encode(),
            ".png": lambda: dot.render(self._scene, self._layout, "png"),
            ".pdf": lambda: dot.render(self._scene, self._layout, "pdf"),
        }
        if (suffix := Path(path).suffix.lower()) not in formats:
            raise ValueError(f"cannot save {os.fspath(path)!r}: end it in {', '.join(formats)}")
        write_whole(path, formats[suffix]())

    def _page(self) -> str:
        graph = _graph(self._values, self.detail)
        graph.differentiate()
        scene = compose(graph, self.detail)
        return walk.page(scene, svg.paint(scene, lay_out(scene, dot.arrange)))

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        # JupyterLab shows bare SVG as an image, in which nothing answers to hovering.
        return self.svg.replace('style="', 'style="max-width:100%;height:auto;', 1)

    def __repr__(self) -> str:
        return f"<Drawing of {len(self._scene.boxes)} boxes, detail={self.detail!r}>"


def _scalar_boxes(values: list[Value]) -> int:
    """Count the boxes at the finest level, but for plain numbers."""
    return len(values) + sum(len(v.operands()[0]) // 2 for v in values if v.op is ops.dot)


def _graph(values: list[Value], detail: Detail) -> Graph:
    if detail == "scalar":
        require_room(_scalar_boxes(values), MOST_BOXES, "boxes")
    return Graph(values, open_dots=detail == "scalar")


def _fits_a_slide(scene: Scene) -> bool:
    layout = lay_out(scene, stack)  # not `dot`, so that the choice is the same on every machine
    scale = min(_SLIDE[0] / layout.width, _SLIDE[1] / (layout.height + 30))
    return scale * look.SMALL_FONT_SIZE >= _READABLE_PIXELS


def _finest_readable(values: list[Value]) -> Detail:
    if not any(hasattr(v, "place") for v in values):
        return "scalar"
    few = _MOST_READABLE_BOXES
    if _scalar_boxes(values) <= few and _fits_a_slide(compose(_graph(values, "scalar"), "scalar")):
        return "scalar"
    if sum(len(v.operands()[0]) for v in values if hasattr(v, "place")) <= few * few:
        graph = _graph(values, "neuron")
        if len(neuron_steps(graph)) <= few and _fits_a_slide(compose(graph, "neuron")):
            return "neuron"
    return "layer"


def draw(root: Value, *, detail: Detail | None = None) -> Drawing:
    """Draw `root` and all that it was computed from, with each node's value and gradient.

    `detail` is "scalar" (every multiply and add), "neuron" or "layer". The default is the finest
    that can be read on a slide.

    >>> a = Value(3.0, label="a")
    >>> "y = a × a" in draw(a * a).svg
    True
    """
    if not isinstance(root, Value):
        raise TypeError(
            f"draw needs one Value, got {type(root).__name__}: "
            "for several outputs, draw their loss or their total(...)"
        )
    if detail is not None and detail not in get_args(Detail):
        raise ValueError(f'detail must be "scalar", "neuron" or "layer", got {detail!r}')
    values = root.graph()
    require_room(len(values), MOST_VALUES, "values")
    return Drawing(values, detail or _finest_readable(values))
