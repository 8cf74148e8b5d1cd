"""The accuracy of the spectral solver and of closed contours, on random inputs.

python benchmarks/completion_accuracy.py solver|invariance|detection|chance [--seed N]
python benchmarks/completion_accuracy.py reference FILE.npz
python benchmarks/completion_accuracy.py photographs FOLDER
"""

import argparse
import time
from pathlib import Path

import numpy as np
from invariance import motion_error
from timing import distance, verdict

import rototrans as rt
from rototrans.completion.stimuli import moved, shape_in_noise, spot_image
from rototrans.model.group import compose, inverse


def reference(rng, path):
    """The file holds forward[x, y, theta] on the default grid, at decay 0.05, as sigma_VALUE."""
    for name, exact in np.load(path).items():
        if name.startswith("sigma_"):
            model = rt.Model(float(name.removeprefix("sigma_")), decay=0.05)
            for tol in (1e-3, 1e-6):
                error = distance(rt.solve(model, method="spectral", tol=tol).forward, exact)
                verdict(f"σ {model.sigma} against the reference", error, at_most=tol, unit="")


def solver(rng, path):
    ratios = []
    for _ in range(20):
        model = rt.Model(*np.exp(rng.uniform(*np.log([(0.01, 1e-3, 0.7, 0.1), (10, 2, 3, 1)]))))
        grid = rt.Grid((-20, 22), (-15, 20), rng.uniform(0.5, 2), int(rng.integers(5, 40)))
        options = {"method": "spectral", "grid": grid, "source": rng.uniform(-5, 5, (2, 3))}
        exact = rt.solve(model, tol=1e-10, **options).forward
        for tol in (5e-2, 1e-3, 1e-8):
            solution = rt.solve(model, tol=tol, **options)
            error = distance(solution.forward, exact)
            ratios.append((error / tol, error / solution.error_estimate))
    worst = np.max(ratios, axis=0)
    verdict("20 random models at 3 tolerances, worst error over tol", worst[0], at_most=1)
    verdict("worst error over its estimate", worst[1], at_most=2)


def invariance(rng, path):
    changes = []
    for _ in range(30):
        spots = shape_in_noise(20, 80, unevenness=0.2, rng=rng)
        before, after = map(rt.closed_contours, (spots, moved(spots, rng.uniform(-99, 99, 3))))
        changes.append(np.abs(after.saliency - before.saliency).max() / before.saliency.max())
    verdict("Saliency of points, worst of 30 motions", max(changes), at_most=1e-6, unit="")

    def dashes():
        return 2 * shape_in_noise(200, 0, rng=rng)[np.arange(200) % 20 < 12]

    for name, count, draw in (
        ("spots", 20, lambda: 16 * shape_in_noise(20, 20, rng=rng)),
        ("dashes", 5, dashes),
    ):
        changes = []
        for _ in range(count):
            spots, width = draw(), rng.uniform(1.5, 3)
            places = rng.uniform((125, 125, 0), (130, 130, 2 * np.pi), (2, 3))
            images = (spot_image(moved(spots, place), (256, 256), width) for place in places)
            fields = (rt.closed_contours(image).field for image in images)
            changes.append(motion_error(*fields, compose(places[1], inverse(places[0]))))
        verdict(
            f"Field of an image of {name}, worst of {count}", max(changes), at_most=1e-3, unit=""
        )


def detection(rng, path):
    for noise, target in ((40, 98), (80, 80)):
        scores = np.zeros((3, 50))
        for row, column in np.ndindex(scores.shape):
            spots = shape_in_noise(20, noise, unevenness=(0, 0.2, 0.35)[row], rng=rng)
            order = rng.permutation(len(spots))
            found = rt.closed_contours(spots[order] * 10 ** rng.uniform(-3, 3))
            scores[row, column] = 100 * np.mean(order[np.argsort(-found.saliency)[:20]] < 20)
        even, *uneven = scores.mean(axis=1)
        detail = "slid by up to 0.2 spacings: {:.1f}%; 0.35: {:.1f}%".format(*uneven)
        work = f"On the curve, of the 20 most salient, among {noise} noise spots; 50 displays"
        verdict(work, even, at_least=target, unit="%", detail=detail)


def chance(rng, path):
    counts = rng.integers(20, 200, 100)
    alarms = sum(rt.closed_contours(rng.random((n, 2))).significant[0] for n in counts)
    verdict("Significant contours in 100 displays of noise alone", alarms, at_most=5, unit="")


def photographs(rng, path):
    for file in sorted(path.glob("*.png")):
        edges = rt.detect_edges(file, thin=True, filter_width=1.5)
        start = time.perf_counter()
        found = rt.closed_contours(edges)
        print(
            f"{file.name}: {len(found.contours)} contours among {len(found.spots):,} edges on "
            f"{found.field.shape} nodes, {time.perf_counter() - start:.1f} s"
        )


if __name__ == "__main__":
    studies = (reference, solver, invariance, detection, chance, photographs)
    parts = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(parts))
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    parts[args.study](np.random.default_rng(args.seed), args.path)
