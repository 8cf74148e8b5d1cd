"""The detector of line centres on the retinas of DRIVE, and the model's fit to their vessels.

    python benchmarks/histogram_lines.py DRIVE_FOLDER [--tune]

The folder holds images/, mask/ and 1st_manual/. The first half of the retinas is for tuning, and
the detector's scores are from the second half.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter
from skimage.morphology import skeletonize

import rototrans as rt
from rototrans.histogram import ridges

OPTIONS = {"lines": "dark", "channel": "green"}


def scores(retinas):
    """The share of centres within 1 px of a vessel, and of vessels' middles within 2 px of one."""
    rows = []
    for image, mask, marked in retinas:
        vessels = rt.read_image(marked)[::-1] > 0.5
        edges, found = rt.detect_edges(image, within=mask, **OPTIONS), np.zeros_like(vessels)
        found[edges.y.astype(int), edges.x.astype(int)] = True
        right = maximum_filter(vessels, 3)[found].mean()
        rows.append((right, maximum_filter(found, 5)[skeletonize(vessels)].mean()))
    return "{:.0%} right, {:.0%} of the vessels found".format(*np.mean(rows, 0))


def tune(retinas):
    for values in product([(2, 4, 8), (3, 6), (4, 8)], [1, 1.5, 2], [4, 5, 6]):
        ridges.WIDTHS, ridges.ELONGATION, ridges.NOISE = values
        print("widths {}, elongation {}, noise {}:".format(*values), scores(retinas), flush=True)


def fits(retinas):
    images, masks, marked = zip(*retinas, strict=True)
    curves = rt.Curves.read(marked, trace="centres")
    histograms = {
        "detected centres": rt.cooccurrence(images, within=masks, **OPTIONS),
        "marked vessels": rt.cooccurrence(curves, within=masks),
    }
    for name, histogram in histograms.items():
        for fixed in ({}, {"alpha": 2}):
            print(f"\n{name}, {fixed}\n{rt.fit(histogram, fixed=fixed, sensitivity=False, rng=0)}")
    print(f"\nalong the marked vessels\n{rt.turning(curves)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tune", action="store_true", help="compare the detector's constants")
    arguments = parser.parse_args()
    parts = (
        sorted((arguments.folder / name).iterdir()) for name in ("images", "mask", "1st_manual")
    )
    retinas = list(zip(*parts, strict=True))
    if arguments.tune:
        tune(retinas[: len(retinas) // 2])
    else:
        print(scores(retinas[len(retinas) // 2 :]))
        fits(retinas)
