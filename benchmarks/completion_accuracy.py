"""The accuracy of the spectral solver and of contours, on random inputs.

python benchmarks/completion_accuracy.py solver|invariance|detection|uneven|paths [--seed N]
python benchmarks/completion_accuracy.py chance|lookalikes [--seed N]
python benchmarks/completion_accuracy.py reference FILE.npz
python benchmarks/completion_accuracy.py outlines|photographs BSDS_FOLDER
"""

import argparse
import itertools
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from invariance import motion_error
from scipy import ndimage
from scipy.io import loadmat
from skimage.measure import find_contours
from timing import distance, race, verdict

import rototrans as rt
from rototrans.completion.stimuli import (
    clustered_dots,
    gabor_path,
    moved,
    outline_in_noise,
    shape_in_noise,
    spot_image,
)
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
    for find in (rt.closed_contours, rt.saliency):
        changes = []
        for _ in range(20):
            spots = shape_in_noise(20, 80, unevenness=0.2, rng=rng)
            before, after = map(find, (spots, moved(spots, rng.uniform(-99, 99, 3))))
            changes.append(np.abs(after.saliency - before.saliency).max() / before.saliency.max())
        work = f"{find.__name__}: saliency of points, worst of 20 motions"
        verdict(work, max(changes), at_most=1e-6, unit="")

    def dashes():
        return 2 * shape_in_noise(200, 0, rng=rng)[np.arange(200) % 20 < 12]

    for name, count, draw in (
        ("spots", 10, lambda: 16 * shape_in_noise(20, 20, rng=rng)),
        ("dashes", 3, dashes),
    ):
        changes = []
        for _ in range(count):
            spots, width = draw(), rng.uniform(1.5, 3)
            places = rng.uniform((125, 125, 0), (130, 130, 2 * np.pi), (2, 3))
            images = (spot_image(moved(spots, place), (256, 256), width) for place in places)
            fields = (rt.saliency(image, lattice=name == "dashes").field for image in images)
            changes.append(motion_error(*fields, compose(places[1], inverse(places[0]))))
        work = f"saliency: field of an image of {name}, worst of {count}"
        verdict(work, max(changes), at_most=1e-3, unit="")


def uneven(rng, path):
    detection(rng, path, (0.2, 0.35))


def detection(rng, path, slides=(0,)):
    """The share of the 20 most salient spots that are on the curve."""
    for unevenness, noise in itertools.product(slides, (40, 80)):
        scores = []
        for _ in range(50):
            spots = shape_in_noise(20, noise, unevenness=unevenness, rng=rng)
            order = rng.permutation(len(spots))
            spots = spots[order] * 10 ** rng.uniform(-3, 3)
            ranks = (
                np.argsort(-find(spots).saliency) for find in (rt.closed_contours, rt.saliency)
            )
            scores.append([100 * np.mean(order[rank[:20]] < 20) for rank in ranks])
        traced, solved = np.mean(scores, axis=0)
        work = f"Traced, among {noise} noise spots, slid by up to {unevenness}; 50 displays"
        target = 0 if unevenness else 98 if noise == 40 else 95
        verdict(work, traced, at_least=target, unit="%", detail=f"saliency: {solved:.1f}%")


def overlap(chosen, on_curve):
    """F: the harmonic mean of precision and recall, where the first spots are the curve's."""
    return 2 * np.sum(np.less(chosen, on_curve)) / (on_curve + len(chosen))


def scores(find, displays, on_curve, rng):
    """F of the best contour, and of as many of the most salient spots as the curve has."""
    rows = []
    for spots in displays:
        order = rng.permutation(len(spots))
        best, salient = find(spots[order]).contours[0], rt.saliency(spots[order]).saliency
        rows.append(
            (
                overlap(order[best], on_curve),
                overlap(order[np.argsort(-salient)[:on_curve]], on_curve),
            )
        )
    return np.mean(rows, axis=0)


def bsds_outlines(folder):
    """In each file, the first person's largest region clear of the border, if over 3,000 px.

    Those at even places in the list are for tuning, and the rest for reporting.
    """
    found = []
    for file in sorted(folder.glob("*.mat")):
        regions = loadmat(file)["groundTruth"][0, 0]["Segmentation"][0, 0]
        areas = np.bincount(regions.ravel())
        areas[np.r_[regions[0], regions[-1], regions[:, 0], regions[:, -1]]] = 0
        if areas.max() > 3000:
            region = ndimage.binary_fill_holes(regions == areas.argmax()).astype(float)
            found.append(max(find_contours(ndimage.gaussian_filter(region, 1), 0.5), key=len))
    return [outline[:, ::-1] for outline in found]


def outlines(rng, path):
    unseen = bsds_outlines(path)[1::2]
    displays = [outline_in_noise(outline, rng=rng) for outline in unseen * 3]
    traced, solved = scores(rt.closed_contours, displays, 50, rng)
    work = f"F on {len(unseen)} outlines, 3 displays each: 50 elements among 100"
    verdict(work, traced, at_least=0.92, unit="", detail=f"saliency: {solved:.2f}")


def paths(rng, path):
    displays = [gabor_path(np.radians(18), total=200, rng=rng) for _ in range(100)]
    traced, solved = scores(rt.open_contours, displays, 12, rng)
    work = "F on 100 paths of 12 elements among 200, ±18°"
    verdict(work, traced, at_least=0.85, unit="", detail=f"saliency: {solved:.2f}")


def blank_displays(rng):
    """Makers of displays with no contour. Half of the displays have orientations."""

    def oriented(xy):
        return np.c_[xy, rng.uniform(0, np.pi, len(xy))][:, : rng.integers(2, 4)]

    def clustered():
        return clustered_dots(rng.integers(4, 20), *rng.uniform((4, 0.01), (20, 0.06)), rng=rng)

    return {
        "uniform": lambda: oriented(rng.random((rng.integers(20, 200), 2))),
        "clustered": lambda: oriented(clustered()),
        "one to a cell": lambda: oriented(gabor_path(on_path=2, total=100, rng=rng)[:, :2]),
    }


def chance(rng, path, names=("uniform", "clustered")):
    makers = blank_displays(rng) | {"white noise": lambda: rng.random((128, 128))}
    for name in names:
        displays = [makers[name]() for _ in range(100)]
        for find in (rt.closed_contours, rt.open_contours):
            alarms = sum(find(display).count > 0 for display in displays)
            verdict(f"{find.__name__}: alarms in 100 displays, {name}", alarms, at_most=5, unit="")


def lookalikes(rng, path):
    chance(rng, path, ("one to a cell", "white noise"))
    line, alarms = np.c_[np.linspace(0.15, 0.85, 12), np.full(12, 0.5), np.zeros(12)], 0
    for trial in range(100):
        noise = rng.random((rng.integers(20, 120), 3)) * (1, 1, np.pi)
        alarms += rt.closed_contours(np.vstack([line, noise])[:, : 2 + trial % 2]).count > 0
    verdict(
        "Lines of 12 elements that are closed through noise, of 100", alarms, at_most=5, unit=""
    )


def photographs(rng, path):
    """The reading and the work of every photograph, and the whole command on the three slowest."""
    times, misread = {}, 0
    for file in sorted(path.glob("*.jpg")) + sorted(path.glob("*.png")):
        start = time.process_time()
        found = rt.closed_contours(file)
        misread += found.reading != "edges" or found.field is None
        times[file] = time.process_time() - start
    verdict(f"Of {len(times)} photographs, not read as edges", misread, at_most=0, unit="")
    print(f"Tracing and the field: median {np.median(list(times.values())):.2f} s of CPU")
    for file in sorted(times, key=times.get)[-3:]:
        verdict(f"rototrans contours {file.name}", command_time(file), at_most=5, unit=" s")


def command_time(file):
    with tempfile.TemporaryDirectory() as folder:
        command = ["rototrans", "contours", file, "-o", folder]
        return race(1, run=lambda: subprocess.run(command, check=True, capture_output=True))["run"]


if __name__ == "__main__":
    studies = (reference, solver, invariance, detection, uneven, outlines, paths, chance)
    studies += (lookalikes, photographs)
    parts = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(parts))
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    parts[args.study](np.random.default_rng(args.seed), args.path)
