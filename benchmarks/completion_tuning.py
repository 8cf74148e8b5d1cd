"""Tunes the constants of tracing: each is halved and doubled, and the studies are run again.

python benchmarks/completion_tuning.py BSDS_FOLDER [NAME ...]

It uses only the outlines that completion_accuracy.py does not report on. Compiled kernels freeze
their constants, so each setting runs in a process and a cache of its own.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CONSTANTS = {
    "evidence": ("SCATTER", "SWITCH"),
    "beam": ("PATIENCE", "LAG"),
    "graph": ("GAPS", "LEAVING"),
    "chance": ("BARS", "ENDING", "SAMPLING", "OVERSHOOT", "ACCIDENT", "SUPPORTED"),
    "loops": ("KNOWN",),
}
HOMES = {name: module for module, names in CONSTANTS.items() for name in names}


def measure(folder, name, factor):
    module = importlib.import_module(f"rototrans.completion.{HOMES[name]}")
    value = np.multiply(getattr(module, name), factor).tolist()
    setattr(module, name, tuple(value) if isinstance(value, list) else value)

    from completion_accuracy import blank_displays, bsds_outlines, overlap
    from skimage import data

    import rototrans as rt
    from rototrans.completion.stimuli import gabor_path, outline_in_noise, shape_in_noise

    rng = np.random.default_rng(0)
    studies = {
        "outlines": (50, [outline_in_noise(o, rng=rng) for o in bsds_outlines(folder)[::2]]),
        "uneven spots": (20, [shape_in_noise(20, 80, unevenness=0.2, rng=rng) for _ in range(20)]),
        "paths": (12, [gabor_path(total=200, rng=rng) for _ in range(20)]),
    }
    row = [f"{name} = {value}"]
    for study, (size, displays) in studies.items():
        find = rt.open_contours if study == "paths" else rt.closed_contours
        row.append(f"{study} {np.mean([overlap(find(d).contours[0], size) for d in displays]):.3f}")
    blanks = [make() for make in blank_displays(rng).values() for _ in range(10)]
    blanks += list(rng.random((10, 128, 128)))
    alarms = sum(rt.closed_contours(d).count + rt.open_contours(d).count > 0 for d in blanks)
    coins = rt.closed_contours(data.coins()).count
    print(*row, f"alarms {alarms}/{len(blanks)}", f"coins {coins}/24", sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", choices=list(HOMES))
    parser.add_argument("--factor", type=float, help="Run one setting, in this process.")
    args = parser.parse_args()
    for name in args.names or HOMES:
        if args.factor:
            measure(args.folder, name, args.factor)
            continue
        for factor in ("0.5", "1", "2"):
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, __file__, args.folder, name, "--factor", factor]
                subprocess.run(command, env=os.environ | {"ROTOTRANS_CACHE": cache}, check=True)
