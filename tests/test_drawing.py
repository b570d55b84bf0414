"""What pictures show, read back from their SVG."""

import itertools
import math
import os
import random
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nn
from autograd import Op, Value, derivative, dot, draw, mean, ops, total
from autograd.drawing import look

ROOT = Path(__file__).parent.parent
FLOWER = [2.25, -1.05, 1.79, 1.45]
DETAILS = ["scalar", "neuron", "layer"]
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not installed")


class Picture:
    def __init__(self, root, detail=None):
        self.drawing = draw(root, detail=detail)
        self.svg = ElementTree.fromstring(self.drawing.svg)
        self.boxes = self.svg.findall("{*}g[@data-box]")
        self.links = self.svg.findall("{*}g[@class='link']")
        self.titles = [words(box)[0] for box in self.boxes]

    def box(self, title):
        return self.boxes[self.titles.index(title)]

    def into(self, title):
        """Map each link into a box to the title of its source."""
        links = [k for k in self.links if k.get("data-to") == self.box(title).get("data-box")]
        return {link: self.titles[int(link.get("data-from"))] for link in links}

    def marked(self, word):
        return [t for t, box in zip(self.titles, self.boxes) if word in box.get("class").split()]

    def rectangles(self):
        sides = ("x", "y", "width", "height")
        return [[float(box.find("{*}rect").get(side)) for side in sides] for box in self.boxes]


def words(element):
    return [text.text for text in element.findall(".//{*}text")]


def iris_loss(flower=FLOWER):
    model = nn.MLP(4, [5, 5, 3], seed=3)
    return model, nn.cross_entropy(model(flower), 2)


def batch_loss(samples):
    model, iris = nn.MLP(4, [5, 5, 3], seed=3), nn.datasets.load_iris()
    return sum(nn.cross_entropy(model(iris.X[k]), iris.y[k]) for k in range(samples)) / samples


def assert_tidy(picture):
    """Boxes lie inside the picture and apart, and every link runs from left to right."""
    rectangles = picture.rectangles()
    width, height = float(picture.svg.get("width")), float(picture.svg.get("height"))
    assert all(0 <= x <= width - w and 0 <= y <= height - h for x, y, w, h in rectangles)
    ordered = sorted(rectangles)
    for k, (x, y, w, h) in enumerate(ordered):
        for _, top, _, tall in itertools.takewhile(
            lambda r, end=x + w: r[0] < end, ordered[k + 1 :]
        ):
            assert top >= y + h or y >= top + tall
    for link in picture.links:
        source, target = (rectangles[int(link.get(end))] for end in ("data-from", "data-to"))
        assert source[0] + source[2] < target[0]


@pytest.fixture(params=[pytest.param("dot", marks=needs_dot), "built-in"])
def either_layout(request, monkeypatch):
    if request.param == "built-in":
        monkeypatch.setenv("PATH", "")


def test_the_picture_matches_the_formula():
    a, b = Value(3, label="a"), Value(2, label="b")
    picture = Picture((b - a * a) / 4)
    assert picture.titles == ["a", "b", "v1 = a × a", "v2 = b − v1", "4", "y = v2 ÷ 4"]
    assert [*picture.into("v1 = a × a").values()] == ["a", "a"]
    order = {source: words(link) for link, source in picture.into("v2 = b − v1").items()}
    assert order == {"b": ["1st"], "v1 = a × a": ["2nd"]}


def test_each_node_shows_its_value_and_gradient():
    a = Value(3, label="a")
    y = 1 / a
    y.backward()
    assert words(Picture(y).box("a")) == ["a", "value", "3", "grad", "−0.1111"]


def test_unreached_differs_from_zero():
    x = Value(-1, label="x")
    y = (x * 2).relu()
    before = Picture(y)
    y.backward()
    after = Picture(y)
    for title in ("x", "v1 = x × 2"):
        assert (words(before.box(title))[-1], words(after.box(title))[-1]) == ("—", "0")
    assert "has not reached" in before.drawing.svg and "has not reached" not in after.drawing.svg


def test_roles_look_different_and_are_in_the_legend():
    picture = Picture(nn.Neuron(1, activation="tanh", seed=0)([Value(1, label="x")]) + 2)
    roles = ["input", "parameter", "constant", "operation", "result"]
    assert [picture.marked(role) for role in roles[:3]] == [["x"], ["w0", "b"], ["2"]]
    fills = {picture.box(picture.marked(role)[0]).find("{*}path").get("fill") for role in roles}
    assert len(fills) == 5
    assert words(picture.svg.find("{*}g[@class='legend']"))[:5] == roles


def test_only_a_relu_that_is_off_is_marked():
    a, b = Value(-1, label="a"), Value(1, label="b")
    assert Picture(a.relu() + b.relu()).marked("off") == ["v1 = relu(a)"]


def test_the_first_infinity_and_the_first_nan_are_marked():
    big = Value(1e308, label="x") * 10
    assert Picture((big + 1 - big) * 2).marked("fault") == ["v1 = x × 10", "v3 = v2 − v1"]


def test_the_first_infinite_gradient_is_marked():
    y = (Value(0, label="x") * 2).sqrt()
    y.backward()
    assert Picture(y).marked("fault") == ["v1 = x × 2"]


@pytest.mark.parametrize("detail, title", [("neuron", "L1.n2"), ("layer", "L1: 2 → 3")])
def test_a_nan_weight_is_marked_where_it_has_no_box(detail, title):
    model = nn.MLP(2, [2, 3], seed=0)
    model.layers[1].neurons[2].w[0].data = math.nan
    loss = nn.cross_entropy(model([1, 2]), 0)
    loss.backward()
    assert Picture(loss, detail).marked("fault") == [title]


@pytest.mark.parametrize("op", ops.TABLE.values(), ids=ops.TABLE)
def test_every_op_is_drawn_with_an_edge_for_each_operand(op):
    for count in (3, 2, 1):
        try:
            op.value(*[0.5] * count)
            break
        except TypeError:
            continue
    picture = Picture(op(*[Value(0.5) for _ in range(count)]), "neuron")
    assert len(picture.links) == count
    assert not any(jargon in picture.titles[-1] for jargon in ("peak", "times", "pow", "equal"))


def test_a_users_op_is_drawn_by_name_even_if_the_name_is_taken():
    mine = Op("dot", lambda a, b: a - 2 * b, lambda y, a, b: (1.0, -2.0))
    assert Picture(mine(Value(1, label="a"), 5)).titles[-1] == "y = dot(a, 5)"


def test_a_derivative_is_drawn_with_the_usual_signs():
    x = Value(2, label="x")
    assert Picture(derivative(Value(1) / x, x)).titles[-1].count("÷") == 1


def test_numbers_are_shown_as_they_were_used():
    x = Value(2, label="x")
    y = x * x
    x.data = 5
    assert words(Picture(y).box("x"))[2] == "2"


def test_scalar_detail_opens_a_dot():
    w, x = Value(2, label="w"), Value(3, label="x")
    y = dot([w, 4], [x, x], 1) * 5
    y.backward()
    picture = Picture(y)
    assert words(picture.box("v1 = w × x"))[1:] == ["value", "6", "grad", "5"]
    assert words(picture.box("v3 = v1 + v2 + 1"))[2] == "19"


def test_scalar_detail_names_every_parameter_and_shares_the_inputs():
    model, loss = iris_loss()
    picture = Picture(loss, "scalar")
    assert sorted(picture.marked("parameter")) == sorted(p.label for p in model.parameters())
    assert picture.marked("input") == ["x0", "x1", "x2", "x3"]
    assert sum("×" in title for title in picture.titles) == 60


def test_neuron_detail_draws_weights_as_edges():
    model, loss = iris_loss()
    loss.backward()
    picture = Picture(loss, "neuron")
    assert len(picture.boxes) == 4 + 13 + 1
    weights = model.layers[1].neurons[2].w
    links = picture.into("L1.n2")
    assert [*links.values()] == [f"L0.n{j}" for j in range(5)]
    widths = []
    for w, link in zip(weights, links):
        assert link.find("{*}title").text == f"{w.label}\nvalue {w.data}\ngrad {w.grad + 0.0}"
        assert link.find("{*}path").get("stroke") == (look.BLUE if w.data > 0 else look.RED)
        widths.append((abs(w.data), float(link.find("{*}path").get("stroke-width"))))
    by_size = [width for _, width in sorted(widths)]
    assert by_size == sorted(by_size) and by_size[0] < by_size[-1]


def test_softmax_and_cross_entropy_are_single_steps():
    logits = [Value(z, label=f"z{k}") for k, z in enumerate([9, 8, 11, 10, 8.5])]
    picture = Picture(nn.categorical_cross_entropy(nn.softmax(logits), 2), "neuron")
    assert picture.titles[5:] == ["softmax", "loss = cross-entropy"]
    shown = [round(float(t.text), 3) for t in picture.box("softmax").findall("*[@class='value']")]
    assert shown == [0.083, 0.030, 0.612, 0.225, 0.050]


def test_a_custom_activation_stays_inside_its_neuron():
    layer = nn.Layer(1, 2, activation=lambda z: z * (2 * z).sigmoid(), seed=0)
    assert Picture(total(layer([1])), "neuron").titles[:-1] == ["x0", "n0", "n1"]


def test_a_batch_has_one_box_for_each_layer():
    picture = Picture(batch_loss(16))
    assert picture.titles[:5] == [
        "64 inputs",
        "L0: 4 → 5",
        "L1: 5 → 5",
        "L2: 5 → 3",
        "cross-entropy",
    ]
    assert len(picture.boxes) == 7
    assert {"30 parameters", "16 samples"} <= set(words(picture.box("L1: 5 → 5")))


def test_a_layer_shows_the_norm_of_its_gradient():
    layer = nn.Layer(2, 1, activation=None, seed=0)
    (y,) = layer([4, 8])
    y.backward()
    assert "‖grad‖ 9" in words(Picture(y, "layer").box("layer: 2 → 1"))


def test_two_models_stay_apart_and_a_recurrent_layer_unrolls():
    first, second = nn.MLP(2, [2], seed=0), nn.MLP(2, [2], seed=1)
    both = Picture(total(first([1, 2]) + second([1, 2])), "layer")
    assert both.titles[1:3] == ["L0: 2 → 2", "L1: 2 → 2"]
    assert Picture(total(first(first(first([1, 2])))), "layer").titles.count("L0: 2 → 2") == 3


def test_layers_outside_an_mlp_are_numbered_in_order_of_use():
    first, second, last = nn.Layer(1, 1, seed=0), nn.Layer(1, 1, seed=1), nn.Neuron(1, seed=2)
    second.neurons[0].b.label = "mine"
    y = last(second(first([1])))
    assert Picture(y, "neuron").titles == ["x0", "L0.n0", "L1.n0", "n0"]
    names = ["L0.n0.w0", "L0.n0.b", "L1.n0.w0", "mine", "n0.w0", "n0.b"]
    assert sorted(Picture(y, "scalar").marked("parameter")) == sorted(names)


def test_equal_samples_keep_their_own_inputs():
    layer = nn.Layer(1, 2, seed=0)
    picture = Picture(total(a for x in (1, 1, 3) for a in layer([x])), "neuron")
    for k in range(3):
        assert [*picture.into(f"n1[{k}]").values()] == [f"x0[{k}]"]


@pytest.mark.parametrize("target, marked", [(0, ["ŷ0"]), (2, ["ŷ2"]), ([0.5, 0.5, 0], [])])
def test_a_loss_marks_the_true_class(target, marked):
    loss = nn.cross_entropy([Value(900), Value(0), Value(-1)], target)
    shown = words(Picture(loss, "neuron").box("loss = cross-entropy"))
    assert [word[:2] for word in shown if "true class" in word] == marked


def test_the_default_is_the_finest_level_that_is_readable():
    roots = [nn.Neuron(2, seed=0)([1, 2]), iris_loss()[1], nn.MLP(30, [30, 1], seed=0)([1] * 30)]
    assert [draw(root).detail for root in roots] == DETAILS


def test_one_flower_is_readable_on_a_slide_with_its_neurons_in_order(either_layout):
    picture = Picture(iris_loss()[1])
    scale = min(1920 / float(picture.svg.get("width")), 1080 / float(picture.svg.get("height")))
    sizes = [float(e.get("font-size")) for e in picture.svg.iter() if e.get("font-size")]
    assert scale * min(sizes) >= 12
    tops = {title: y for title, (_, y, _, _) in zip(picture.titles, picture.rectangles())}
    for column in ([f"x{k}" for k in range(4)], [f"L1.n{k}" for k in range(5)]):
        assert sorted(column, key=tops.get) == column


@pytest.mark.parametrize("detail", DETAILS)
def test_networks_are_laid_out_tidily(either_layout, detail):
    assert_tidy(Picture(batch_loss(2), detail))


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(DETAILS))
def test_any_mixture_of_layers_and_arithmetic_is_laid_out_tidily(seed, detail):
    assert_tidy(Picture(tangle(seed)[0], detail))


def tangle(seed):
    """Return a random graph with reused layers, skips and penalties, and some nodes within it."""
    rng = random.Random(seed)
    pool = [Value(rng.uniform(-1, 1)) for _ in range(3)]

    def leaky(z):
        pool.append(z * pool[0])  # so that others may use a node from inside a neuron
        return pool[-1].tanh() + z

    layers = [nn.Layer(2, 2, activation=f, seed=seed) for f in ("relu", None, leaky)]
    moves = [
        *layers,
        nn.softmax,
        nn.log_softmax,
        lambda xs: [nn.cross_entropy([xs[0], -xs[1]], 1)],
        lambda xs: [nn.cross_entropy([-xs[0], xs[1]], nn.softmax(pool[:2]))],
        lambda xs: [nn.mse(xs[0].tanh(), xs[1].tanh())],
        lambda xs: [xs[0] * xs[1].sin() - 0.5, layers[0].neurons[0].w[0] ** 2],
        lambda xs: layers[0]([xs[0], 1.5]),
    ]
    for _ in range(rng.randint(1, 8)):
        pool += rng.choice(moves)([pool[-1], rng.choice(pool)])
    return mean(pool[-3:]), pool + layers[0].parameters()


def test_thousands_of_nodes_with_long_edges_are_drawn():
    states = [Value(0.5)]
    for _ in range(1500):
        states.append(states[-1].sin() * 1.1)
    picture = Picture(total(states))
    assert len(picture.boxes) == 4502
    assert_tidy(picture)


def test_too_much_is_refused_with_advice():
    y = total([Value(1) for _ in range(10_000)])
    with pytest.raises(ValueError, match=r'10,001 boxes.*10,000.*detail="layer"'):
        draw(y)
    assert len(Picture(y, "layer").boxes) == 2
    with pytest.raises(ValueError, match=r"30,001 edges"):
        draw(total([Value(1)] * 30_001))


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="one Value, got list"):
        draw([Value(1)])
    with pytest.raises(ValueError, match="got 'fine'"):
        draw(Value(1), detail="fine")


def test_a_lone_leaf_is_drawn():
    assert words(Picture(Value(7)).boxes[0]) == ["y", "value", "7", "grad", "—"]


def test_drawing_changes_no_gradient(tmp_path):
    _, loss = iris_loss()
    before = [v.grad for v in loss.graph()]
    for detail in DETAILS:
        draw(loss, detail=detail).save(tmp_path / "walk.html")
    assert all(v.grad is grad for v, grad in zip(loss.graph(), before))


def test_a_notebook_gets_the_picture_on_an_opaque_card():
    picture = Picture(Value(1) + 1)
    assert picture.drawing._repr_svg_() == picture.drawing.svg
    assert words(ElementTree.fromstring(picture.drawing._repr_html_())) == words(picture.svg)
    assert picture.svg[0].get("fill") == "#ffffff"
    assert picture.svg[0].get("width") == picture.svg.get("width")


def test_the_same_graph_gives_the_same_bytes_in_another_process():
    script = (
        "import sys, nn, autograd.drawing as d\n"
        "assert not {'graphviz', 'llvmlite'} & set(sys.modules)\n"
        f"loss = nn.cross_entropy(nn.MLP(4, [5, 5, 3], seed=3)({FLOWER}), 2)\n"
        f"sys.stdout.buffer.write(''.join(d.draw(loss, detail=k).svg for k in {DETAILS}).encode())"
    )
    env = os.environ | {"PYTHONHASHSEED": "7"}
    theirs = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env)
    assert theirs.decode() == "".join(draw(iris_loss()[1], detail=k).svg for k in DETAILS)


def test_the_manuals_pictures_can_be_made_again(tmp_path, monkeypatch):
    folder = ROOT / "docs" / "pictures"
    monkeypatch.setattr(sys, "argv", ["make.py", str(tmp_path)])
    runpy.run_path(str(folder / "make.py"), run_name="__main__")
    assert {p.name for p in tmp_path.iterdir()} == {p.name for p in folder.glob("*.svg")}
    for made in tmp_path.iterdir():
        # Rounding errors, such as a gradient of 5e−17, differ from one machine to another.
        new, old = (
            [re.sub(r".*e−1\d$", "0", word) for word in words(ElementTree.parse(path))]
            for path in (made, folder / made.name)
        )
        assert new == old, f"{made.name} is out of date: run docs/pictures/make.py"
