"""Train a 4-5-5-3 network on Fisher's irises: by hand, then compiled, then from several starts."""

import argparse
import time
from pathlib import Path

import numpy as np

import nn
from autograd import draw, mean

RATE, BATCH, EPOCHS, STARTS, SPLITS = 0.1, 8, 30, 3, 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--raw", action="store_true", help="skip standardising, and see ReLUs die")
raw = parser.parse_args().raw
iris = nn.datasets.load_iris()


# The data. Only the training flowers decide how the measurements are standardised.
def prepare(seed):
    X_train, X_test, y_train, y_test = nn.datasets.split(iris.X, iris.y, test_size=0.2, seed=seed)
    centre, spread = (0, 1) if raw else (X_train.mean(axis=0), X_train.std(axis=0))
    return (X_train - centre) / spread, (X_test - centre) / spread, y_train, y_test, centre, spread


X_train, X_test, y_train, y_test, centre, spread = prepare(seed=0)

# Training by hand: forward, loss, backward, step.
model = nn.MLP(4, [5, 5, 3], seed=0)
optimizer = nn.SGD(model.parameters(), lr=RATE)
print(f"Training {len(model.parameters())} parameters on {len(X_train)} flowers")
started = time.perf_counter()
for epoch in range(1, EPOCHS + 1):
    losses = []
    for i in range(0, len(X_train), BATCH):
        batch = zip(X_train[i : i + BATCH], y_train[i : i + BATCH])
        loss = mean(nn.cross_entropy(model(x), y) for x, y in batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.data)
    if epoch == 1 or epoch % 5 == 0:
        print(f"  epoch {epoch:2}  loss {mean(losses):.4f}")
by_hand = time.perf_counter() - started


# The same run with nn.fit, which turns that loop into machine code.
def train(X, y, seed):
    net = nn.MLP(4, [5, 5, 3], seed=seed)
    sgd = nn.SGD(net.parameters(), lr=RATE)
    history = nn.fit(net, X, y, optimizer=sgd, epochs=EPOCHS, batch_size=BATCH, shuffle=False)
    return net, history.loss


print(f"\nThe loop above took {by_hand:.3f} s")
for when in ("the first time, compiling included", "the second time"):
    started = time.perf_counter()
    twin, _ = train(X_train, y_train, seed=0)
    print(f"nn.fit took {time.perf_counter() - started:.3f} s {when}")
gap = max(abs(p.data - q.data) for p, q in zip(model.parameters(), twin.parameters()))
print(f"Their weights differ by at most {gap:.1e}")


# A ReLU that is off for every flower is dead: no gradient reaches it, so it cannot learn.
def dead_relus(net):
    dead, outputs = 0, X_train
    for layer in net.layers[:-1]:
        outputs = [[a.data for a in layer(x)] for x in outputs]
        dead += sum(not any(neuron) for neuron in zip(*outputs))
    return dead


# Descent ends wherever its start leads. So try several starts, and keep the lowest loss.
def best_start(X, y, first_seed):
    runs = [train(X, y, first_seed + start) for start in range(STARTS)]
    return min(runs, key=lambda run: run[1][-1])[0], runs


model, runs = best_start(X_train, y_train, first_seed=0)
print("\nstart    loss  dead ReLUs")
for seed, (net, curve) in enumerate(runs):
    print(f"{seed:5}  {curve[-1]:.4f}  {dead_relus(net)} of 10{'  <- kept' * (net is model)}")


# The test, on flowers that training never saw.
def predict(net, X):
    return [np.argmax([z.data for z in net(x)]) for x in X]


confusion = np.zeros((3, 3), int)
np.add.at(confusion, (y_test, predict(model, X_test)), 1)
print(f"\nTest accuracy: {confusion.trace() / confusion.sum():.1%}")
print("true \\ predicted" + "".join(f"{name:>12}" for name in iris.class_names))
for name, counts in zip(iris.class_names, confusion):
    print(f"{name:16}" + "".join(f"{count:12}" for count in counts))


# Thirty flowers make a noisy test, so do it all again on other splits.
def accuracy(seed):
    X_train, X_test, y_train, y_test, _, _ = prepare(seed)
    net, _ = best_start(X_train, y_train, first_seed=STARTS * seed)
    return np.mean(predict(net, X_test) == y_test)


scores = [accuracy(seed) for seed in range(SPLITS)]
print(f"\nOver {SPLITS} splits: mean {np.mean(scores):.1%}, lowest {min(scores):.1%}")

flower = (7.7, 2.6, 6.9, 2.3)
logits = model((np.array(flower) - centre) / spread)
probabilities = dict(zip(iris.class_names, nn.softmax(logits)))
print(f"\nThe flower {flower} is {max(probabilities, key=probabilities.get)}")
for name, p in probabilities.items():
    print(f"  {name:10}  {p:.4f}")

# The pictures: the hardest test flower's loss with its gradients, and each start's loss curve.
Path("out").mkdir(exist_ok=True)
loss = max(nn.cross_entropy(model(x), y) for x, y in zip(X_test, y_test))
model.zero_grad()
loss.backward()
draw(loss).save("out/iris_graph.svg")
print("\nWrote out/iris_graph.svg")

try:
    from matplotlib.figure import Figure
except ImportError:
    print("Install matplotlib to plot the loss as well")
else:
    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    for seed, (net, curve) in enumerate(runs):
        axes.plot(range(1, EPOCHS + 1), curve, label=f"start {seed}{' (kept)' * (net is model)}")
    axes.set(title="Training on Iris", xlabel="epoch", ylabel="mean cross-entropy", ylim=(0, None))
    axes.legend()
    axes.figure.savefig("out/iris_loss.png", dpi=150)
    print("Wrote out/iris_loss.png")
