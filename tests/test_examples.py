import contextlib
import io
import re
import runpy
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@cache
def run_example(name, *arguments):
    """Run a script in an empty folder, and return its output, its names and the files it wrote."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(output),
        mock.patch.object(sys, "argv", [name, *arguments]),
    ):
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        files = {p.as_posix(): p.read_bytes() for p in Path().rglob("*") if p.is_file()}
    output.seek(0)
    return SimpleNamespace(output=output.read(), names=names, files=files)


def figure(pattern, output):
    return float(re.search(pattern, output)[1])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_runs_and_writes_only_into_out(name):
    run = run_example(name)
    assert run.output
    assert all(path.startswith("out/") and content for path, content in run.files.items())


def test_iris_trains_by_hand_and_compiled_to_the_same_weights():
    run = run_example("iris.py")
    assert "73 parameters" in run.output
    assert figure(r"differ by at most (\S+)", run.output) < 1e-10
    assert "The flower (7.7, 2.6, 6.9, 2.3) is virginica" in run.output
    assert set(run.files) == {"out/iris_graph.svg", "out/iris_loss.png"}


def test_the_iris_settings_average_94_5_percent_over_100_splits():
    accuracy = run_example("iris.py").names["accuracy"]
    assert np.mean([accuracy(seed) for seed in range(100)]) >= 0.945


def test_raw_measurements_kill_more_relus_and_score_lower():
    standardised, raw = run_example("iris.py").output, run_example("iris.py", "--raw").output
    dead = [sum(map(int, re.findall(r"(\d+) of 10", output))) for output in (standardised, raw)]
    assert dead[0] < dead[1]
    assert figure(r"mean (\S+)%", raw) < figure(r"mean (\S+)%", standardised)


def test_iris_needs_no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    run = run_example.__wrapped__("iris.py")
    assert "Install matplotlib" in run.output and list(run.files) == ["out/iris_graph.svg"]


def test_the_moons_are_told_apart():
    run = run_example("moons.py")
    assert figure(r"Test accuracy: (\S+)%", run.output) > 95
    assert run.files["out/moons.png"].startswith(b"\x89PNG")
