"""Does the solver meet its tolerance, and is its estimate honest? Random problems, judged.

    python benchmarks/accuracy.py [CASES] [SEED]

With a decay, the spectral solver is the judge. With none there is no exact solution, and the judge
is the same problem at a fifth of the tolerance.
"""

import sys

import numpy as np
from timing import distance, verdict

import rototrans as rt


def draw(rng):
    """A random problem, and the arguments of its judge."""

    def between(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")

    exact = rng.random() < 0.75
    tol = between(1e-3 if exact else 8e-3, 5e-2)
    # Contours must die within the margin, or the walls would be part of the error.
    decay = between(0.05 if tol > 5e-3 else 0.15, 1) if exact else 0.0
    model = rt.Model(between(0.01, 10), decay, between(0.5, 3), between(0.08, 0.6))
    grid = rt.Grid.centred(rng.choice([16, 32, 48]), rng.choice([16, 32, 45]), rng.choice([0.7, 1]))
    request = {"grid": grid, "boundary": str(rng.choice(["neumann", "open"])), "tol": tol}
    return model, request, {"method": "spectral", "tol": 1e-5} if exact else {"tol": tol / 5}


def main(cases=100, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for _ in range(cases):
        model, request, judge = draw(rng)
        rounds = set()
        found = rt.solve(model, **request, progress=lambda _, done, total, r=rounds: r.add(total))
        truth = rt.solve(model, **(request | judge)).forward
        error = distance(found.forward, truth)
        rows.append((error / request["tol"], found.error_estimate / error, len(rounds)))
        problem = *vars(model).values(), request["grid"].shape, request["boundary"], request["tol"]
        print(*problem, f"{found.fem.cells} cells", np.round(rows[-1], 2), flush=True)
    used, ratio, rounds = np.array(rows).T
    verdict("Largest error / tol", used.max(), at_most=1, unit="")
    verdict("Smallest estimate / error", ratio.min(), at_least=0.5, unit="")
    detail = f"median {np.median(ratio):.2g}, largest {ratio.max():.2g}"
    verdict(
        "Estimates over 5× the error", 100 * np.mean(ratio > 5), at_most=10, unit="%", detail=detail
    )
    detail = f"{np.mean(rounds == 1):.0%} in one"
    verdict("Done in two rounds", 100 * np.mean(rounds <= 2), at_least=75, unit="%", detail=detail)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
