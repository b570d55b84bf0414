"""An epoch of the bag-of-words example beside PyTorch: float64, one start, the same batches.

Give the path of a UTF-8 text as an argument or in CBOW_TEXT. Without one, the text is generated,
at the size of a short novel. Our time is a whole `fit` call's, recording included, over its epochs.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import nn
from benchmarks.harness import check_equal, duration, peer, race
from examples.cbow import BATCH, CBOW, EPOCHS, HIDDEN, RATE, prepare


def generated_text(words=25_000, kinds=830):
    """Words of Zipf's frequencies, each often followed by one favourite."""
    source = np.random.default_rng(0)
    shares = 1 / np.arange(3, kinds + 3)
    text, favourite = (source.choice(kinds, n, p=shares / shares.sum()) for n in (words, kinds))
    for i in np.flatnonzero(source.random(words) < 0.2):
        text[i] = favourite[text[i - 1]]
    return " ".join(map(str, text)).translate(str.maketrans("0123456789", "abcdefghij"))


def ours(model, start, X, y):
    def train(epochs):
        model.load_state_dict(start)
        adam = nn.Adam(model.parameters(), lr=RATE)
        options = {"epochs": epochs, "batch_size": BATCH, "shuffle": False}
        return nn.fit(model, X, y, optimizer=adam, **options).loss

    return train


def with_torch(torch, start, X, y):
    """`embedding_bag` looks up the four columns of W1, and never builds a one-hot vector."""
    F = torch.nn.functional
    batches = list(zip(*(torch.tensor(a, dtype=torch.long).split(BATCH) for a in (X, y))))
    first, *rest = start.values()

    def train(epochs):
        arrays = np.ascontiguousarray(first.T), *rest
        params = [torch.tensor(array, requires_grad=True) for array in arrays]
        W1, b1, W2, b2 = params
        adam, losses = torch.optim.Adam(params, lr=RATE), [0.0] * epochs
        for epoch in range(epochs):
            for contexts, centres in batches:
                h = F.relu(F.embedding_bag(contexts, W1, mode="mean") + b1)
                loss = F.cross_entropy(F.linear(h, W2, b2), centres)
                adam.zero_grad()
                loss.backward()
                adam.step()
                losses[epoch] += loss.item() * len(centres) / len(y)
        return losses

    return train


def main():
    path = sys.argv[1] if sys.argv[1:] else os.environ.get("CBOW_TEXT")
    vocabulary, X, y = prepare(Path(path).read_text("utf-8-sig") if path else generated_text())
    X, y = X[: len(X) * 9 // 10], y[: len(X) * 9 // 10]
    model = CBOW(len(vocabulary), HIDDEN)
    start = model.state_dict()
    trainers = {"ours": ours(model, start, X, y)}
    started = time.perf_counter()
    losses = {"ours": trainers["ours"](1)}
    print(f"the first epoch, compiling included: {duration(time.perf_counter() - started)}")
    if torch := peer("torch"):
        trainers["PyTorch"] = with_torch(torch, start, X, y)
        check_equal(losses | {"PyTorch": trainers["PyTorch"](1)})
    title = f"an epoch of {len(X):,} contexts, {len(vocabulary)} words"
    for epochs in (EPOCHS, 4 * EPOCHS):  # the longer run shows how much of ours is recording
        contenders = {name: partial(train, epochs) for name, train in trainers.items()}
        race(f"{title}, in a run of {epochs}", contenders, per=epochs, rounds=5)


if __name__ == "__main__":
    main()
