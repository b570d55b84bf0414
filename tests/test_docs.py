"""Runs the manual: every Python block of every page, its links, and the notebook."""

import doctest
import os
import re
import textwrap
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import nbclient
import nbformat
import pytest

import autograd
import nn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
NEEDS_TORCH = re.compile(r"^(>>> )?(import|from) torch\b", re.MULTILINE)


def blocks(page):
    """List each Python block with the number of lines before it."""
    text = page.read_text("utf-8")
    fences = (fence for fence in FENCE.finditer(text) if fence[1] in ("python", "py", "pycon"))
    return [(text.count("\n", 0, fence.start(2)), textwrap.dedent(fence[2])) for fence in fences]


def name(path):
    return path.name


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, skipped = {"__name__": "__main__"}, []
    for line, code in blocks(page):
        if NEEDS_TORCH.search(code) and not find_spec("torch"):
            skipped.append(line)
        elif code.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
            test.globs = names
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
            assert not runner.run(test, clear_globs=False).failed, f"{page.name}, line {line}"
        else:
            exec(compile("\n" * line + code, page, "exec"), names)
    if skipped:
        pytest.skip(f"{page.name} ran, but for the blocks at lines {skipped}: torch is absent")


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_relative_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', text):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or target.suffix != ".md" or anchor in anchors(target), link


def test_the_reference_has_every_public_name():
    code = " ".join(re.findall(r"`([^`\n]*)`", prose(ROOT / "docs" / "api.md")))
    assert {*autograd.__all__, *nn.__all__} - set(re.findall(r"\w+", code)) == set()


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/*.ipynb")), ids=name)
def test_a_notebook_runs_and_shows_its_pictures(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert any("<svg" in content for data in shown for content in data.values())
