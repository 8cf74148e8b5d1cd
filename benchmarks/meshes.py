"""Error against time on adaptive, graded and uniform meshes.

    python benchmarks/meshes.py docs/images/meshes.png

All three use the same elements, half domain, solver and sampling. Only the adaptive one pays for
an error estimate.
"""

import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from mpi4py import MPI
from solver import DECAY
from timing import distance, race

import rototrans as rt
from rototrans.fem.sampling import polynomials
from rototrans.fem.spaces import PeriodicSpace, to_dolfinx
from rototrans.meshes.generation import generate
from rototrans.meshes.sizes import SizeField
from rototrans.solvers.adaptive import exclusive
from rototrans.solvers.observation import Observer
from rototrans.solvers.problem import pose
from rototrans.solvers.request import Request
from rototrans.solvers.systems import System

SCALES = {0.1: 10, 0.3: 4, 1.73: 2}  # px/rad


def adaptive(model, tol):
    return rt.solve(model, tol=tol).forward


def fixed(model, smallest, growth):
    """On cells of size smallest + growth × the distance from the source."""
    (problem,) = pose(Request(model, rt.Grid(), "neumann", 0.01, margin=32), {"forward": None})
    thickness = np.array([smallest / SCALES[model.sigma]])
    thickest = min(thickness[0] + 4 * growth, 1.7)
    sizes = SizeField(
        np.zeros((1, 3)), np.array([smallest]), thickness, 1, thickest, growth, growth
    )
    with exclusive(), ExitStack() as cleanup:
        space = PeriodicSpace(to_dolfinx(generate(problem.box, sizes, half=True)), 4, half=True)
        system = System(problem, space, MPI.COMM_SELF, cleanup)
        observer = Observer(
            space.corners, problem.placements["forward"], rt.Grid(), True, MPI.COMM_SELF
        )
        return observer.values([polynomials(space, [system.solve(system.load, 0)])])


def measure(solve, exact):
    fields = []
    seconds = race(2, solve=lambda: fields.append(solve()))["solve"]
    return seconds, distance(fields[0], exact)


def main(path):
    figure = Figure((10, 3.4), layout="constrained")
    adaptive(rt.Model(), 0.05), fixed(rt.Model(), 20, 0)  # load the compiled code
    for axes, sigma in zip(figure.subplots(1, 3, sharex=True, sharey=True), SCALES, strict=True):
        model, unit = rt.Model(sigma, DECAY), SCALES[sigma] ** (1 / 3)
        exact = rt.solve(model, method="spectral", tol=1e-6).forward
        curves = {
            "adaptive": [partial(adaptive, model, tol) for tol in (0.02, 0.01, 0.004, 0.002)],
            "graded": [
                partial(fixed, model, 0.6 * h * unit, 0.4 * h) for h in (2.2, 1.6, 1.1, 0.8)
            ],
            "uniform": [partial(fixed, model, h * unit, 0) for h in (10, 7.5, 5.5)],
        }
        for name, solves in curves.items():
            rows = np.array([measure(solve, exact) for solve in solves])
            print(sigma, name, *(f"{seconds:.2f} s {error:.1e};" for seconds, error in rows))
            axes.loglog(*rows.T, "o-", label=name)
        axes.set(title=f"σ = {sigma} rad/√px", xlabel="time (s)")
        axes.set_xticks(ticks := [0.1, 0.3, 1, 3, 10], map(str, ticks))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("relative l2 error")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
