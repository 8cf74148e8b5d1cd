"""Every public call and command, on a small input and on one ten times larger.

    python benchmarks/everything.py VAN_HATEREN_FOLDER [ROW...]

A ROW is a label of the table, such as rt.fit or "rototrans fit", or a pattern, such as "rt.sim*".

Cold is a new process with an empty cache, imports and compiling included. Only the main calls are
run cold. What they compile goes into one cache for the other rows, so a command has no cold figure
of its own: it compiles what its call does. All other times have the code compiled, and are for
a call in a process that has made it before, or for a command in a new process. Runs of under a
second are repeated, and the best is kept.

"Over Python" is a command's small time less its call's. That is starting up, and also writing
files and drawing pictures; startup.py measures the first alone. The figure functions are timed
within the report and the commands. The peak is the largest process's.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

from everything_clock import best, clear
from everything_inputs import provide

HERE = Path(__file__).resolve().parent
COLUMNS = (
    "Cold (s)", "Small (s)", "Over Python (s)", "Large (s)", "Large / small", "Peak (GB)", "Inputs"
)  # fmt: skip

# What stands for each {field} below.
SIZES = {
    "small": {"size": "small", "radius": 32, "side": 512, "times": 1},
    "large": {"size": "large", "radius": 101, "side": 1620, "times": 10},
}
AREA, GRID = "512² px, and 10× the area", "The default grid, and 10× the area"
IMAGES, SCENES, SPOTS = "10 and 100 images", "10 and 100 scenes", "60 and 600 spots"
COINS, ENDS = "303² px, and 10× the area", "4 + 4 and 40 + 40 points"
ON_GRID, SHAPE = "grid=rt.Grid.centred({radius})", "shape=({side}, {side})"
PHOTO, RETINA, HISTOGRAM = "'{size}.photo.png'", "'{size}.retina.png'", "'{size}.histogram.nc'"

# name: (arguments, the inputs). The arguments are evaluated before the clock starts.
CALLS = {
    "sample_images": ("", None),
    "read_image": (PHOTO, AREA),
    "write_image": (f"'out.png', rt.read_image({PHOTO})", AREA),
    "cooccurrence": ("'{size}.images'", IMAGES),
    "detect_edges": (PHOTO, AREA),
    "phase_scrambled": (PHOTO, AREA),
    "read_histogram": ("'{size}.histogram.npy', axes='x,y,theta', zero_index=15", GRID),
    "load": (HISTOGRAM, GRID),
    "simulate_walks": (f"0.1, {SHAPE}, rng=0", AREA),
    "simulate_edges": (f"0.1, {SHAPE}, rng=0", AREA),
    "simulate_image": (f"0.1, {SHAPE}, rng=0", AREA),
    "Curves": ("rt.Curves.read('{size}.curves.csv').points", SCENES),
    "Curves.read": ("'{size}.curves.csv'", SCENES),
    "Curves.from_labels": ("np.asarray(Image.open('{size}.labels.png'))", AREA),
    "curve_pairs": ("rt.Curves.read('{size}.curves.csv')", SCENES),
    "turning": ("rt.Curves.read('{size}.curves.csv')", SCENES),
    "solve": (ON_GRID, GRID),
    "solve, alpha 1": (f"rt.Model(0.3, 0.05, alpha=1), {ON_GRID}", GRID),
    "solve, spectral": (f"model, method='spectral', tol=1e-3, {ON_GRID}", GRID),
    "sweep": (f"model, (0.2, 0.4), cache=False, {ON_GRID}", GRID),
    "evolve": (f"model, [5], tol=0.05, {ON_GRID}", GRID),
    "travel_density": ("[0, 0, 0], model, {radius}", "32 and 101 px of travel"),
    "FitProblem": (f"rt.load({HISTOGRAM})", GRID),
    "fit": (HISTOGRAM, GRID),
    "compare": ("'{size}.fit.nc', '{size}.fit.nc'", GRID),
    "write_report": ("rt.load('{size}.fit.nc'), 'out.html'", GRID),
    "analyze": ("'{size}.images', 'out'", IMAGES),
    "completion_field": ("'{size}.sources.csv', '{size}.sinks.csv'", ENDS),
    "closed_contours": ("'{size}.spots.csv'", SPOTS),
    "closed_contours, image": ("'{size}.coins.png'", COINS),
    "open_contours": ("'{size}.spots.csv'", SPOTS),
    "saliency": ("'{size}.spots.csv'", SPOTS),
    "read_spots": ("'{size}.coins.png'", COINS),
    "contour_ends": ("'{size}.coins.png'", COINS),
    "completion.stimuli.shape_in_noise": (
        "{side} // 25, 60 * {times} - {side} // 25, rng=0",
        SPOTS,
    ),
    "enhance": (RETINA, AREA),
    "line_width": (RETINA, AREA),
    "close_gaps": ("'{size}.mask.png'", AREA),
    "lift": (RETINA, AREA),
    "propagate": (f"rt.lift({RETINA}), model", AREA),
    "project": (f"rt.lift({RETINA})", AREA),
}
COLD = ("cooccurrence", "solve", "fit", "closed_contours", "enhance", "close_gaps")

# name: (arguments, the call that does the same work)
COMMANDS = {
    "--help": ("", None),
    "histogram": ("{size}.images -o out.nc", "cooccurrence"),
    "solve": ("--radius {radius} -o out.nc", "solve"),
    "mesh": ("--radius {radius} -o out.msh", "solve"),
    "evolve": ("5 --tol 0.05 --radius {radius} --sigma 0.3 --decay 0.05 -o out.nc", "evolve"),
    "fit": ("{size}.histogram.nc -o out.nc", "fit"),
    "compare": ("{size}.fit.nc {size}.fit.nc", "compare"),
    "report": ("{size}.fit.nc --no-mesh -o out.html", "write_report"),
    "analyze": ("{size}.images -o out", "analyze"),
    "complete": ("{size}.sources.csv {size}.sinks.csv -o out", "completion_field"),
    "contours": ("{size}.spots.csv -o out", "closed_contours"),
    "enhance": ("{size}.retina.png -o out", "enhance"),
    "mend": ("{size}.mask.png -o out", "close_gaps"),
}
UNDER_MPI = ("histogram", "solve")


PROGRAM = """
import sys, time
start = time.perf_counter()
import numpy as np
from PIL import Image
import rototrans as rt
import {module}
model, keep = rt.Model(0.3, 0.05), lambda *given, **named: (given, named)
given, named = keep({small})
rt.{call}(*given, **named)
print(time.perf_counter() - start)
sys.path.append({here!r})
from everything_clock import best
print(best(lambda: rt.{call}(*given, **named)))
given, named = keep({large})
print(best(lambda: rt.{call}(*given, **named)))
"""
# A process's peak memory starts from its parent's, so a small one starts each job.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9)
"""


def run(*command, **variables):
    """The words that were printed, and then the largest process's peak in GB."""
    watched = [sys.executable, "-S", "-c", WATCHER, *command]
    done = subprocess.run(watched, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout.split()


def both_sizes(arguments, images):
    texts = [arguments.format(**fields) for fields in SIZES.values()]
    provide(" ".join(texts), images)
    return texts


@cache
def call_row(name, images):
    (arguments, inputs), call = CALLS[name], name.partition(",")[0]
    small, large = both_sizes(arguments, images)
    module = "rototrans.completion.stimuli" if "stimuli" in call else "rototrans"
    code = PROGRAM.format(call=call, module=module, small=small, large=large, here=str(HERE))
    shared = os.environ["ROTOTRANS_CACHE"]
    own = tempfile.mkdtemp(dir=Path.cwd()) if name in COLD else shared
    clear()
    cold, small, large, peak = map(float, run(sys.executable, "-c", code, ROTOTRANS_CACHE=own))
    if name in COLD:
        shutil.copytree(own, shared, dirs_exist_ok=True)
    row = {"Cold (s)": cold if name in COLD else None, "Small (s)": small}
    return row | (growth(small, large, peak, inputs) if inputs else {})


def command_row(launcher, name, images):
    (arguments, call), peaks = COMMANDS[name], []

    def job(text):
        peaks.append(float(run(*launcher, "rototrans", name, *text.split())[-1]))

    if call is None:
        return {"Small (s)": best(partial(job, arguments))}
    in_python = call_row(call, images)
    small, large = (best(partial(job, text)) for text in both_sizes(arguments, images))
    row = {"Small (s)": small, "Over Python (s)": small - in_python["Small (s)"]}
    return row | growth(small, large, peaks[-1], in_python["Inputs"])


def growth(small, large, peak, inputs):
    return {"Large (s)": large, "Large / small": large / small, "Peak (GB)": peak, "Inputs": inputs}


def cell(value):
    return f"{float(f'{value:.2g}'):g}" if isinstance(value, float) else value or ""


def main(images, *patterns):
    rows = {f"rt.{name}": partial(call_row, name) for name in CALLS}
    for launcher, names in (([], COMMANDS), (["mpirun", "-n", "2"], UNDER_MPI)):
        for name in names:
            rows[" ".join([*launcher, "rototrans", name])] = partial(command_row, launcher, name)
    for pattern in patterns:
        if not any(fnmatch(label, pattern) for label in rows):
            sys.exit(f"no row is called {pattern!r}; the rows are: {'; '.join(rows)}")
    images, start, failed = Path(images).absolute(), time.perf_counter(), []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["ROTOTRANS_CACHE"] = f"{folder}/cache"
        print(f"| | {' | '.join(COLUMNS)} |\n{'|---' * (1 + len(COLUMNS))}|", flush=True)
        for label, measure in rows.items():
            if not any(fnmatch(label, pattern) for pattern in patterns or ["*"]):
                continue
            try:
                row = measure(images)
            except RuntimeError as error:
                failed.append(label)
                print(f"{label} failed: {error}", file=sys.stderr)
                continue
            print(f"| `{label}` | {' | '.join(cell(row.get(c)) for c in COLUMNS)} |", flush=True)
    print(f"The run took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    sys.exit(f"These rows failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
