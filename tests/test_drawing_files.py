"""Saving pictures: the formats, awkward labels, and failures."""

import os
import shutil
import stat
import subprocess
from xml.etree import ElementTree

import pytest

import nn
from autograd import Op, Value, draw, total
from autograd.files import write_whole
from tests.test_drawing import Picture, needs_dot, words

LABELS = [
    r"a\nb", r"\N \G \\", "ends\\", "<s>", "<b>x</b>", "{a|b}", "a:b", '"q" \'r\'', "&amp; & &#65;",
    "</script><script>alert(1)</script>", "]]> <!--", "$svg {0} %s", "ŷ θ 重み",
]  # fmt: skip
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and a shell")


@pytest.fixture
def drawing():
    return draw(Value(2, label="a") - 3)


@pytest.mark.parametrize(
    "name, start",
    [
        ("g.svg", b"<svg"),
        ("g.SVG", b"<svg"),
        ("g.dot", b"digraph"),
        ("g.gv", b"digraph"),
        ("g.html", b"<!DOCTYPE html>"),
        pytest.param("g.png", b"\x89PNG", marks=needs_dot),
        pytest.param("g.pdf", b"%PDF", marks=needs_dot),
    ],
)
def test_save_touches_only_the_named_file(drawing, tmp_path, name, start):
    (tmp_path / "g").write_text("mine")
    drawing.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert sorted(os.listdir(tmp_path)) == ["g", name]
    assert (tmp_path / "g").read_text() == "mine"


def test_an_unknown_format_lists_the_known_ones(drawing, tmp_path):
    with pytest.raises(ValueError, match=r"g\.jpg.*\.svg, \.html"):
        drawing.save(tmp_path / "g.jpg")
    assert not os.listdir(tmp_path)


def test_png_without_dot_says_how_to_install_it(drawing, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (tmp_path / "g.png").write_text("old")
    with pytest.raises(RuntimeError, match="apt install graphviz"):
        drawing.save(tmp_path / "g.png")
    assert (tmp_path / "g.png").read_text() == "old"


@posix
def test_a_broken_dot_gives_way_to_the_built_in_layout(tmp_path, monkeypatch):
    y = Value(2) * 3 - 1
    monkeypatch.setenv("PATH", str(tmp_path))
    built_in = draw(y).svg
    (tmp_path / "dot").write_text("#!/bin/sh\necho out of order >&2\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    assert draw(y).svg == built_in
    with pytest.raises(RuntimeError, match="out of order"):
        draw(y).save(tmp_path / "g.pdf")


@needs_dot
def test_dot_does_the_layout_where_it_exists(monkeypatch):
    a, b = Value(3), Value(2)
    y = (a * a - b * 4) / b
    with_dot = Picture(y)
    monkeypatch.setenv("PATH", "")
    without = Picture(y)
    assert with_dot.rectangles() != without.rectangles()
    assert words(with_dot.svg) == words(without.svg)


@needs_dot
def test_graphviz_can_read_a_very_long_edge(tmp_path):
    x = y = Value(0.5)
    for _ in range(300):
        y = y.sin()
    draw(x + y).save(tmp_path / "g.pdf")
    assert (tmp_path / "g.pdf").read_bytes().startswith(b"%PDF")


@needs_dot
def test_graphviz_paints_operand_order_clear_of_the_arrowheads(drawing):
    source = drawing.to_graphviz().source.encode()
    svg = subprocess.check_output([shutil.which("dot"), "-Kneato", "-n2", "-Tsvg"], input=source)
    first, _ = ElementTree.fromstring(svg).findall(".//{*}g[@class='edge']")
    arrowhead = [float(p.split(",")[0]) for p in first.find("{*}polygon").get("points").split()]
    assert float(first.find("{*}text").get("x")) + 8 < min(arrowhead)


def test_labels_and_op_names_stay_text_in_svg():
    for label in LABELS:
        picture = Picture(Op(label, abs, lambda y, x: (1.0,))(Value(1, label=label)))
        assert picture.titles == [label, f"y = {label}({label})"]


def test_characters_that_xml_cannot_hold_are_spelled_out():
    assert Picture(Value(1, label="a\0b\nc\ud800")).titles == [r"a\x00b\nc\ud800"]


def test_a_very_long_label_is_cut_short():
    assert Picture(Value(1, label="x" * 20_000)).titles == ["x" * 79 + "…"]


def through_dot(drawing):
    source = drawing.to_graphviz().source.encode()
    return ElementTree.fromstring(
        subprocess.check_output([shutil.which("dot"), "-Tsvg"], input=source)
    )


@needs_dot
def test_labels_stay_text_through_graphviz():
    svg = through_dot(draw(total([Value(1, label=label) for label in LABELS])))
    assert set(LABELS) <= set(words(svg))


@needs_dot
def test_tooltips_stay_text_through_graphviz():
    neuron = nn.Neuron(len(LABELS), seed=0)
    for w, label in zip(neuron.w, LABELS):
        w.label = label
    svg = through_dot(draw(neuron([1] * len(LABELS)), detail="neuron"))
    tips = [a.get("{http://www.w3.org/1999/xlink}title") for a in svg.findall(".//{*}a")]
    assert {tip.split("value")[0].strip() for tip in tips} == set(LABELS)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "g.svg").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*g\.svg"):
        write_whole(tmp_path / "g.svg", b"new")
    assert os.listdir(tmp_path) == ["g.svg"] and (tmp_path / "g.svg").read_text() == "old"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.g\.svg"):
        write_whole(tmp_path / "nowhere" / "g.svg", b"")


@posix
def test_writing_follows_a_link_and_keeps_permissions(tmp_path):
    real, link, new = tmp_path / "real", tmp_path / "link", tmp_path / "new"
    real.write_text("old")
    usual = real.stat().st_mode
    real.chmod(0o640)
    link.symlink_to(real)
    write_whole(link, b"new")
    write_whole(new, b"")
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert (stat.S_IMODE(real.stat().st_mode), new.stat().st_mode) == (0o640, usual)


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"new")
        assert pipe.is_fifo() and reader.read() == b"new"


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "g.svg").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode would stop the root user
    with pytest.raises(PermissionError, match=r"g\.svg"):
        write_whole(path, b"new")
    assert path.read_text() == "old"


def test_a_folders_name_does_not_become_a_file(tmp_path):
    with pytest.raises(OSError, match="models"):
        write_whole(f"{tmp_path}/models/", b"new")
    assert not os.listdir(tmp_path)
