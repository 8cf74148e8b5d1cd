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
from rototrans.fem.sampling import Sampler
from rototrans.fem.spaces import distribute
from rototrans.meshes.generation import generate
from rototrans.meshes.sizes import SizeField
from rototrans.solvers.adaptive import DEGREE, exclusive
from rototrans.solvers.discrete import Discrete
from rototrans.solvers.problem import Problem

SCALES = {0.1: 10, 0.3: 4, 1.73: 2}  # px/rad


def adaptive(model, tol):
    return rt.solve(model, tol=tol).forward


def fixed(model, smallest, growth):
    """On cells of size smallest + growth × the distance from the source."""
    problem = Problem.pose(model, rt.Grid(), "neumann", None, None)
    stretch, largest = np.array([1.0, 1, SCALES[model.sigma]]), smallest + growth * 70
    sizes = SizeField(np.zeros((1, 3)), np.array([smallest]), stretch, largest, growth)
    with exclusive(), ExitStack() as cleanup:
        mesh = distribute(generate(problem.box, sizes, half=True), MPI.COMM_SELF)
        discrete = Discrete(problem, mesh, DEGREE, cleanup)
        unknowns = discrete.factors.solve(discrete.loads[0])
        return Sampler(mesh, problem.views[0][1]).values(discrete.space, unknowns)


def measure(solve, exact):
    fields = []
    seconds = race(1, solve=lambda: fields.append(solve()))["solve"]
    return seconds, distance(fields[0], exact)


def main(path):
    figure = Figure((10, 3.4), layout="constrained")
    adaptive(rt.Model(), 0.05), fixed(rt.Model(), 20, 0)  # load the compiled code
    for axes, sigma in zip(figure.subplots(1, 3, sharex=True, sharey=True), SCALES, strict=True):
        model, unit = rt.Model(sigma, DECAY), SCALES[sigma] ** (1 / 3)
        exact = rt.solve(model, method="spectral", tol=1e-6).forward
        curves = {
            "adaptive": [
                partial(adaptive, model, tol) for tol in (0.02, 0.01, 0.004, 0.002, 0.001)
            ],
            "graded": [
                partial(fixed, model, 0.6 * h * unit, 0.3 * h) for h in (1.6, 1.1, 0.8, 0.6)
            ],
            "uniform": [partial(fixed, model, h * unit, 0) for h in (7, 5, 3.6, 2.7)],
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
