"""The chain rule in words and numbers."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn
from autograd import Value, explain, total
from tests.test_drawing import FLOWER, batch_loss, iris_loss, tangle


def read(text):
    """Turn a printed number back into a float."""
    return float(text.strip("() ").replace("−", "-").replace("∞", "inf"))


def about(x):
    return pytest.approx(x, rel=6e-3, abs=1e-12)


@given(st.integers(0, 10**6), st.data())
def test_the_result_is_the_gradient_and_the_working_adds_up(seed, data):
    y, nodes = tangle(seed)
    x = data.draw(st.sampled_from(nodes))
    explanation = explain(y, x)
    y.backward()
    assert explanation.grad == x.grad
    working = [p for p in explanation.split("\n\n") if p.startswith("∂")]
    for k, paragraph in enumerate(working):
        results = re.findall(
            r"^(?:∂[^=\n]+| +) = ([−\d][\d.e−]*)(?:$|:|  )", paragraph, re.MULTILINE
        )
        (result,) = map(read, results)
        assert k or result == about(x.grad)
        if "the sum over" in paragraph:
            terms = [read(line.split("=")[-1].split()[0]) for line in paragraph.split("\n")[2:]]
            assert abs(sum(terms) - result) <= 6e-3 * sum(map(abs, terms)) + 1e-12
        elif " · " in paragraph:
            factors = paragraph.split("\n")[1].split("=")[1].split("·")
            assert math.prod(map(read, factors)) == pytest.approx(result, rel=0.02, abs=1e-12)


def test_an_iris_weight_reads_like_the_lesson():
    model, loss = iris_loss()
    h = [v.data for v in model.layers[0](FLOWER)]
    j, k = h.index(max(h)), max(range(5), key=lambda k: model.layers[1](h)[k].data)
    errors = [p.data - (c == 2) for c, p in enumerate(nn.softmax(model(FLOWER)))]
    terms = [error * neuron.w[k].data for error, neuron in zip(errors, model.layers[2].neurons)]

    key, product, over, *rest = explain(loss, model.layers[1].neurons[k].w[j]).split("\n\n")
    assert key == f"Here w is L1.n{k}.w{j}, z is L1.n{k}.z, a is L1.n{k}.a, L is loss."
    rule, numbers, *_ = product.split("\n")
    assert rule == "∂L/∂w = ∂L/∂a · ∂a/∂z · ∂z/∂w"
    assert [*map(read, numbers.split("=")[1].split("·"))] == about([sum(terms), 1, h[j]])
    assert over.startswith("∂L/∂a = the sum over the next layer")
    assert [read(line.split("=")[-1]) for line in over.split("\n")[2:]] == about(terms)
    assert [read(line.split(" − ")[-1]) for line in rest if "ŷ − y" in line] == [0, 0, 1]


def test_a_zero_is_blamed_on_the_relu_that_is_off():
    model, loss = iris_loss()
    k = [v.data for v in model.layers[0](FLOWER)].index(0.0)
    for parameter in (model.layers[0].neurons[k].b, model.layers[1].neurons[0].w[k]):
        last = explain(loss, parameter).split("\n")[-1]
        assert (
            last.startswith("The gradient is zero because a ReLU is off") and f"L0.n{k}.a" in last
        )


def test_a_relu_is_not_blamed_when_another_path_is_open():
    x = Value(-1)
    assert "because" not in explain(x.relu() + x, x)
    assert "because" not in explain(x.relu() + x - x, x)


def test_an_infinite_slope_meets_a_relu_that_is_off():
    x = Value(-1)
    assert explain(x.relu().sqrt(), x).grad == 0


def test_it_stays_short_when_paths_are_exponentially_many():
    x = y = Value(1)
    for _ in range(1000):
        y = y + y
    explanation = explain(y, x)
    assert explanation.grad == 2.0**1000 and explanation.count("\n") < 20


def test_it_stays_short_on_a_long_chain_and_on_a_wide_sum():
    x = y = Value(1)
    for _ in range(5000):
        y = y + 1
    wide = explain(total([x * k for k in range(100)]), x)
    assert len(explain(y, x)) < 2000
    assert "92 more" in wide and wide.grad == 4950 and wide.count("\n") < 20


def test_a_batch_sums_over_its_samples():
    loss = batch_loss(16)
    assert "the sum over the 16 uses of L0.n0.w0" in explain(loss, loss.graph()[0])


def test_it_changes_no_gradient_and_points_out_accumulation():
    x = Value(2)
    y = 3 * x
    assert explain(y, x).grad == 3 and x.grad == 0
    y.backward()
    assert ".grad" not in explain(y, x)
    y.backward()
    assert "Its .grad holds 6" in explain(y, x) and x.grad == 6


def test_the_trivial_cases():
    x = Value(2, label="x")
    assert explain(x, x) == "∂x/∂x = 1"
    assert explain(Value(1) + 1, x) == "∂y/∂x = 0: y was not computed from x."
    with pytest.raises(TypeError, match="a Value for x, got float"):
        explain(x, 2.0)


def test_a_label_stays_text_in_a_notebook():
    x = Value(2, label="<b>")
    assert "∂&lt;b&gt;" in explain(x * 2, x)._repr_html_()


def test_a_relu_of_nan_is_not_called_on():
    x = Value(math.nan)
    assert "ReLU is" not in explain(x.relu(), x)


def test_a_long_sum_shows_the_term_that_is_nan():
    x = Value(1)
    y = total([x * k for k in [*range(20, 0, -1), math.nan]])
    assert "1 · NaN" in explain(y, x)
