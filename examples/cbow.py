"""Continuous bag of words: predict a word from the two on each side of it."""

import argparse
import math
import re
import sys
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

import autograd
import nn

SIDE, HIDDEN, RATE, BATCH, EPOCHS = 2, 50, 0.005, 64, 5
MIN_COUNT, MAX_WORDS = 5, 2000  # the vocabulary is the commonest words, if seen often enough
UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class CBOW(nn.Module):
    """h = ReLU(W1 x + b1) and z = W2 h + b2, where x is the mean of the context's one-hots."""

    def __init__(self, size, hidden):
        self.size = size
        self.first = nn.Layer(size, hidden, seed=0)
        self.second = nn.Layer(hidden, size, activation=None, seed=1)

    def __call__(self, context):
        one_hots = [nn.one_hot(word, self.size) for word in context]
        x = [autograd.mean(entries) for entries in zip(*one_hots)]
        return self.second(self.first(x))


def split_words(text):
    """Return the runs of letters in lower case. Where a script has no spaces, each letter."""

    def kind(character):
        category = unicodedata.category(character)[0]
        if category == "L":
            return "S" if unicodedata.name(character, "").startswith(UNSPACED) else "L"
        # Accents, vowel signs and joiners belong to the letter before them.
        return "m" if category == "M" or character in "\u200c\u200d" else " "

    text = unicodedata.normalize("NFKC", text).lower().replace("\N{SOFT HYPHEN}", "")
    kinds = text.translate({ord(character): kind(character) for character in set(text)})
    return [text[word.start() : word.end()] for word in re.finditer("L[Lm]*|Sm*", kinds)]


def samples(words, vocabulary):
    """Return each context and its centre word, as indices. Other words are left out."""
    index = {word: i for i, word in enumerate(vocabulary)}
    text = np.array([index[word] for word in words if word in index], np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(text, 2 * SIDE + 1)
    return np.delete(windows, SIDE, axis=1), windows[:, SIDE]


def predict(model, context, vocabulary):
    """Print the likeliest centre words."""
    chances = [p.data for p in nn.softmax(model(context))]
    shown = [vocabulary[i] for i in context]
    shown.insert(SIDE, "___")
    best = [f"{vocabulary[i]} {chances[i]:.3f}" for i in np.argsort(chances)[::-1][:3]]
    print(f"{' '.join(shown)}  ->  {', '.join(best)}")


def lesson():
    print("ReLU of 5.1, -0.3, -4.6, 0.2:", nn.relu([5.1, -0.3, -4.6, 0.2]))

    sentence = "I am happy because I am learning"
    words = sentence.split()
    vocabulary = sorted(set(words), key=str.lower)
    z = [9, 8, 11, 10, 8.5]
    print("\nword         z   exp z  softmax")
    for word, logit, p in zip(vocabulary, z, nn.softmax(z)):
        print(f"{word:8}  {logit:4}  {autograd.exp(logit):6,.0f}    {p:.3f}")
    print(f"sum             {sum(map(autograd.exp, z)):6,.0f}")

    X, y = samples(words, vocabulary)
    model = CBOW(len(vocabulary), hidden=8)
    history = nn.fit(model, X, y, epochs=200, seed=0)
    print(f'\nOn "{sentence}" the loss fell from {history.loss[0]:.3f} to {history.loss[-1]:.3f}')
    for context in X:
        predict(model, context, vocabulary)


def prepare(text):
    """Return the vocabulary, the contexts and the centre words of a text."""
    words = split_words(text)
    counts = {word: n for word, n in Counter(words).most_common(MAX_WORDS) if n >= MIN_COUNT}
    if len(counts) < 2 or sum(counts.values()) < 50:
        sys.exit(
            f"The text is too short. It has {len(words)} words, and training needs 50 or more, of "
            f"at least two kinds, counting only those that appear {MIN_COUNT} times or more."
        )
    return list(counts), *samples(words, counts)


def learn(text):
    vocabulary, X, y = prepare(text)
    cut = len(X) * 9 // 10  # the last tenth is held out
    print(f"{len(vocabulary)} different words; training on {cut} contexts of {len(X)}")

    # Perplexity is exp(mean loss): how many equally likely words the model is torn between.
    counts = np.bincount(y[:cut], minlength=len(vocabulary)) + 1
    baseline = math.exp(-np.log(counts / counts.sum())[y[cut:]].mean())
    model = CBOW(len(vocabulary), HIDDEN)
    adam = nn.Adam(model.parameters(), lr=RATE)
    nn.fit(model, X[:cut], y[:cut], optimizer=adam, epochs=EPOCHS, batch_size=BATCH, seed=0)
    held_out = np.column_stack([X[cut:], y[cut:]])
    loss = autograd.compile(lambda row: nn.cross_entropy(model(row[:-1]), row[-1]), held_out[0])
    perplexity = math.exp(loss(held_out).mean())
    print(f"Held-out perplexity: {perplexity:.1f} (word frequencies alone: {baseline:.1f})")

    print("\nPredictions")
    for i in np.linspace(cut, len(X) - 1, 5, dtype=int):
        print(f"{vocabulary[y[i]]:>12}:", end=" ")
        predict(model, X[i], vocabulary)

    # Each word has a row of W2. Words that suit the same contexts get rows that point alike.
    print("\nNearest words")
    vectors = model.second.state_dict()["weight"]
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for i in range(min(12, len(vocabulary))):
        nearest = [vocabulary[j] for j in np.argsort(-vectors @ vectors[i]) if j != i]
        print(f"{vocabulary[i]:>12}: {', '.join(nearest[:5])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, metavar="FILE", help="train on this UTF-8 text")
    if (path := parser.parse_args().text) is None:
        lesson()
    else:
        try:
            text = path.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            sys.exit(f"Cannot read {path} as UTF-8 text: {error}")
        sys.stdout.reconfigure(errors="backslashreplace")  # for a console that lacks the script
        learn(text)
