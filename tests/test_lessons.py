"""The worked numbers of the gradient descent and bag-of-words lessons, from the examples."""

import random
import tracemalloc
import unicodedata

import numpy as np
import pytest

import nn
from examples import cbow
from tests.test_examples import run_example


@pytest.fixture(scope="module")
def descent():
    return run_example("gradient_descent.py")


def printed_table(output, title):
    rows = output.split(title)[1].split("\n\n")[0].splitlines()[2:]
    return np.array([row.split()[1:] for row in rows], float).T


def test_descent_on_the_bowl(descent):
    w, loss = printed_table(descent.output, "(w + 5)^2")
    assert w.tolist() == [-7, -5.8, -5.32, -5.128, -5.0512, -5.02048]
    assert loss.tolist() == [4, 0.64, 0.1024, 0.016384, 0.00262144, 0.0004194304]


def test_descent_stops_in_the_local_minimum(descent):
    w, loss = printed_table(descent.output, "3w^2 + 5.5")
    assert w.tolist() == [1, 0.9, 0.9054, 0.905835, 0.905866, 0.905869]
    assert loss.round(6).tolist() == [4.5, 4.4551, 4.454942, 4.454941, 4.454941, 4.454941]


def test_restarts_find_the_global_minimum(descent):
    assert "The lowest is at w = -1.66, L = 0.25" in descent.output


def test_a_high_rate_overshoots_and_a_low_rate_crawls(descent):
    def distances(rate):
        return np.add(descent.names["descend"](descent.names["bowl"], -7, rate, 5), 5)

    assert distances(1.05) == pytest.approx(-2 * (-1.1) ** np.arange(6))
    assert distances(0.02) == pytest.approx(-2 * 0.96 ** np.arange(6))


def test_the_bag_of_words_numbers():
    output = run_example("cbow.py").output
    assert "[5.1, 0.0, 0.0, 0.2]" in output
    *rows, total = (line.split() for line in output.split("\n\n")[1].splitlines()[1:])
    assert [row[0] for row in rows] == ["am", "because", "happy", "I", "learning"]
    assert [row[3] for row in rows] == ["0.083", "0.030", "0.612", "0.225", "0.050"]
    assert (rows[0][2], total[1]) == ("8,103", "97,899")
    assert "I am ___ because I  ->  happy 0.9" in output


def test_the_bag_of_words_model_is_the_lessons_formula():
    model = cbow.CBOW(5, hidden=3)
    W1, b1, W2, b2 = model.state_dict().values()
    x = np.array([0.25, 0.25, 0, 0.5, 0])  # I am ___ because I
    expected = W2 @ np.maximum(W1 @ x + b1, 0) + b2
    assert expected.any() and [z.data for z in model([3, 0, 1, 3])] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text, words",
    [
        ("One, two\r\nTHREE_4 it's", ["one", "two", "three", "it", "s"]),
        (unicodedata.normalize("NFD", "Déjà vu à Köln"), ["déjà", "vu", "à", "köln"]),
        ("ﬁne hy\N{SOFT HYPHEN}phen", ["fine", "hyphen"]),
        ("Привет, мир", ["привет", "мир"]),
        ("हिन्दी भाषा। தமிழ்", ["हिन्दी", "भाषा", "தமிழ்"]),
        ("می\u200cروم", ["می\u200cروم"]),
        ("나는 행복하다", ["나는", "행복하다"]),
        ("我用Python学习。ねこ", ["我", "用", "python", "学", "习", "ね", "こ"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
    ],
)
def test_words_stay_whole_in_any_script(text, words):
    assert cbow.split_words(text) == words


def story(sentences):
    """Sentences in which each word all but fixes its neighbours."""
    choices = ["le café est très chaud", "кошка спит на окне", "बिल्ली दूध पीती है"]
    return ".\n".join(random.Random(0).choices(choices, k=sentences))


def test_a_text_is_learned_however_it_was_saved(tmp_path):
    (tmp_path / "plain.txt").write_text(story(1000), "utf-8")
    (tmp_path / "windows.txt").write_text(story(1000), "utf-8-sig", newline="\r\n")
    plain, windows = (run_example("cbow.py", "--text", str(p)).output for p in tmp_path.iterdir())
    assert plain == windows and plain.startswith("13 different words")
    perplexities = plain.splitlines()[1].rstrip(")").split()
    assert float(perplexities[2]) < 1.2 and float(perplexities[-1]) > 12
    assert "बिल्ली" in plain.split("Nearest words")[1]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "too short. It has 0 words"),
        (b"I am happy because I am learning", "too short. It has 7 words"),
        (b"la " * 100, "two kinds"),
        ("café au lait".encode("cp1252"), "Cannot read .* as UTF-8"),
        (None, "No such file"),
    ],
    ids=["empty", "short", "one word", "cp1252", "absent"],
)
def test_a_text_that_cannot_be_used_gets_a_message(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "text.txt").write_bytes(content)
    with pytest.raises(SystemExit, match=cause):
        run_example("cbow.py", "--text", str(tmp_path / "text.txt"))


def test_memory_grows_with_the_text_and_not_with_text_times_vocabulary():
    def peak(length):
        tracemalloc.start()
        X, y = cbow.samples([k % 100 for k in range(length)], range(100))
        nn.fit(cbow.CBOW(100, hidden=2), X, y, epochs=1, batch_size=64, seed=0)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1000)  # the first fit also imports the compiler
    # Even at one byte an entry, a one-hot vector for each word would take 100.
    assert (peak(101_000) - peak(1000)) / 100_000 < 50
