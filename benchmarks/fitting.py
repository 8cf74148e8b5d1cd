"""The fit's targets: recovery of a known sigma, coverage, real images and speed.

python benchmarks/fitting.py edges|images|coverage
python benchmarks/fitting.py real|speed FOLDER
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import partial

import numpy as np
from timing import race, verdict

import rototrans as rt

SIGMAS, LENGTHS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4), (20, 50, 100)
QUICK = {"bootstrap": 0, "sensitivity": False}


def recovery(name, scene, count, limit, seed):
    """Print the error of each (sigma, mean length), and the worst beside its target."""
    errors = np.zeros((len(SIGMAS), len(LENGTHS)))
    for i, j in np.ndindex(errors.shape):
        rng = np.random.default_rng([seed, i, j])
        scenes = [scene(SIGMAS[i], LENGTHS[j], rng=rng) for _ in range(count)]
        errors[i, j] = 100 * (rt.fit(rt.cooccurrence(scenes), **QUICK).sigma / SIGMAS[i] - 1)
    detail = "; ".join(
        f"σ {sigma}: " + " ".join(f"{error:+.1f}" for error in row)
        for sigma, row in zip(SIGMAS, errors, strict=True)
    )
    verdict(f"{name}, worst error", np.abs(errors).max(), at_most=limit, unit="%", detail=detail)


def edges(args):
    for clutter in (0, 2):
        scene = partial(rt.simulate_edges, clutter=clutter)
        recovery(f"40 edge lists, clutter {clutter}", scene, 40, 5, args.seed + clutter)


def images(args):
    styles = {
        "steps": {},
        "lines": {"style": "line"},
        "steps that fade over 8 px": {"fade": 8},
        "lines in noise 0.2": {"style": "line", "noise": 0.2},
        "steps in noise 0.1": {"noise": 0.1},
    }
    for name, style in styles.items():
        scene = partial(rt.simulate_image, clutter=0.5, **style)
        recovery(f"20 images of {name}", scene, 20, 15, args.seed)


def coverage(args):
    cases = itertools.cycle(itertools.product(SIGMAS, LENGTHS))
    covered, widths = [], []
    for trial, (sigma, length) in zip(range(args.trials), cases, strict=False):
        rng = np.random.default_rng([args.seed, args.images, trial])
        options = {"shape": (256, 256), "clutter": 1, "rng": rng}
        scenes = [rt.simulate_edges(sigma, length, **options) for _ in range(args.images)]
        low, high = rt.fit(rt.cooccurrence(scenes), sensitivity=False).sigma_interval
        covered.append(low <= sigma <= high)
        widths.append((high - low) / 2 / sigma)
    detail = f"{sum(covered)} of {len(covered)}; median half width {np.nanmedian(widths):.1%}"
    work = f"95% intervals that cover, {args.images} edge lists"
    verdict(work, 100 * np.mean(covered), at_least=90, unit="%", detail=detail)


def real(args):
    histogram = rt.cooccurrence(args.folder)
    result = rt.fit(histogram, mixture=True)
    print(result)
    verdict("Relative error of the default fit", result.relative_error, at_most=0.15, unit="")
    rng, errors = np.random.default_rng(args.seed), []
    for _ in range(5):
        halves = [
            replace(histogram, observed=histogram.observed[i], exposure=histogram.exposure[i])
            for i in np.array_split(rng.permutation(histogram.n_groups), 2)
        ]
        for seen, unseen in (halves, halves[::-1]):
            ours = rt.fit(seen, mixture=True, **QUICK)
            single = rt.fit(seen, background="constant", **QUICK)
            errors.append([found.error_on(unseen) for found in (ours.mixture, single, ours)])
    mixed, single, ours = np.transpose(errors)
    detail = (
        f"{mixed.mean():.3f} against {single.mean():.3f}; worst {max(mixed / single):.2f}; "
        f"one σ with the mixture's background has {ours.mean():.3f}"
    )
    work = "Held-out error, mixture over one σ + constant, 10 halves"
    verdict(work, np.mean(mixed / single), at_most=0.5, detail=detail)


def speed(args):
    histogram = rt.cooccurrence(args.folder)
    rt.fit(histogram, protocol="paper", **QUICK)  # caches the family
    best = race(
        solve=rt.solve,
        default=lambda: rt.fit(histogram),
        paper=lambda: rt.fit(histogram, protocol="paper"),
    )
    for name in ("default", "paper"):
        detail = f"{best[name]:.2f} s; a solve takes {best['solve']:.2f} s"
        work = f"Fit with 200 bootstrap samples, {name} protocol"
        verdict(work, best[name] / best["solve"], at_most=2, unit=" solves", detail=detail)
    with tempfile.TemporaryDirectory() as folder:
        caches = {"ROTOTRANS_CACHE": f"{folder}/cache", "XDG_CACHE_HOME": f"{folder}/cache"}
        for state, limit in (("every cache empty", 90), ("warm", 20)):
            start = time.perf_counter()
            command = ["rototrans", "analyze", args.folder, "-o", f"{folder}/{limit}"]
            subprocess.run(command, env=os.environ | caches, check=True, capture_output=True)
            verdict(f"analyze, {state}", time.perf_counter() - start, at_most=limit, unit=" s")


if __name__ == "__main__":
    rows = {row.__name__: row for row in (edges, images, coverage, real, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=rows)
    parser.add_argument("folder", nargs="?", help="photographs, for real and speed")
    parser.add_argument("--seed", type=int, default=31)
    parser.add_argument("--trials", type=int, default=108, help="for coverage")
    parser.add_argument("--images", type=int, default=20, help="for coverage")
    arguments = parser.parse_args()
    if arguments.row in ("real", "speed") and not arguments.folder:
        parser.error(f"{arguments.row} needs a folder of photographs")
    rows[arguments.row](arguments)
