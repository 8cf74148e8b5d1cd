"""The fit's targets: known answers, real contours, noise, intervals and speed.

python benchmarks/fitting.py edges|clustered|steps|lines|noise|coverage
python benchmarks/fitting.py outlines|divergence BSDS_FOLDER
python benchmarks/fitting.py dna DNA_FOLDER
python benchmarks/fitting.py photographs|scrambled|mixture|tune|speed FOLDER
"""

import argparse
import itertools
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import fft
from timing import verdict

import rototrans as rt
from rototrans.fitting import bins, measurement

MODELS = [rt.Model(s, 0.02, alpha=a) for a in (0.5, 1, 1.5, 2) for s in (0.1, 0.2, 0.3)]
QUICK = {"bootstrap": 0, "sensitivity": False}
DNA_PIXEL, DNA_PERSISTENCE = 3, 104  # nm


def simulated(scene, count, seed, **options):
    """Each of MODELS, and the histogram of its scenes."""
    for index, model in enumerate(MODELS):
        rng = np.random.default_rng([seed, index])
        yield model, rt.cooccurrence([scene(model, rng=rng, **options) for _ in range(count)])


def worst(work, errors, limit, unit):
    """The worst of the errors, and all of them in the order of MODELS."""
    detail = " ".join(f"{error:+.{1 if unit else 2}f}" for error in errors)
    verdict(work, np.abs(errors).max(), at_most=limit, unit=unit, detail=detail)


def edges(args, clusters=0):
    cases = simulated(rt.simulate_edges, 100, args.seed, clutter=1, clusters=clusters)
    found = [(model, rt.fit(counted, **QUICK)) for model, counted in cases]
    work = f"100 edge lists, clusters of {clusters} px"
    worst(f"{work}: σ", [100 * (f.sigma / m.sigma - 1) for m, f in found], 5, "%")
    worst(f"{work}: α", [f.alpha - m.alpha for m, f in found], 0.1, "")


def clustered(args):
    edges(args, args.clusters)


def steps(args, style="step"):
    errors = []
    for model, counted in simulated(rt.simulate_image, 30, args.seed, clutter=0.5, style=style):
        fits = (rt.fit(counted, fixed=held, **QUICK) for held in ({}, {"alpha": model.alpha}))
        errors.append([100 * (one.sigma / model.sigma - 1) for one in fits])
    free, held = np.transpose(errors)
    worst(f"30 images of {style}s: σ", free, 20, "%")
    worst("The same with the true α", held, 15, "%")


def lines(args):
    steps(args, "line")


def outlines(args):
    """The outlines that people drew, fitted as edges that do not say which curve they are on."""
    curves = rt.Curves.read(sorted(args.folder.glob("*.mat")))
    turns = np.concatenate([rows[16:, 2] - rows[:-16, 2] for rows in curves.tangents()])
    along = -16 / np.log(np.cos(turns).mean())
    found = rt.fit(rt.cooccurrence(curves), sensitivity=False)
    print(found.summary().splitlines()[0], rt.turning(curves), sep="\n")
    detail = f"{found.persistence_length:.1f} px; along the curves at 16 px, {along:.1f} px"
    error = 100 * abs(found.persistence_length / along - 1)
    verdict("Outlines: persistence length", error, at_most=25, unit="%", detail=detail)


def divergence(args):
    """Pairs on one outline: fitted to half of the images, and scored on the other half."""
    files = sorted(args.folder.glob("*.mat"))
    seen, unseen = (rt.cooccurrence(rt.Curves.read(files[i::2]), same_curve=True) for i in (0, 1))

    def likeliest(**options):
        """Weights of 1/√prediction, found by iteration, minimise the divergence itself."""
        found = rt.fit(seen, **options, **QUICK)
        scores = [found.divergence_on(unseen)]
        for _ in range(4):
            part = found.mixture or found
            expected = np.maximum(part.prediction, 0.01 * float(seen.density.mean()))
            found = rt.fit(seen, weights=expected**-0.5, **options, **QUICK)
            scores.append((found.mixture or found).divergence_on(unseen))
        return scores[0], min(scores)

    (_, gaussian), (default, single) = likeliest(fixed={"alpha": 2}), likeliest()
    mixed = likeliest(mixture=True)[1]
    detail = f"α = 2 {gaussian:.3f}; default {default:.3f}; free {single:.3f}; mixed {mixed:.3f}"
    verdict(
        "Divergence over that of α = 2", min(single, mixed) / gaussian, at_most=0.35, detail=detail
    )


def dna_images(folder):
    """Each image's width is in its name, in µm."""
    for path in sorted(folder.glob("*.png")):
        side = round(1000 * float(re.search(r"([\d.]+)um", path.name)[1]) / DNA_PIXEL)
        yield np.asarray(Image.open(path).convert("L").resize((side, side), Image.LANCZOS))


def dna(args):
    size = f"{DNA_PIXEL} nm"
    found = rt.fit(rt.cooccurrence(list(dna_images(args.folder)), pixel_size=size))
    traces = args.folder / "traces.mat"
    traced = rt.turning(traces, variable="bsplines_norm", unit="nm", pixel_size=size)
    for work, result, limit in (("DNA images", found, 25), ("DNA traces", traced, 10)):
        error = 100 * abs(result.persistence_length / DNA_PERSISTENCE - 1)
        detail = (
            f"{result.persistence_length:.0f} nm {np.round(result.intervals['persistence_length'])}"
        )
        verdict(f"{work}: persistence length", error, at_most=limit, unit="%", detail=detail)
        verdict(f"{work}: α", result.alpha, at_least=1.6, unit="")


def moves(histogram):
    """How far sigma and the correlation length move, in %, between inner radii of 4 and 10 px."""
    fits = [rt.fit(histogram, inner_radius=radius, **QUICK) for radius in (4, 6, 10)]
    values = np.array([(one.sigma, one.correlation_length) for one in fits])
    return 100 * (values.max(axis=0) / values.min(axis=0) - 1), fits


def photographs(args):
    histogram = rt.cooccurrence(args.folder)
    print(rt.fit(histogram))
    (sigma, length), fits = moves(histogram)
    detail = f"at bounds: {sorted({name for one in fits for name in one.at_bounds})}"
    verdict("Inner radius 4 to 10 px: σ moves", sigma, at_most=20, unit="%", detail=detail)
    verdict("The correlation length moves", length, at_most=20, unit="%")


def gaussian_noise(spectrum, rng, side=384):
    u, v = np.meshgrid(fft.rfftfreq(side), fft.fftfreq(side))
    amplitude = spectrum(np.hypot(u, v).clip(1 / side), u, v)
    return fft.irfft2(fft.rfft2(rng.standard_normal((side, side))) * amplitude)


def noise(args):
    spectra = {f"1/f^{p}": lambda f, u, v, p=p: f**-p for p in (0, 0.5, 1, 1.5, 2, 3)}
    spectra |= {f"blur {w}": lambda f, u, v, w=w: np.exp(-20 * (w * f) ** 2) for w in (2, 4, 8, 30)}
    spectra |= {
        f"ring {p}": lambda f, u, v, p=p: np.exp(-(((f * p - 1) / 0.1) ** 2)) for p in (8, 24)
    }
    spectra["streaks"] = lambda f, u, v: np.exp(-((80 * u) ** 2) - (6 * v) ** 2)
    spectra["stripes"] = lambda f, u, v: np.exp(-((50 * u) ** 2) - (50 * (abs(v) - 0.1)) ** 2)
    rng, wrong = np.random.default_rng(args.seed), []
    for (name, spectrum), count in itertools.product(spectra.items(), (1, 8)):
        counted = rt.cooccurrence([gaussian_noise(spectrum, rng) for _ in range(count)])
        wrong += [f"{count} of {name}"] * rt.fit(counted, **QUICK).has_model
    work = f"Estimates from {2 * len(spectra)} sets of Gaussian noise"
    verdict(work, len(wrong), at_most=0, unit="", detail=", ".join(wrong))


def scrambled(args):
    files = [f for f in sorted(args.folder.iterdir()) if f.suffix != ".mat"][:20]
    copies = [rt.phase_scrambled(file, args.seed + index) for index, file in enumerate(files)]
    clipped = [np.clip(copy, 0, 1) for copy in copies]
    sets = [copies, clipped, *([copy] for copy in copies[:5])]
    wrong = sum(rt.fit(rt.cooccurrence(images), **QUICK).has_model for images in sets)
    verdict(f"Estimates from {len(sets)} sets of scrambled photographs", wrong, at_most=0, unit="")


def small_fit(model, count, rng):
    scenes = [rt.simulate_edges(model, shape=(256, 256), clutter=1, rng=rng) for _ in range(count)]
    return rt.fit(rt.cooccurrence(scenes, radius=16), bootstrap=30, sensitivity=False)


def coverage(args):
    """The same fits give the false alarms: any two of one model are two sets of one kind."""
    rng, covered, alarms = np.random.default_rng(args.seed), [], []
    for model in MODELS[1::3]:
        fits = [small_fit(model, args.images, rng) for _ in range(args.trials // 4)]
        for found in fits:
            ends = found.intervals.items()
            covered.append([low <= getattr(model, name) <= high for name, (low, high) in ends])
        alarms += [rt.compare(*two).differ for two in itertools.combinations(fits, 2)]
    for name, share in zip(found.intervals, 100 * np.mean(covered, axis=0), strict=True):
        verdict(
            f"95% intervals of {name} that cover, of {len(covered)}", share, at_least=90, unit="%"
        )
    work = f"False alarms of compare, {len(alarms)} pairs of sets"
    verdict(work, 100 * np.mean(alarms), at_most=5, unit="%")
    stiff, loose = (rt.Model(sigma, 0.02, alpha=1.5) for sigma in (0.15, 0.25))
    hits = [
        rt.compare(*(small_fit(m, args.images, rng) for m in (stiff, loose))).differ
        for _ in range(5)
    ]
    print(f"σ = 0.15 was told from 0.25 in {sum(hits)} of {len(hits)} trials")


def mixture(args):
    histogram = rt.cooccurrence(args.folder)
    rng, ratios = np.random.default_rng(args.seed), []
    for _ in range(3):
        halves = [
            replace(histogram, observed=histogram.observed[i], exposure=histogram.exposure[i])
            for i in np.array_split(rng.permutation(histogram.n_groups), 2)
        ]
        for seen, unseen in (halves, halves[::-1]):
            found = rt.fit(seen, mixture=True, **QUICK)
            ratios.append(found.mixture.error_on(unseen) / found.error_on(unseen))
    print(rt.fit(histogram, mixture=True, **QUICK))
    print(
        f"Error on unseen images, mixture over one σ: {np.mean(ratios):.2f} {np.round(ratios, 2)}"
    )


def tune(args):
    """Each tuned constant in turn: sigma's error on rendered scenes, and the photographs' moves."""
    rendered = [*simulated(rt.simulate_image, 8, args.seed, clutter=0.5, style="line")][::2]
    photographed = rt.cooccurrence(args.folder)
    for module, name, values in (
        (bins, "DISTANCE_POWER", (0, 1, 1.25, 1.5)),
        (bins, "CLUSTER_POWERS", ((), (1, 2, 3))),
        (measurement, "STRAY_ANGLE", (0.3, 0.6)),
    ):
        chosen = getattr(module, name)
        for value in values:
            setattr(module, name, value)
            errors = [rt.fit(h, **QUICK).model.sigma / model.sigma - 1 for model, h in rendered]
            print(
                name,
                value,
                f"worst {np.abs(errors).max():.0%}, moves",
                moves(photographed)[0].round(),
            )
        setattr(module, name, chosen)


def speed(args):
    """The first run warms the caches."""
    with tempfile.TemporaryDirectory() as folder:
        for run in ("first", "warm"):
            start = time.perf_counter()
            command = ["rototrans", "analyze", args.folder, "-o", f"{folder}/{run}"]
            done = subprocess.run(command, check=True, capture_output=True, text=True)
            seconds, stages = time.perf_counter() - start, done.stdout.splitlines()[-2]
            verdict(f"analyze, {run}", seconds, at_most=15, unit=" s", detail=stages)


if __name__ == "__main__":
    made = (edges, clustered, steps, lines, noise, coverage)
    real = (outlines, divergence, dna, photographs, scrambled, mixture, tune, speed)
    rows = {row.__name__: row for row in made + real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=rows)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=31)
    parser.add_argument("--clusters", type=float, default=40, help="their radius in px")
    parser.add_argument("--trials", type=int, default=100, help="for coverage")
    parser.add_argument("--images", type=int, default=20, help="for coverage")
    arguments = parser.parse_args()
    if rows[arguments.row] in real and not arguments.folder:
        parser.error(f"{arguments.row} needs a folder")
    rows[arguments.row](arguments)
