"""The histogram's targets.

    python benchmarks/histogram.py VAN_HATEREN_FOLDER [--rows counting files cores large accuracy]
    python benchmarks/histogram.py VAN_HATEREN_FOLDER --rows database [--repeats 100]

Each row takes one to two minutes at most. The database takes about two, and runs only if named.
The baselines take seconds for each image at 10% edge pixels, so they and we get every fifth there.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from timing import race, verdict

import rototrans as rt
from rototrans.histogram.pairs import both_orders, chunks
from rototrans.histogram.settings import Settings
from rototrans.histogram.tally import Counter, Tally
from rototrans.runtime.parallel import communicator

LEVELS = {"2%": (0.98, 1), "10%": (0.9, 5)}  # the quantile, and the stride through the images


def counting(files):
    for level, (quantile, stride) in LEVELS.items():
        edges = [rt.detect_edges(file, quantile=quantile) for file in files[::stride]]
        sites = [one.sites(Settings.angles) for one in edges]
        theirs, ours = _scan(sites[:2]), _count(sites[:2])
        theirs = np.roll(theirs, Settings.angles // 2 - 1, (0, 3)).transpose(2, 1, 0, 3)
        assert np.array_equal(theirs, both_orders(ours)), "the two counts differ"
        best = race(1, scan=partial(_scan, sites), ours=partial(_count, sites))
        _compare(f"Counting, one core, {level}", best["scan"], best["ours"], len(sites), 40)


def _scan(sites):
    from histogram_baselines import ANGLES, SIDE, window_scan

    counts = np.zeros((ANGLES, SIDE, SIDE, ANGLES), np.int64)
    for one in sites:
        window_scan(one.x, one.y, one.angle, one.height, one.width, counts)
    return counts


def _count(sites):
    """Besides counting, this finds each image's exposure and projects the sum."""
    counter = Counter(Settings(), threading.Lock(), threading.Event())
    tally = Tally.empty(Settings(), 1)
    for one in sites:
        counter.expose(one)
        counter.count(one, chunks(one, Settings.radius))
    counter.flush(tally, 0)
    return tally.pairs


def from_files(files):
    from histogram_baselines import scipy_histogram

    for level, (quantile, stride) in LEVELS.items():
        ours = partial(rt.cooccurrence, quantile=quantile, threads=1)
        assert abs(scipy_histogram(files[:1], quantile)[1] / ours(files[:1]).n_pairs - 1) < 1e-3
        some = files[::stride]
        best = race(1, scipy=partial(scipy_histogram, some, quantile), ours=partial(ours, some))
        _compare(f"File to histogram, one core, {level}", *best.values(), len(some), 20)


def _compare(work, theirs, ours, images, target):
    detail = f"{1e3 * ours / images:.1f} against {1e3 * theirs / images:.0f} ms an image"
    verdict(work, theirs / ours, at_least=target, detail=detail)


def cores(files):
    for level, (quantile, _) in LEVELS.items():
        times = {"one": [], "threads": [], "ranks": []}
        for _ in range(3):
            for name, ranks, threads in (("one", 1, 1), ("threads", 1, 2), ("ranks", 2, 1)):
                times[name].append(_job(files, 3, quantile, ranks, threads)["seconds"])
        one = min(times.pop("one"))
        for name, two in times.items():
            detail = f"{min(two):.2f} against {one:.2f} s for {3 * len(files)} images"
            verdict(f"Two {name}, {level}", one / min(two), at_least=1.8, detail=detail)


def database(files, repeats):
    """With checkpoints, as the command runs. The target is 150 s for 4,000 images."""
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = (
            _job(files, times, 0.9, 2, 1, f"{folder}/{times}")
            for times in (max(1, repeats // 10), repeats)
        )
    images = repeats * len(files)
    work = f"{images:,} images at 10%, two ranks"
    verdict(work, whole["seconds"], at_most=150 * images / 4000, unit=" s")
    detail = f"{tenth['gigabytes']:.3g} GB for a tenth of them"
    verdict(f"{work}: memory a rank", whole["gigabytes"], at_most=1, unit=" GB", detail=detail)


def large(files):
    """A mosaic of 32 images against the same 32 apart."""
    images = [(65535 * rt.read_image(file)).round().astype(np.uint16) for file in files[:32]]
    mosaic = np.block([images[row : row + 4] for row in range(0, 32, 4)])
    cost = {}
    for name, items in (("mosaic", [mosaic]), ("apart", images)):
        work = partial(rt.cooccurrence, items, threads=1)
        seconds = race(2, work=work)["work"]
        cost[name] = 1e9 * seconds / work().n_pairs
    detail = f"{cost['mosaic']:.2f} against {cost['apart']:.2f} ns a pair"
    work = f"One image of {mosaic.size / 1e6:.0f} megapixels: time a pair, against small images"
    verdict(work, cost["mosaic"] / cost["apart"], at_most=1.5, detail=detail)


def accuracy(files):
    """Enough random edges that sampling noise alone leaves the worst bin near 2%."""
    rng = np.random.default_rng(0)
    for side, images in ((48, 2000), (512, 100)):
        rows = rng.uniform(0, 1, (images, 3, 2500 if side == 48 else 60_000))
        lists = [rt.Edges(side * x, side * y, 2 * np.pi * t, (side, side)) for x, y, t in rows]
        ratio = rt.cooccurrence(lists).correlation
        worst = abs(ratio.where(np.hypot(ratio.x, ratio.y) >= 3) - 1).max().item()
        work = f"Random edges in {side} × {side} px: the worst bin's distance from flat"
        verdict(work, 100 * worst, at_most=3, unit="%")
    images = [rt.read_image(file)[:1001, :1001] for file in files[::4]]
    outside = np.hypot(*(np.indices(images[0].shape) - 500)) > 495

    def density(degrees):
        turned = (ndimage.rotate(image, degrees, reshape=False) for image in images)
        return rt.cooccurrence(np.where(outside, np.nan, image) for image in turned).density

    upright = density(0)
    for degrees in (90, 10, 27, 45):
        change = np.sqrt(((density(degrees) - upright) ** 2).sum() / (upright**2).sum()).item()
        print(f"| {len(images)} images turned by {degrees}°: l2 change | {change:.2%} | | | |")


def _job(files, repeats, quantile, ranks, threads, checkpoint=None):
    """Time one call in new processes, after a call that loads the kernels."""
    job = json.dumps([list(map(str, files)), repeats, quantile, threads, checkpoint])
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, __file__, "--job", job]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _run_job(files, repeats, quantile, threads, checkpoint):
    comm = communicator()
    rt.cooccurrence(files[:4], threads=threads)
    start = time.perf_counter()
    rt.cooccurrence(files * repeats, quantile=quantile, threads=threads, checkpoint=checkpoint)
    seconds = time.perf_counter() - start
    peak = max(comm.allgather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    if comm.rank == 0:
        print(json.dumps({"seconds": seconds, "gigabytes": peak * 1024 / 1e9}))


ROWS = {
    "counting": counting,
    "files": from_files,
    "cores": cores,
    "large": large,
    "accuracy": accuracy,
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        sys.exit(_run_job(*json.loads(sys.argv[2])))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of van Hateren images")
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, "database"], default=ROWS)
    parser.add_argument("--repeats", type=int, default=100, help="of the folder, in the database")
    arguments = parser.parse_args()
    if not (found := sorted(arguments.folder.glob("*.im[lc]"))):
        parser.error(f"{arguments.folder} holds no .iml or .imc files")
    rows = ROWS | {"database": partial(database, repeats=arguments.repeats)}
    for row in arguments.rows:
        rows[row](found)
