"""The step-by-step page, in headless Chromium."""

import shutil

import pytest

from autograd import Value, draw, total
from tests.test_drawing import DETAILS, batch_loss, iris_loss
from tests.test_drawing_files import LABELS
from tests.test_explain import about, read

CHROMIUM = shutil.which("chromium")
OFFLINE = ["background-networking", "component-update", "sync", "quic"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

ROWS = """() => [...document.querySelectorAll("#table tr")].slice(1).map(
    (row) => [...row.cells].map((cell) => cell.firstChild?.textContent))"""
GRADS = """() => [...document.querySelectorAll(".box")].map((box) => [
    box.querySelector("text").textContent,
    [...box.querySelectorAll(".grad")].map((grad) => grad.textContent)])"""


@pytest.fixture(scope="module")
def tab():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in OFFLINE]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a graph's page. Any console message, error, dialog or other request fails the test."""
    path, trouble = tmp_path / "walk.html", []

    def note(event):
        if getattr(event, "url", None) != path.as_uri():
            trouble.append(event)

    def open_page(root, detail=None):
        draw(root, detail=detail).save(path)
        tab.goto(path.as_uri())
        return tab

    events = ("console", "pageerror", "dialog", "request")
    for event in events:
        tab.on(event, note)
    yield open_page
    for event in events:
        tab.remove_listener(event, note)
    assert not trouble


def formula():
    a, b = Value(3, label="a"), Value(2, label="b")
    return a * b - a


@pytest.mark.parametrize("earlier_passes", [0, 2])
def test_it_plays_forward_and_then_backward(visit, earlier_passes):
    y = formula()
    for _ in range(earlier_passes):
        y.backward()
    page = visit(y)
    assert page.locator(".box.waiting").count() == 2
    seen = []
    for _ in range(5):
        page.keyboard.press("ArrowRight")
        current = page.locator(".box.current > text:first-of-type").all_text_contents()
        seen.append((current, page.evaluate(ROWS), dict(page.evaluate(GRADS))["a"]))
    assert seen == [
        (["v1 = a × b"], [["v1 = a × b", "= 3 × 2", "= 6"]], ["—"]),
        (["y = v1 − a"], [["y = v1 − a", "= 6 − 3", "= 3"]], ["—"]),
        ([], [], ["—"]),
        (
            ["y = v1 − a"],
            [["1", "× 1", "= 1", "∂y/∂v1", "1"], ["1", "× (−1)", "= −1", "∂y/∂a", "−1"]],
            ["−1"],
        ),
        (
            ["v1 = a × b"],
            [["1", "× 2", "= 2", "∂y/∂a", "−1 + 2 = 1"], ["1", "× 3", "= 3", "∂y/∂b", "3"]],
            ["1"],
        ),
    ]


@pytest.mark.parametrize("detail", DETAILS)
def test_the_steps_add_up_to_the_engines_gradients(visit, detail):
    model, loss = iris_loss()
    page = visit(loss, detail)
    loss.backward()
    steps = page.evaluate(
        f"""() => [...Array(Number(document.getElementById("slider").max))].map(() => {{
            document.getElementById("next").click();
            return [document.body.classList.contains("backward"), ({ROWS})()];
        }})"""
    )
    sums = {}
    for upstream, local, part, target, total_text in (
        r for back, rows in steps if back for r in rows
    ):
        assert read(part[1:]) == pytest.approx(read(upstream) * read(local[1:]), rel=0.02)
        sums[target] = read(total_text.split("=")[-1])
    for p in model.parameters():
        assert sums[f"∂loss/∂{p.label}"] == about(p.grad)


def test_the_last_step_shows_each_grad_in_the_picture(visit):
    loss = batch_loss(2)
    page = visit(loss, "scalar")
    loss.backward()
    page.keyboard.press("End")
    shown = dict(page.evaluate(GRADS))
    leaves = [v for v in loss.graph() if v.op is None]
    assert len(leaves) == 73
    assert [read(shown[v.label][0]) for v in leaves] == about([v.grad for v in leaves])


def test_the_buttons_keys_and_slider_move_between_steps(visit):
    page = visit(formula())
    moves = [
        (lambda: page.click("#back"), 0),
        (lambda: page.click("#next"), 1),
        (lambda: page.fill("#slider", "4"), 4),
        (lambda: page.press("#slider", "ArrowLeft"), 3),
        (lambda: page.keyboard.press("End"), 5),
        (lambda: page.keyboard.press("ArrowRight"), 5),
        (lambda: page.keyboard.press("Home"), 0),
    ]
    for move, step in moves:
        move()
        assert page.text_content("#count") == f"{step} / 5"
    assert dict(page.evaluate(GRADS))["a"] == ["—"]
    page.fill("#slider", "3")
    page.click("#play")
    page.wait_for_selector("body.finished")
    assert page.text_content("#play") == "Play"


def test_it_pans_zooms_and_fits(visit):
    page = visit(formula())
    box = page.locator(".box").first
    start = box.bounding_box()
    page.mouse.move(400, 200)
    page.mouse.down()
    page.mouse.move(450, 230)
    page.mouse.up()
    moved = box.bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((50, 30), abs=1)
    page.mouse.wheel(0, -200)
    page.wait_for_function(
        "(width) => document.querySelector('.box').getBoundingClientRect().width > width",
        arg=1.3 * start["width"],
    )
    page.click("#fit")
    assert box.bounding_box() == start


def test_labels_stay_text_and_fit_their_boxes(visit):
    labels = [*LABELS, "WWWWWWWWWWWWWWWWWWWW", "the quick brown fox jumped"]
    page = visit(total([Value(-0.001234, label=label) for label in labels]))
    page.keyboard.press("End")
    assert [row[3] for row in page.evaluate(ROWS)] == [f"∂y/∂{label}" for label in labels]
    spare = page.evaluate(
        """() => [...document.querySelectorAll(".box")].map((box) =>
            box.getBBox().width - box.querySelector("text").getBBox().width)"""
    )
    assert min(spare) >= 9


def test_a_large_graph_is_followed_at_a_readable_size(visit):
    page = visit(iris_loss()[1], "scalar")
    for step in ("1", "40", "150"):
        page.fill("#slider", step)
        box, stage = (page.locator(part).bounding_box() for part in (".box.current", "#stage"))
        assert box["height"] > 60 and 0 <= box["y"] - stage["y"] <= stage["height"] - box["height"]
