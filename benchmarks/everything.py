"""Every public call and command: cold and warm on a small input, and on a large one.

    python benchmarks/everything.py VAN_HATEREN_FOLDER [WORD]

Cold is a new process with an empty cache, imports and compiling included. Warm is the same call
again: in the same process for Python, in a new one for a command. The large input runs in a new
process with the cache filled. WORD selects rows.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise

# name: (small, large, what the large input is)
CALLS = {
    "read_image": ("'small.png'", "'large.png'", "16 megapixels"),
    "detect_edges": ("'small.png'", "'large.png'", "16 megapixels"),
    "cooccurrence": ("'small.png'", "'many'", "400 images"),
    "read_histogram": ("'small.npy', **THEIRS", "'large.npy', **THEIRS", "10× the grid"),
    "simulate_edges": ("0.1", "0.1, shape=(1620, 1620)", "10× the area"),
    "simulate_image": ("0.1", "0.1, shape=(1620, 1620)", "10× the area"),
    "solve": ("", "grid=rt.Grid.centred(102)", "10× the grid"),
    "solve, spectral": ("M, **EXACT", "M, **EXACT, grid=rt.Grid.centred(102)", "10× the grid"),
    "sweep": ("M, (0.1, 0.3)", "M, (0.1, 0.3), grid=rt.Grid.centred(102)", "10× the grid"),
    "travel_density": ("[0, 0, 0], M, 30", "[0, 0, 0], M, 95", "10× the area"),
    "fit": ("rt.load('small.nc')", "rt.load('large.nc')", "10× the grid"),
    "write_report": ("rt.load('fit.nc'), 'a.html'", "rt.load('big.nc'), 'b.html'", "10× the grid"),
    "load": ("'small.nc'", "'large.nc'", "10× the grid"),
    "analyze": ("", "'many'", "400 images"),
    "completion_field": ("[0, 0, 0.5], [40, 0, -0.5]", "*map(rows, ENDS)", "40 + 40 points"),
    "closed_contours": ("rows('spots')", "rows('crowd')", "600 spots"),
}  # fmt: skip
COMMANDS = {
    "--help": ("", None, ""),
    "histogram": ("small.png", "many", "400 images"),
    "solve": ("", "--radius 102", "10× the grid"),
    "mesh": ("", "--radius 102", "10× the grid"),
    "fit": ("small.nc", "large.nc", "10× the grid"),
    "report": ("fit.nc", "big.nc", "10× the grid"),
    "analyze": ("", "many", "400 images"),
    "complete": ("source.csv sink.csv", "sources.csv sinks.csv", "40 + 40 points"),
    "contours": ("spots.csv", "crowd.csv", "600 spots"),
}
UNDER_MPI = ("histogram", "solve", "analyze")

PROGRAM = """
import time
start = time.perf_counter()
import numpy as np
import rototrans as rt
M, THEIRS = rt.Model(decay=0.05), {{"axes": "x,y,theta", "zero_index": 15}}
EXACT, ENDS = {{"method": "spectral", "tol": 1e-3}}, ("sources", "sinks")
rows = lambda name: np.loadtxt(name + ".csv", delimiter=",")
for _ in range({repeats}):
    rt.{call}({arguments})
    print(time.perf_counter() - start)
    start = time.perf_counter()
"""
# A process's peak memory starts from its parent's, so a small one starts each job.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9)
"""


def prepare(images):
    """Write the inputs into the current folder."""
    for copy in range(10):
        shutil.copytree(images, f"many/{copy}", copy_function=shutil.copyfile)
    files = sorted(images.glob("*.im[lc]"))
    picture = rt.read_image(files[0])
    picture = (255 * np.sqrt(picture / picture.max())).astype(np.uint8)
    Image.fromarray(picture[:512, :512]).save("small.png")
    Image.fromarray(np.tile(picture, (4, 3))[:4000, :4000]).save("large.png")
    for name, fit, radius in (("small", "fit", 32), ("large", "big", 102)):
        histogram = rt.cooccurrence(files[:8], radius=radius, quantile=0.98)
        histogram.save(f"{name}.nc")
        np.save(f"{name}.npy", histogram.density.values)
        rt.fit(histogram).save(f"{fit}.nc")
    rng = np.random.default_rng(0)
    tables = {
        "source": [[0, 0, 0.5]],
        "sink": [[40, 0, -0.5]],
        "sources": rng.uniform(0, 1, (40, 3)) * (200, 200, 6.28),
        "sinks": rng.uniform(0, 1, (40, 3)) * (200, 200, 6.28),
        "spots": shape_in_noise(20, 40, rng=0),
        "crowd": np.vstack(
            [shape_in_noise(20, 40, rng=i) + 11 * np.array(divmod(i, 3)) for i in range(10)]
        ),
    }
    for name, rows in tables.items():
        np.savetxt(f"{name}.csv", rows, delimiter=",")


def run(*command, cache):
    """(wall seconds, the largest process's peak GB, what was printed)."""
    variables = os.environ | {"ROTOTRANS_CACHE": cache}
    watched = [sys.executable, "-c", WATCHER, *command]
    done = subprocess.run(watched, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr}")
    *printed, seconds, peak = done.stdout.split()
    return float(seconds), float(peak), printed


def call_row(name, small, large, cache):
    def program(arguments, repeats):
        code = PROGRAM.format(call=name.split(",")[0], arguments=arguments, repeats=repeats)
        _, peak, printed = run(sys.executable, "-c", code, cache=cache)
        return *map(float, printed), peak

    cold, *warm, _ = program(small, 3)
    return cold, min(warm), *program(large, 1)


def command_row(words, small, large, cache):
    def timed(arguments):
        return run(*words, *arguments.split(), cache=cache)[:2]

    cold, *warm = (timed(small)[0] for _ in range(3))
    return cold, min(warm), *(timed(large) if large else (None, None))


def main(images, word=""):
    rows = [(f"rt.{name}", call_row, name, case) for name, case in CALLS.items()]
    for launcher, names in (([], COMMANDS), (["mpirun", "-n", "2"], UNDER_MPI)):
        for name in names:
            words = [*launcher, "rototrans", name]
            rows.append((" ".join(words), command_row, words, COMMANDS[name]))
    images = Path(images).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare(images)
        print("| | Cold (s) | Warm (s) | Large (s) | Its peak (GB) | The large input |")
        print("|---|---|---|---|---|---|")
        for label, measure, what, (small, large, meaning) in rows:
            if word in label:
                figures = measure(what, small, large, tempfile.mkdtemp(dir=folder))
                cells = (
                    "" if figure is None else f"{float(f'{figure:.2g}'):g}" for figure in figures
                )
                print(f"| `{label}` | {' | '.join(cells)} | {meaning} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
