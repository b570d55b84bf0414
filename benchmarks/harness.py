"""Times contenders in turn, so that a noisy machine slows them all alike."""

import gc
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Contenders = dict[str, Callable[[], Any]]


def peer(name: str) -> Any:
    """Import a peer library, or say that it is absent and return None."""
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"({name} is absent, so it is left out)")
        return None


def check_equal(results: dict[str, Any], tolerance: float = 1e-9) -> None:
    """Stop unless every contender gave the same numbers as the first."""
    ours = next(iter(results.values()))
    for name, result in results.items():
        np.testing.assert_allclose(result, ours, rtol=tolerance, atol=tolerance, err_msg=name)


def _time(work: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def duration(seconds: float) -> str:
    """Format a time with three figures and a unit."""
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def race(title: str, contenders: Contenders, *, per: int = 1, rounds: int = 7) -> None:
    """Print each contender's median time for one of `per` items, and its ratio to the first's.

    A ratio is the median over rounds, and every contender runs once in each round.
    """
    calls = {name: max(1, int(0.2 / _time(work, 2))) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            gc.collect()  # so that nobody pays for another's garbage
            time.sleep(0.02)  # lets the last contender's worker threads go idle
            times[name].append(_time(work, calls[name]) / per)
    (first, ours), *others = times.items()
    cells = [f"{first} {duration(statistics.median(ours))}"]
    for name, theirs in others:
        ratio = statistics.median(t / o for t, o in zip(theirs, ours))
        cells.append(f"{name} {duration(statistics.median(theirs))} ({ratio:.2f}×)")
    print(f"{title}: " + " | ".join(cells), flush=True)
