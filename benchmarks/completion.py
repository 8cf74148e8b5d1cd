"""The speed of the spectral solver, completion fields and closed contours.

python benchmarks/completion.py [solver] [source] [image] [points]
"""

import argparse
import subprocess
import sys
import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import distance, race, verdict
from upwind import power_method, sampled_source, upwind_integral

import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise, spot_image
from rototrans.spectral.green import spectral_field

POINTS = """
import resource, time
import numpy as np
import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise

rt.closed_contours(shape_in_noise(rng=0)).field  # loads the kernels
rng, count = np.random.default_rng(1), {count}
noise = rng.uniform(-0.5, 0.5, (count - 20, 2)) * (count / 0.6) ** 0.5
spots = np.vstack([shape_in_noise(20, 0, rng=rng), noise])
start = time.perf_counter()
rt.closed_contours(spots).field
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def solver():
    for sigma in (0.1, 0.3, 1.73):
        solve = partial(rt.solve, rt.Model(sigma, decay=0.05), method="spectral")
        times = race(5, coarse=partial(solve, tol=1e-3), fine=partial(solve, tol=1e-8))
        work, detail = f"Default grid, σ {sigma}, tol 1e-3", f"{times['fine']:.3f} s at 1e-8"
        verdict(work, times["coarse"], at_most=0.1, unit=" s", detail=detail)


def rolled_upwind(model, grid, p, steps):
    """The scheme of `upwind_integral` as it is usually written: whole arrays, double precision."""
    theta, total = grid.axes[2], np.zeros_like(p)
    mixing = model.diffusion / (theta[1] - theta[0]) ** 2
    for _ in range(steps):
        for axis, speed in enumerate((np.cos(theta), np.sin(theta))):
            behind = np.where(speed > 0, np.roll(p, 1, axis), np.roll(p, -1, axis))
            p = p + np.abs(speed) * (behind - p)
        p = (p + mixing * (np.roll(p, 1, 2) + np.roll(p, -1, 2) - 2 * p)) * np.exp(-model.decay)
        total += p
    return total


def source():
    """The spectral solver's work grows with the field's reach; time stepping's does not."""
    grid, point = rt.Grid((0, 255), (0, 255), 1, 36), np.array([[100.3, 120.7, 0.7, 1]])
    models = [rt.Model(0.147, 1 / 12.5), rt.Model(0.1, 1 / 20), rt.Model(0.07, 1 / 100)]
    start = sampled_source(models[0], grid, point)
    plain = race(1, plain=partial(rolled_upwind, models[0], grid, start, 256))["plain"]
    for model in models:
        ours = partial(spectral_field, model, grid, point, 1e-3)
        upwind = partial(upwind_integral, model, grid, start, 256)
        times = race(2, upwind=upwind) | race(10, ours=ours)
        exact = spectral_field(model, grid, point, 1e-6)[0]
        errors = [distance(p, exact) for p in (ours()[0], upwind())]
        detail = (
            f"{1e3 * times['ours']:.1f} ms, error {errors[0]:.1e}; tuned upwind "
            f"{times['upwind']:.2f} s, error {errors[1]:.2f}; {plain / times['ours']:.0f}× "
            f"upwind with np.roll ({plain:.1f} s)"
        )
        work = f"One source field, 256×256×36, σ {model.sigma}, τ {1 / model.decay:g}"
        verdict(work, times["upwind"] / times["ours"], at_least=100, detail=detail)


def image():
    b = spot_image(20 * shape_in_noise(20, 20, rng=7) + 128, (256, 256))
    found = rt.saliency(b)
    ours = race(ours=lambda: rt.saliency(b).field)["ours"]
    verdict("256×256 image of 40 spots, to the full field", ours, at_most=2, unit=" s")
    start = time.perf_counter()
    *_, iterations = power_method(b[::-1].T, found.model, found.cutoff, 36, tol=1e-3, most=100)
    stepped = time.perf_counter() - start
    detail = f"{stepped:.1f} s for {iterations} iterations (100 at most), with 36 angles to our 48"
    verdict("against the power method, time stepped", stepped / ours, at_least=20, detail=detail)


def points():
    def run(count):
        command = [sys.executable, "-c", POINTS.format(count=count)]
        return map(float, subprocess.check_output(command).split())

    (few, _), (many, memory) = run(200), run(2000)
    verdict("2,000 points, to the full field", many, at_most=10, unit=" s")
    verdict("2,000 points, peak memory", memory / 1e9, at_most=2, unit=" GB")
    verdict("2,000 points against 200", many / few, at_most=12, detail=f"200 take {few:.2f} s")
    tiles = [shape_in_noise(rng=n) + 10.5 * np.array(divmod(n, 6)) for n in range(33)]
    crowd = race(1, crowd=lambda: rt.closed_contours(np.vstack(tiles)).field)["crowd"]
    verdict("1,980 points with 33 shapes, to the full field", crowd, at_most=10, unit=" s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (solver, source, image, points)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    for name in parser.parse_args().parts or parts:
        with threadpool_limits(1):
            parts[name]()
