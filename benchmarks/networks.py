"""The same training run in each library: float64, one start, the same rows in the same batches.

Each function returns a callable that trains for `epochs` from the start and returns the first
layer's weights.
"""

from dataclasses import dataclass

import numpy as np

import nn


@dataclass
class Job:
    sizes: list[int]
    batch: int
    rows: int
    epochs: int
    optimizer: str = "SGD"
    activation: str = "relu"
    shuffle: bool = False
    lr = 0.001

    def data(self):
        source = np.random.default_rng(0)
        X = source.normal(size=(self.rows, self.sizes[0]))
        return X, (X @ source.normal(size=(self.sizes[0], self.sizes[-1]))).argmax(1)

    def model(self):
        return nn.MLP(self.sizes[0], self.sizes[1:], activation=self.activation, seed=0)

    def __str__(self):
        net = "-".join(map(str, self.sizes))
        order = "shuffled" if self.shuffle else "in order"
        return (
            f"{net} {self.activation}, {self.optimizer}, batch {self.batch} of {self.rows}, {order}"
        )


def ours(job):
    (X, y), model = job.data(), job.model()
    start, params = model.state_dict(), model.parameters()

    def train():
        model.load_state_dict(start)
        optimizer = getattr(nn, job.optimizer)(params, lr=job.lr)
        options = {"epochs": job.epochs, "batch_size": job.batch, "shuffle": job.shuffle}
        nn.fit(model, X, y, optimizer=optimizer, **options)
        return [[w.data for w in neuron.w] for neuron in model.layers[0].neurons]

    return train


def with_jax(job):
    """`jit` round `lax.scan`, over every step of every epoch."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    activation = {"relu": jax.nn.relu, "tanh": jnp.tanh}[job.activation]
    X, y = map(jnp.asarray, job.data())
    start = [jnp.asarray(array.T) for array in job.model().state_dict().values()]

    def loss(params, x, y):
        for i in range(0, len(params), 2):
            x = (activation(x) if i else x) @ params[i] + params[i + 1]
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(x) * jax.nn.one_hot(y, x.shape[1]), axis=1))

    def step(state, batch):
        params, ms, vs, t = state
        value, grads = jax.value_and_grad(loss)(params, *batch)
        if job.optimizer == "Adam":
            ms = [0.9 * m + 0.1 * g for m, g in zip(ms, grads)]
            vs = [0.999 * v + 0.001 * g * g for v, g in zip(vs, grads)]
            first, second = 1 / (1 - 0.9**t), 1 / (1 - 0.999**t)
            grads = [m * first / (jnp.sqrt(v * second) + 1e-8) for m, v in zip(ms, vs)]
        return ([p - job.lr * g for p, g in zip(params, grads)], ms, vs, t + 1), value

    @jax.jit
    def run(params, X, y, orders):
        def epoch(state, order):
            batches = [
                (a if order is None else a[order]).reshape(-1, job.batch, *a.shape[1:])
                for a in (X, y)
            ]
            state, values = jax.lax.scan(step, state, batches)
            return state, values.mean()

        zeros = [jnp.zeros_like(p) for p in params] if job.optimizer == "Adam" else []
        return jax.lax.scan(epoch, (params, zeros, zeros, 1.0), orders, length=job.epochs)

    def train():
        orders = None
        if job.shuffle:  # NumPy shuffles far faster than jax.random does
            orders = np.tile(np.arange(job.rows), (job.epochs, 1))
            np.random.default_rng().permuted(orders, axis=1, out=orders)
        return np.asarray(run(start, X, y, orders)[0][0][0]).T

    return train


def with_torch(job):
    import torch

    X, y = map(torch.from_numpy, job.data())
    start = job.model().state_dict().values()
    activation = getattr(torch, job.activation)

    def train():
        params = [torch.tensor(array, requires_grad=True) for array in start]
        optimizer = getattr(torch.optim, job.optimizer)(params, lr=job.lr)
        for _ in range(job.epochs):
            order = torch.randperm(job.rows) if job.shuffle else slice(None)
            for x, target in zip(X[order].split(job.batch), y[order].split(job.batch)):
                for i in range(0, len(params), 2):
                    x = torch.nn.functional.linear(activation(x) if i else x, *params[i : i + 2])
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(x, target).backward()
                optimizer.step()
        return params[0].detach().numpy()

    return train
