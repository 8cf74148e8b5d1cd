"""What a command costs over the same work in a Python process that has done it before.

    python benchmarks/startup.py [COMMAND...]

The inputs are small, so that the difference is imports, loading compiled code, and exit. "Libraries
alone" is a process that imports the other projects' modules that the command loads, and ends.
"""

import ast
import compileall
import contextlib
import io
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import race, verdict

import rototrans
from rototrans.cli import app

COMMANDS = {
    "histogram": "histogram lines.png -o histogram.nc",
    "fit": "fit histogram.nc --bootstrap 0 --no-sensitivity -o fit.nc",
    "spectral": "solve --method spectral --decay 0.05 -o model.nc",
    "solve": "solve --sigma 0.5 --decay 0.1 --radius 12 --tol 0.05 -o model.nc",
    "complete": "complete from.csv to.csv -o out",
    "contours": "contours ring.csv -o out",
    "enhance": "enhance lines.png -o enhanced.tif",
    "mend": "mend mask.png -o mended.png",
}
LIBRARIES = {"numpy", "scipy", "numba", "xarray", "pandas", "h5netcdf", "matplotlib", "skimage"}
LIBRARIES |= {"PIL", "tifffile", "click", "dolfinx", "gmsh", "petsc4py", "mpi4py"}


def write_inputs():
    from skimage.data import camera

    Image.fromarray(camera()).save("lines.png")
    mask = np.zeros((64, 64), np.uint8)
    mask[30:33, 5:25] = mask[30:33, 35:60] = 255
    Image.fromarray(mask).save("mask.png")
    turns = np.arange(12) * np.pi / 6
    np.savetxt("ring.csv", 20 * np.c_[np.cos(turns), np.sin(turns)], delimiter=",")
    np.savetxt("from.csv", [[0, 0, 0.3]], delimiter=",")
    np.savetxt("to.csv", [[20, 0, -0.3]], delimiter=",")


def in_this_process(words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(words, standalone_mode=False)


def as_a_command(words, environment):
    subprocess.run(["rototrans", *words], env=environment, check=True, capture_output=True)


def libraries_alone(words, environment):
    """A program that imports what the command does, but none of rototrans."""
    code = f"""
import sys
from rototrans.cli import app
app({words}, standalone_mode=False)
print([name for name, module in sys.modules.items() if getattr(module, "__file__", None)])
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    names = ast.literal_eval(done.stdout.decode().splitlines()[-1])
    names = [name for name in names if name.partition(".")[0] in LIBRARIES]
    code = f"import gc, os\ngc.disable()\nfor name in {names}: __import__(name)\nos._exit(0)"
    return partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)


def main():
    environment = dict(os.environ)  # before MPI adds to it
    for part in Path(rototrans.__file__).parent.glob("*/"):  # as pip does; some parts are links
        compileall.compile_dir(part, quiet=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        for name in sys.argv[1:] or COMMANDS:
            words = [*COMMANDS[name].split(), "--overwrite"]
            best = race(
                4,
                warm=partial(in_this_process, words),
                whole=partial(as_a_command, words, environment),
                libraries=libraries_alone(words, environment),
            )
            detail = f"{best['whole']:.2f} s as a command, {best['warm']:.2f} s warm"
            detail += f", {best['libraries']:.2f} s for the libraries alone"
            extra = best["whole"] - best["warm"]
            verdict(f"Start-up of {name}", extra, at_most=0.8, unit=" s", detail=detail)


if __name__ == "__main__":
    main()
