"""One training step of `fit` beside JAX and PyTorch.

Our time is that of a whole `fit` call (checks, recording and all) divided by its steps. JAX's
leaves out tracing and compiling.
"""

import sys
from dataclasses import replace

from benchmarks.harness import check_equal, peer, race
from benchmarks.networks import Job, ours, with_jax, with_torch

IRIS = [4, 5, 5, 3]
JOBS = [
    Job(IRIS, 1, 120, 5000),
    Job(IRIS, 16, 128, 10000),
    Job(IRIS, 120, 120, 15000),
    Job([64, 32, 10], 32, 1792, 300),
    Job([64, 32, 10], 32, 1792, 300, "Adam"),
    Job([784, 64, 10], 64, 6400, 80),
    Job([784, 64, 10], 64, 6400, 80, "Adam"),
    # Sizes that nothing was tuned to
    Job(IRIS, 7, 1204, 800, activation="tanh"),
    Job([13, 37, 19, 5], 7, 1400, 200, "Adam", "tanh"),
    Job([101, 67, 3], 50, 18000, 20),
    Job([30, 256, 256, 2], 100, 5000, 15, "Adam"),
]


def main():
    jax, torch = peer("jax"), peer("torch")
    for number, job in enumerate(JOBS):
        if sys.argv[1:] and str(number) not in sys.argv[1:]:
            continue
        libraries = {"ours": ours} | ({"JAX": with_jax} if jax else {})
        # On small nets PyTorch takes so long a step that it cannot be the fastest peer.
        if torch and job.sizes[0] > 100:
            libraries["PyTorch"] = with_torch
        check_equal({name: make(replace(job, epochs=2))() for name, make in libraries.items()})
        for shuffle in (False, True):
            run = replace(job, shuffle=shuffle)
            contenders = {name: make(run) for name, make in libraries.items()}
            race(str(run), contenders, per=job.epochs * job.rows // job.batch, rounds=5)


if __name__ == "__main__":
    main()
