"""The finite elements against a plain DOLFINx script, and their other targets.

python benchmarks/solver.py [plain] [relative] [assembly] [ranks] [memory]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import plain_dolfinx
from threadpoolctl import threadpool_limits
from timing import distance, race, verdict

import rototrans as rt
from rototrans.fem.sampling import Sampler

DECAY = 0.05  # so that the exact solution can judge both sides
# The script's quickest mesh for about 1%: smallest size, growth, px/rad. Found by search.
TUNED = {0.1: (0.3, 0.2, 16), 0.3: (0.35, 0.28, 4), 1.73: (0.5, 0.35, 2)}

TIMED_SOLVE = """
import resource, sys, time
import rototrans as rt
rt.solve(rt.Model(3))
start = time.perf_counter()
solution = rt.solve(tol=float(sys.argv[1]))
seconds = time.perf_counter() - start
solution.save(sys.argv[2], comm := rt.runtime.parallel.communicator())
if comm.rank == 0:
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9)
"""


def plain(sigma):
    model, points, kept = rt.Model(sigma, DECAY), rt.Grid().points, {}
    exact = rt.solve(model, method="spectral", tol=1e-5).total

    def our_sampling():  # its two degrees, as a solve does
        function = kept["ours"].fem.function
        sampler = Sampler(function.function_space.mesh, points)
        return [sampler.values(function.function_space, function.x.array) for _ in range(2)]

    times = race(
        ours=lambda: kept.update(ours=rt.solve(model)),
        solves=lambda: kept.update(functions=plain_dolfinx.solve(sigma, DECAY, *TUNED[sigma])),
        search=lambda: kept.update(fields=plain_dolfinx.sample(kept["functions"], points)),
        sampling=our_sampling,
    )
    theirs = times["solves"] + times["search"]
    errors = distance(kept["ours"].total, exact), distance(sum(kept["fields"]), exact)
    detail = f"{times['ours']:.2f} s at {errors[0]:.2%}; script {theirs:.1f} s at {errors[1]:.2%}"
    verdict(f"σ = {sigma}", theirs / times["ours"], at_least=10, detail=detail)
    alone = times["solves"] / (times["ours"] - times["sampling"])
    print(f"| σ = {sigma}, without sampling | {alone:.3g}× | | | script {times['solves']:.1f} s |")


def sweep():
    def thousand():
        family = rt.sweep(cache=False)
        return [family(sigma).error_estimate for sigma in np.linspace(0.01, 10, 1000)]

    times = race(2, one=rt.solve, thousand=thousand)
    detail = f"{times['thousand']:.1f} s against {times['one']:.2f} s"
    verdict("1,000 values of σ", times["thousand"] / times["one"], at_most=30, detail=detail)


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
        "sweep": sweep,
        "ranks": ranks,
        "memory": memory,
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
