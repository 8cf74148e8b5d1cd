"""The finite elements against a plain DOLFINx script, and their other targets.

python benchmarks/solver.py [plain] [relative] [assembly] [ranks] [memory]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import plain_dolfinx
from threadpoolctl import threadpool_limits
from timing import distance, race, verdict

import rototrans as rt
from rototrans.fem.assembly import Assembler, assembled
from rototrans.solvers.observation import Observer

DECAY = 0.05  # so that the exact solution can judge both sides
# The quickest mesh for about 1% that a search found, with Gmsh 5: smallest size, growth, px/rad.
TUNED = {0.1: (0.24, 0.176, 16), 0.3: (0.227, 0.28, 4), 1.73: (0.5, 0.35, 2)}

TIMED_SOLVE = """
import resource, sys, time
import rototrans as rt
from mpi4py import MPI
rt.solve(rt.Model(3))
start = time.perf_counter()
solution = rt.solve(tol=float(sys.argv[1]))
seconds = time.perf_counter() - start
solution.save(sys.argv[2], comm := MPI.COMM_WORLD)
if comm.rank == 0:
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9)
"""


def plain(sigma):
    model, points, kept = rt.Model(sigma, DECAY), rt.Grid().points, {}
    exact = rt.solve(model, method="spectral", tol=1e-5).total

    def ours():
        spent = [0.0]

        def timed(method):
            def call(*arguments):
                start, result = time.perf_counter(), method(*arguments)
                spent[0] += time.perf_counter() - start
                return result

            return call

        with patch.multiple(
            Observer, __init__=timed(Observer.__init__), values=timed(Observer.values)
        ):
            kept.update(ours=rt.solve(model))
        kept["sampling"] = min(kept.get("sampling", np.inf), spent[0])

    times = race(
        ours=ours,
        solves=lambda: kept.update(functions=plain_dolfinx.solve(sigma, DECAY, *TUNED[sigma])),
        search=lambda: kept.update(fields=plain_dolfinx.sample(kept["functions"], points)),
    )
    theirs = times["solves"] + times["search"]
    errors = distance(kept["ours"].total, exact), distance(sum(kept["fields"]), exact)
    detail = f"{times['ours']:.2f} s at {errors[0]:.2%}; script {theirs:.1f} s at {errors[1]:.2%}"
    verdict(f"σ = {sigma}", theirs / times["ours"], at_least=10, detail=detail)
    alone = times["solves"] / (times["ours"] - kept["sampling"])
    verdict(
        f"σ = {sigma}, without sampling",
        alone,
        at_least=10,
        detail=f"script {times['solves']:.1f} s",
    )


def relative():
    """Other work, in default solves."""

    def thousand():
        family = rt.sweep(cache=False)
        return [family(sigma).error_estimate for sigma in np.linspace(0.01, 10, 1000)]

    def spectral(*numbers, **terms):
        return partial(rt.solve, rt.Model(*numbers, **terms), method="spectral", tol=1e-3)

    diffusions = {"tangent_diffusion": 1, "normal_diffusion": 0.1}
    work = {
        "1,000 values of σ": (thousand, 20),
        "α = 0.6 at σ = 0.3, decay 0.05": (partial(rt.solve, rt.Model(0.3, DECAY, alpha=0.6)), 10),
        "α = 0.6 at σ = 0.1, decay 0.05": (partial(rt.solve, rt.Model(0.1, DECAY, alpha=0.6)), 10),
        "α = 0.6 at σ = 0.1, decay 0": (partial(rt.solve, rt.Model(alpha=0.6)), 10),
        "Two off-centre sources": (partial(rt.solve, source=[(-10, 3, 0.4), (8, -6, 2)]), 6),
        "Spectral, α = 0.6, σ = 0.3": (spectral(0.3, DECAY, alpha=0.6), 0.1),
        "Spectral, α = 0.6, σ = 0.1": (spectral(0.1, DECAY, alpha=0.6), 0.1),
        "Spectral, α = 0.1, σ = 0.3": (spectral(0.3, DECAY, alpha=0.1), 0.1),
        "Spectral, every term, σ = 0.1": (
            spectral(0.1, DECAY, 1, 0.2, 0.6, 0.05, 0.7, **diffusions),
            0.5,
        ),
        "Completion field of two points": (
            partial(rt.completion_field, (0, 0, 0.3), (40, 0, -0.3), method="fem"),
            4,
        ),
    }
    times = race(2, one=rt.solve, **{name: call for name, (call, _) in work.items()})
    print(f"A default solve takes {times['one']:.2f} s")
    for name, (_, target) in work.items():
        verdict(name, times[name] / times["one"], at_most=target, detail=f"{times[name]:.3g} s")


def assembly():
    """Whole solves, with the factored assembly and with DOLFINx's own."""

    def stock(self, part):
        return assembled(self._forms.set(self.equation, part).cells(), self.space)

    def with_stock(model):
        with patch.object(Assembler, "matrix", stock):
            rt.solve(model)

    for model in (rt.Model(), rt.Model(1.73, DECAY)):
        times = race(ours=partial(rt.solve, model), stock=partial(with_stock, model))
        verdict(
            f"Factored assembly, σ = {model.sigma}", times["stock"] / times["ours"], at_least=1.3
        )


def job(ranks, tol):
    """(seconds, GB on rank 0, the solution) of a solve in a job of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.nc")
        command = ["mpirun", "-n", str(ranks), sys.executable, "-c", TIMED_SOLVE, str(tol), path]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return *map(float, printed.split()), rt.load(path)


def ranks():
    runs = [job(count, 1e-3) for count in (1, 2, 1, 2)]
    one, two = (min(run[0] for run in runs[first::2]) for first in (0, 1))
    apart = distance(runs[1][2].total, runs[0][2].total)
    detail = f"{one:.1f} s and {two:.1f} s; the answers differ by {apart:.0e}"
    verdict("Two ranks at tol 0.001", one / two, at_least=1.5, detail=detail)


def memory():
    verdict("Peak memory of a default solve", job(1, 0.01)[1], at_most=1, unit=" GB")


if __name__ == "__main__":
    parts = {
        "plain": lambda: [plain(sigma) for sigma in TUNED],
        "relative": relative,
        "assembly": assembly,
        "ranks": ranks,
        "memory": memory,
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
