"""What the benchmarks share: timing side by side, errors, and a target beside its figure."""

import time

import numpy as np


def race(rounds=3, **contenders):
    """The best wall time of each contender, in seconds. They take turns, so noise hits all."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def distance(found, truth):
    """The relative l2 error."""
    return float(np.linalg.norm(np.ravel(found) - np.ravel(truth)) / np.linalg.norm(truth))


def verdict(work, measured, *, at_least=None, at_most=None, unit="×", detail=""):
    """Print one row: the work, its figure, its target, and whether the target is met."""
    met = measured >= at_least if at_most is None else measured <= at_most
    target = f"≥ {at_least}" if at_most is None else f"≤ {at_most}"
    outcome = "met" if met else "MISSED"
    print(f"| {work} | {measured:.3g}{unit} | {target}{unit} | {outcome} | {detail} |", flush=True)
