"""Enhancing lines, beside scikit-image's filters. gaps.py has the closing of gaps.

    python benchmarks/lines.py vessels DRIVE            1 - area under the ROC curve
    python benchmarks/lines.py speed DRIVE              one retina, and a mosaic of 25 megapixels
    python benchmarks/lines.py tune DRIVE clear|noisy   the constants of lines/enhancement.py

DRIVE is a folder with images/, mask/ and 1st_manual/ (Staal and others 2004). Its first ten
retinas tune everything, the baselines too, and the last ten are reported.
"""

import resource
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import filters
from timing import race, verdict

import rototrans as rt
from rototrans.lines import enhancement
from rototrans.lines.planes import Plane, read_plane
from rototrans.lines.survey import survey
from rototrans.model.ridge_filters import filled
from rototrans.runtime.parallel import Serial

TUNING, REPORTED = slice(0, 10), slice(10, 20)
NOISE = 0.12
SCALES = (1, 1.5, 2, 3, 4, 6, 8)
RIM = 5  # px of the field of view, where DRIVE's masks take in some of the black surround


def marked(folder, part):
    """Each retina's vessels, as a person marked them."""
    return [rt.read_image(f) > 0.5 for f in sorted(Path(folder, "1st_manual").iterdir())[part]]


def retinas(folder, part, noise):
    """The green channel over its 15 px blur, the field of view, and the vessels.

    Outside the field the image is continued smoothly, which spares the baselines its rim.
    """
    files = (sorted(Path(folder, name).iterdir())[part] for name in ("images", "mask"))
    rng = np.random.default_rng(part.start)
    for image, mask, truth in zip(*files, marked(folder, part), strict=True):
        field = (
            ndimage.distance_transform_edt(np.pad(rt.read_image(mask) > 0.5, 1))[1:-1, 1:-1] > RIM
        )
        green = filled(rt.read_image(image, channel="green"), ~field)
        flat = green / ndimage.gaussian_filter(green, 15)
        yield flat + noise * rng.standard_normal(flat.shape), field, truth


def roc_error(score, field, truth):
    """1 - the area under the ROC curve; ties count as half."""
    rest, vessels = np.sort(score[field & ~truth]), np.sort(score[field & truth])
    ranks = np.searchsorted(rest, vessels, "left") + np.searchsorted(rest, vessels, "right")
    return 1 - ranks.mean() / 2 / len(rest)


def tuned_scales(method, cases):
    """The run of `SCALES` with the least error. Each filter takes the largest over its scales."""
    runs = [SCALES[low:high] for low, high in combinations(range(len(SCALES) + 1), 2)]
    errors = np.zeros(len(runs))
    for image, *known in cases:
        responses = {scale: method(image, [scale]) for scale in SCALES}
        errors += [roc_error(np.max([responses[s] for s in run], axis=0), *known) for run in runs]
    run = runs[errors.argmin()]
    return run, lambda image: np.max([method(image, [scale]) for scale in run], axis=0)


def vessels(folder, *noises):
    for noise in [*map(float, noises)] or (0, NOISE):
        tuning, cases = (list(retinas(folder, part, noise)) for part in (TUNING, REPORTED))
        theirs = {}
        for method in (filters.sato, filters.frangi, filters.meijering):
            scales, tuned = tuned_scales(method, tuning)
            theirs[method] = np.mean([roc_error(tuned(image), *known) for image, *known in cases])
            print(f"noise {noise}: {method.__name__} at {scales}: {theirs[method]:.4f}")
        ours, unpropagated = (
            np.mean([roc_error(rt.enhance(i, model=model, within=f), f, t) for i, f, t in cases])
            for model in (None, rt.Model(decay=100, source_width=0.4, source_angle=0.1))
        )
        detail = f"{ours:.4f}; with contours of no length {unpropagated:.4f}"
        verdict(f"vessels, noise {noise}", ours / min(theirs.values()), at_most=0.6, detail=detail)


def speed(folder):
    image = next(retinas(folder, REPORTED, 0))[0]
    rt.enhance(image[:99, :99])
    # Each round has a size of its own, so that nothing is kept from the last.
    sizes = iter([image[n:] for n in range(9)])
    best = race(
        5, ours=lambda: rt.enhance(next(sizes)), sato=lambda: filters.sato(image, [1.5, 2, 3, 4])
    )
    detail = f"{best['ours']:.3f} s, sato {best['sato']:.3f} s"
    verdict("enhance, 584 × 565 px", best["ours"] / best["sato"], at_most=3, detail=detail)
    mosaic, start = np.tile(image.astype(np.float32), (9, 9))[:5000, :5000], time.perf_counter()
    rt.enhance(mosaic)
    seconds = time.perf_counter() - start
    ratio = seconds / mosaic.size / (best["ours"] / image.size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    detail = f"{seconds:.1f} s, {ratio:.2f}× the time for each pixel"
    verdict("enhance, 25 megapixels", peak, at_most=2, unit=" GB", detail=detail)


def descend(cost, start, steps):
    """Scale each entry of a named tuple up and down, by each of `steps`, while the cost falls."""
    best = cost(start)
    for step in steps:
        for name in start._fields:
            for factor in (step, 1 / step):
                before = best
                while True:
                    tried = start._replace(**{name: float(f"{getattr(start, name) * factor:.3g}")})
                    if (value := cost(tried)) > best * 0.999:
                        break
                    best, start = value, tried
                if best < before:
                    break
        print(f"{best:.5f}", start, flush=True)


def tune(folder, which, *steps):
    """A recipe, on one half of each retina."""
    cases, ratios = [], []
    for n, (image, field, truth) in enumerate(retinas(folder, TUNING, NOISE * (which == "noisy"))):
        plane = read_plane(image, True, field)
        found = survey(plane)
        ratios.append(enhancement.noise_ratio(plane, found.contrast, found.width))
        half = np.s_[20:565, 15 + 265 * (n % 2) : 285 + 265 * (n % 2)]
        part = Plane(plane.values[half], plane.hidden[half])
        cases.append((part, found, field[::-1][half], truth[::-1][half]))
    print(f"noise ratio {np.median(ratios):.2f}")

    def cost(recipe):
        return np.mean(
            [
                roc_error(
                    enhancement.follow_recipe(
                        plane, *found, recipe, recipe.model(found.width), Serial()
                    ),
                    *known,
                )
                for plane, found, *known in cases
            ]
        )

    descend(cost, getattr(enhancement, which.upper()), [*map(float, steps)] or (1.5, 1.2))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
