"""Everything that needs Graphviz: its layout, the DOT language, PNG and PDF."""

from __future__ import annotations

import math
import shutil
import subprocess
from html import escape
from typing import Any

from autograd.drawing import look
from autograd.drawing.layout import ARROW, GAP, Columns, Layout, Point, Slot, curves, stack
from autograd.drawing.scene import Box, Scene

# `dot` slows down steeply with size. A count decides, so that a busy machine draws the same bytes.
MOST_EDGES = 500
_INCH = 72
_MOST_PIXELS, _LONGEST_SIDE = 30e6, 30_000


def _run(source: str, *options: str, seconds: float) -> bytes:
    # The graphviz package's own pipe() has no time limit, and its render() writes extra files.
    command = [shutil.which("dot") or "dot", *options]
    done = subprocess.run(
        command, input=source.encode(), capture_output=True, timeout=seconds, check=True
    )
    return done.stdout


def arrange(columns: Columns) -> None:
    """Let `dot` order and space the slots of each column, if it is installed and will be quick."""
    stack(columns)
    slots = {slot: str(k) for k, slot in enumerate(slot for column in columns for slot in column)}
    if not shutil.which("dot") or sum(len(slot.before) for slot in slots) > MOST_EDGES:
        return
    from graphviz import Digraph

    graph = Digraph(
        graph_attr={"rankdir": "LR", "nodesep": str(GAP / _INCH), "splines": "false"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
    )
    for slot, name in slots.items():
        graph.node(name, height=str(slot.height / _INCH))
        for other in slot.before:
            graph.edge(slots[other], name, weight="1" if slot.height or other.height else "8")
    try:
        lines = _run(graph.source, "-Tplain", seconds=5).decode().splitlines()
        heights = {w[1]: float(w[3]) for w in map(str.split, lines) if w[:1] == ["node"]}
        ys = {slot: -_INCH * heights[name] for slot, name in slots.items()}
    except (OSError, subprocess.SubprocessError, ValueError, LookupError):
        return  # a broken or stalled `dot` leaves the built-in arrangement in place
    # To `dot` the neurons of a layer are interchangeable, and it shuffles them. Put them back.
    alike: dict[object, list[Slot]] = {}
    for slot in slots:
        key = slot.height, frozenset(slot.before), frozenset(slot.after)
        alike.setdefault(key, []).append(slot)
    for twins in alike.values():
        for slot, y in zip(twins, sorted(ys[slot] for slot in twins)):
            slot.y = y


def _literal(text: str) -> str:
    """Graphviz reads entities and backslash escapes, such as \\N, in labels and in tooltips."""
    return escape(text).replace("\\", "\\\\")


def _tooltip(text: str) -> str:
    """A tooltip's backslashes are read twice."""
    return _literal(text).replace("\\", "\\\\").replace("\n", "\\n")


def _cell(words: str, colour: str, attributes: str) -> str:
    return f'<td {attributes}><font color="{colour}">{words or " "}</font></td>'


def _label(box: Box, width: int) -> str:
    """Return a box as an HTML-like table: record shapes cannot hold every character."""
    title = f"<b>{_literal(box.title)}</b>" + f"  {_literal(box.tag)}" * bool(box.tag)
    rows = [_cell(title, look.INK, f'colspan="3" width="{width - 2 * look.PAD}"')]
    for first, *rest in box.rows:
        cells = [(first, f'align="left" colspan="{3 - len(rest)}"')]
        cells += [(text, f'align="right" width="{look.NUMBER - 8}"') for text in rest]
        rows.append("".join(_cell(_literal(t.words), look.TEXT[t.style], a) for t, a in cells))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{body}</table>>'


def _legend(scene: Scene) -> str:
    cells = [
        _cell(escape(words), look.GREY, f'bgcolor="{sample.fill}" border="1"')
        if isinstance(sample, look.Look)
        else _cell(escape(words), sample or look.GREY, "")
        for sample, words in look.legend(scene)
    ]
    return (
        f'<<table border="0" cellspacing="6" color="{look.GREY}"><tr>{"".join(cells)}</tr></table>>'
    )


def digraph(scene: Scene, layout: Layout) -> Any:
    """Return a `graphviz.Digraph`. `dot` lays it out afresh; `neato -n2` keeps our positions."""
    from graphviz import Digraph

    def at(point: Point) -> str:
        return f"{point[0]:.1f},{layout.height - point[1]:.1f}"

    font = {"fontname": "Arial", "fontsize": str(look.SMALL_FONT_SIZE)}
    graph = Digraph(
        graph_attr={
            "rankdir": "LR",
            "ranksep": "0.8",
            "pad": "0.2",
            "label": _legend(scene),
            **font,
        },
        node_attr={"shape": "box", "margin": "0", **font, "fontsize": str(look.FONT_SIZE)},
        edge_attr={"arrowsize": "0.7", "fontcolor": look.GREY, **font},
    )
    names = {box: f"n{k}" for k, box in enumerate(scene.boxes)}  # a colon would mean a port
    for box, slot in layout.slots.items():
        style = look.look_of(box.role, box.state)
        graph.node(
            names[box],
            _label(box, slot.width),
            pos=at((slot.x, slot.y)),
            width=f"{slot.width / _INCH:.3f}",
            height=f"{slot.height / _INCH:.3f}",
            color=style.stroke,
            penwidth=str(style.line),
            fillcolor=style.fill,
            style="filled" + ",rounded" * bool(style.radius) + ",dashed" * style.dashed,
        )
    for link, (colour, line) in zip(scene.links, look.strokes(scene.links)):
        route = layout.routes[link]
        x, y = route[-1]
        tip = "" if link.weight else f"e,{at((x + ARROW, y))} "
        # Graphviz reads a long string only if its lines are continued.
        path = " \\\n".join(" ".join(map(at, curve)) for curve in curves(link, route))
        graph.edge(
            names[link.source],
            names[link.target],
            pos=f"{tip}{at(route[0])} {path}",
            color=colour,
            penwidth=str(line),
            headlabel=link.tag or None,
            head_lp=at((x - 12, y - 8)) if link.tag else None,
            arrowhead="none" if link.weight else None,
            tooltip=_tooltip(look.hover(link.weight)) if link.weight else None,
        )
    return graph


def render(scene: Scene, layout: Layout, kind: str) -> bytes:
    """Return the picture as "png" or "pdf"."""
    if not shutil.which("dot"):
        raise RuntimeError(
            f"saving .{kind} needs Graphviz's dot program: install it with `apt install graphviz`, "
            "`brew install graphviz` or `winget install graphviz`, or save as .svg"
        )
    options = ["-Kneato", "-n2", f"-T{kind}"]
    if kind == "png":
        area, side = layout.width * layout.height, max(layout.width, layout.height)
        scale = min(2.0, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / side)
        options.append(f"-Gdpi={_INCH * scale:.2f}")
    try:
        return _run(digraph(scene, layout).source, *options, seconds=60)
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        raise RuntimeError(f"dot could not make the .{kind}: {said or error}") from None
