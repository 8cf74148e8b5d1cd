"""The histogram's speed targets.

    python benchmarks/histogram.py VAN_HATEREN_FOLDER [--rows counting files cores database large]

The baselines take seconds for each image at 10% edge pixels, so they and we get every fifth there.
"""

import argparse
import json
import resource
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from timing import race, verdict

import rototrans as rt
from rototrans.histogram.pairs import both_orders, chunks
from rototrans.histogram.settings import Settings
from rototrans.histogram.tally import Counter, Tally
from rototrans.model.parallel import communicator

LEVELS = {"2%": (0.98, 1), "10%": (0.9, 5)}  # the quantile, and the stride through the images


def counting(files):
    for level, (quantile, stride) in LEVELS.items():
        edges = [rt.detect_edges(file, quantile=quantile) for file in files[::stride]]
        sites = [one.sites(Settings.angles) for one in edges]
        theirs, ours = _scan(sites[:2]), _count(sites[:2])
        theirs = np.roll(theirs, Settings.angles // 2 - 1, (0, 3)).transpose(2, 1, 0, 3)
        assert np.array_equal(theirs, both_orders(ours)), "the two counts differ"
        best = race(1, scan=partial(_scan, sites)) | race(ours=partial(_count, sites))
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
        counter.count(one, chunks(one, Settings.radius), tally, 0)
    counter.flush(tally, 0)
    return tally.pairs


def from_files(files):
    from histogram_baselines import scipy_histogram

    for level, (quantile, stride) in LEVELS.items():
        ours = partial(rt.cooccurrence, quantile=quantile, threads=1)
        assert abs(scipy_histogram(files[:1], quantile)[1] / ours(files[:1]).n_pairs - 1) < 1e-3
        some = files[::stride]
        best = race(1, scipy=partial(scipy_histogram, some, quantile))
        best |= race(ours=partial(ours, some))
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


def database(files):
    tenth, whole = (_job(files, repeats, 0.9, 2, 1) for repeats in (10, 100))
    work = f"{100 * len(files):,} images at 10%, two ranks"
    verdict(work, whole["seconds"], at_most=300, unit=" s")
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


def _job(files, repeats, quantile, ranks, threads):
    """Time one call in new processes, after a call that loads the kernels."""
    job = json.dumps([list(map(str, files)), repeats, quantile, threads])
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, __file__, "--job", job]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _run_job(files, repeats, quantile, threads):
    comm = communicator()
    rt.cooccurrence(files[:4], threads=threads)
    start = time.perf_counter()
    rt.cooccurrence(files * repeats, quantile=quantile, threads=threads)
    seconds = time.perf_counter() - start
    peak = max(comm.allgather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    if comm.rank == 0:
        print(json.dumps({"seconds": seconds, "gigabytes": peak * 1024 / 1e9}))


ROWS = {
    "counting": counting,
    "files": from_files,
    "cores": cores,
    "database": database,
    "large": large,
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        sys.exit(_run_job(*json.loads(sys.argv[2])))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of van Hateren images")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    for row in arguments.rows:
        ROWS[row](sorted(arguments.folder.glob("*.im[lc]")))
