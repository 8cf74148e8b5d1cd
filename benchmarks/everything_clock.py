"""How everything.py times a job, in its own process and in those that it starts."""

import os
import shutil
import time
from pathlib import Path


def best(job):
    """The least wall time of as many runs as fit in a second, up to three. None may compile."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        clear()
        before, start = _compiled(), time.perf_counter()
        job()
        seconds = time.perf_counter() - start
        if _compiled() <= before:
            times.append(seconds)
    return min(times)


def clear():
    """Remove the last job's results, so that the next neither refuses nor resumes them."""
    shutil.rmtree("out", ignore_errors=True)
    for file in Path().glob("out.*"):
        file.unlink()


def _compiled():
    cache = Path(os.environ["ROTOTRANS_CACHE"])
    return {*cache.glob("forms/*.so"), *cache.glob("numba/*.entry")}
