"""Paints a scene as SVG. It uses no ids or style sheets, so many can share one notebook."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from autograd.drawing import look
from autograd.drawing.layout import ARROW, MARGIN, Layout, Point, Slot, curves
from autograd.drawing.look import HEAD, LINE, NUMBER, PAD, Look
from autograd.drawing.scene import Box, Link, Scene

_LEGEND_LINE = 22


def paint(scene: Scene, layout: Layout) -> str:
    """Return the picture, on a white card of its own so that it reads on a dark page too."""
    width = max(layout.width, 360)
    legend, height = _legend(scene, width, layout.height)
    index = {box: k for k, box in enumerate(scene.boxes)}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{look.FONT}" font-size="{look.FONT_SIZE}" '
        f'fill="{look.INK}" role="img" style="white-space:pre">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#ffffff"/>',
    ]
    for link, (colour, line) in zip(scene.links, look.strokes(scene.links)):
        parts.append(
            f'<g class="link" data-from="{index[link.source]}" data-to="{index[link.target]}">'
            f"{''.join(_link(link, layout.routes[link], colour, line))}</g>"
        )
    for box, k in index.items():
        classes = f"box {box.role} {box.state}".strip()
        inside = "".join(_box(box, layout.slots[box]))
        parts.append(f'<g class="{classes}" data-box="{k}">{inside}</g>')
    return "\n".join([*parts, legend, "</svg>\n"])


def _xy(*numbers: float) -> str:
    return " ".join(f"{x:.1f}".removesuffix(".0") for x in numbers)


def _text(x: float, y: float, words: str, attributes: str) -> str:
    return f'<text x="{_xy(x)}" y="{_xy(y)}" {attributes}>{escape(words, quote=False)}</text>'


def _rect(x: float, y: float, width: int, height: int, style: Look, fill: str) -> str:
    dashes = ' stroke-dasharray="5 3"' if style.dashed else ""
    return (
        f'<rect x="{_xy(x)}" y="{_xy(y)}" width="{width}" height="{height}" '
        f'rx="{min(style.radius, height // 2)}" fill="{fill}" '
        f'stroke="{style.stroke}" stroke-width="{style.line}"{dashes}/>'
    )


def _link(link: Link, route: list[Point], colour: str, line: float) -> Iterator[str]:
    x, y = route[-1]
    path = f"M{_xy(*route[0])}" + "".join(
        f"H{_xy(end[0])}" if start[1] == end[1] else f"C{_xy(*start, *bend, *end)}"
        for start, bend, end in curves(link, route)
    )
    faint = ' opacity="0.3"' if link.weight and link.source.state == "off" else ""
    stroke = f'fill="none" stroke="{colour}" stroke-width="{line}"{faint}'
    yield f'<path d="{path}" {stroke}/>'
    if link.weight:
        yield f"<title>{escape(look.hover(link.weight))}</title>"
        # An unpainted band, so that even the thinnest weight is easy to point at.
        yield f'<path d="{path}" fill="none" stroke-width="7" pointer-events="stroke"/>'
    else:
        yield f'<path d="M{_xy(x, y - 4)}l{ARROW} 4l-{ARROW} 4z" fill="{colour}"/>'
    if link.tag:
        small = f'font-size="{look.SMALL_FONT_SIZE}" text-anchor="end" fill="{look.GREY}"'
        yield _text(x - 1, y - 4, link.tag, small)


def _box(box: Box, slot: Slot) -> Iterator[str]:
    style = look.look_of(box.role, box.state)
    x, y, r = slot.x - slot.width / 2, slot.y - slot.height / 2, style.radius
    right = x + slot.width - PAD
    shown = dict.fromkeys(text.node for row in box.rows for text in row if text.node)
    hover = "\n\n".join(map(look.hover, shown or box.step.results[:1]))
    yield f"<title>{escape(hover)}</title>"
    yield (
        f'<path d="M{_xy(x, y + HEAD)}v{r - HEAD}a{r} {r} 0 0 1 {r} {-r}h{slot.width - 2 * r}'
        f'a{r} {r} 0 0 1 {r} {r}v{HEAD - r}z" fill="{style.fill}"/>'
    )
    yield _rect(x, y, slot.width, slot.height, style, "none")
    if box.rows:
        yield _text(x + PAD, y + 17.5, box.title, 'font-weight="bold"')
    else:
        yield _text(slot.x, y + 17.5, box.title, 'text-anchor="middle"')
    if box.tag:
        yield _text(right, y + 17.5, box.tag, f'text-anchor="end" fill="{look.GREY}"')
    for i, row in enumerate(box.rows):
        down = y + look.baseline(box, i)
        if i and i == box.rule:
            yield f'<path d="M{_xy(x, down - LINE)}h{slot.width}" stroke="#c9ced4"/>'
        for j, text in enumerate(row):
            attributes = f'class="{text.style}" fill="{look.TEXT[text.style]}"'
            attributes += f' data-node="{text.node.index}"' if text.node else ""
            attributes += ' text-anchor="end"' if j else ""
            across = right - NUMBER * (len(row) - 1 - j) if j else x + PAD
            if text.words:
                yield _text(across, down, text.words, attributes)


def _legend(scene: Scene, width: int, top: int) -> tuple[str, int]:
    """Return the legend, wrapped to `width`, and the picture's full height."""
    parts = []
    x, y = float(MARGIN), top + 14
    for sample, words in look.legend(scene):
        indent = 28 if sample else 0
        needed = indent + look.text_width(words) * look.SMALL_FONT_SIZE / look.FONT_SIZE
        if x + needed > width - MARGIN:
            x, y = MARGIN, y + _LEGEND_LINE
        if isinstance(sample, Look):
            small = sample._replace(radius=sample.radius * 3 // 5)
            parts.append(_rect(x, y - 11, 22, 14, small, sample.fill))
        elif sample:
            parts.append(f'<path d="M{_xy(x, y - 4)}h22" stroke="{sample}" stroke-width="3"/>')
        parts.append(_text(x + indent, y, words, f'fill="{look.GREY}"'))
        x += needed + 12
    group = f'<g class="legend" font-size="{look.SMALL_FONT_SIZE}">{"".join(parts)}</g>'
    return group, y + MARGIN
