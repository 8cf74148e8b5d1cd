"""Do the finite elements meet their tolerance, and is their estimate honest? Random problems.

    python benchmarks/accuracy.py [brownian | terms | corners] [CASES] [SEED]

The spectral solver, which has no walls, is the judge. For decay 0 it takes a decay so small that
only a constant differs, and that is taken off.
"""

import sys
from dataclasses import replace

import numpy as np
from timing import distance, verdict

import rototrans as rt


def draw(kind, rng):
    """A random model, and the other arguments of `solve`."""

    def between(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")

    sigma = between(0.01, 10) if kind == "brownian" else between(0.2, 3)
    decay = between(0.001, 1) if rng.random() < 0.75 else 0.0
    model = rt.Model(sigma, decay, between(0.7, 3), between(0.1, 0.6))
    if kind != "brownian":
        terms = {
            "curvature": between(0.01, 0.3) * rng.choice([-1, 1]),
            "speed": between(0.3, 3),
            "tangent_diffusion": between(0.05, 5 if kind == "terms" else 1),
            "normal_diffusion": between(0.01, 1),
        }
        share = 0.5 if kind == "terms" else 0.2
        model = replace(model, **{name: terms[name] for name in terms if rng.random() < share})
        if model.tangent_diffusion and rng.random() < 0.4:
            model = replace(model, speed=0)
    if kind == "corners":
        model = replace(model, alpha=round(rng.uniform(0.1, 1.9), 1))
    grid = rt.Grid.centred(rng.choice([16, 32, 48]), rng.choice([16, 32, 45]), rng.choice([0.7, 1]))
    boundary = str(rng.choice(["neumann", "open"])) if decay else "neumann"
    tol = between({"brownian": 2e-3, "terms": 5e-3, "corners": 1e-2}[kind], 5e-2)
    return model, {"grid": grid, "boundary": boundary, "tol": tol}


def exact(model, grid, tol):
    lasting = 1e-5 / model.operator.crossing_time(grid.x[1] + model.persistence_length)
    near = replace(model, decay=model.decay or lasting)
    field = rt.solve(near, method="spectral", grid=grid, tol=tol / 30).forward
    return field if model.decay else field - field.min()


def main(kind="brownian", cases=100, seed=0):
    rng, rows = np.random.default_rng(int(seed)), []
    for _ in range(int(cases)):
        model, request = draw(kind, rng)
        found, tol = rt.solve(model, **request), request["tol"]
        error, history = (
            distance(found.forward, exact(model, request["grid"], tol)),
            found.fem.history,
        )
        rows.append((error / tol, found.error_estimate / error, len(history)))
        problem = *vars(model).values(), request["grid"].shape, request["boundary"], tol
        steps = [(step.cells, round(step.estimate / tol, 2)) for step in history]
        print(
            *problem, steps, np.round(rows[-1][:2], 2), f"{history[-1].seconds:.1f} s", flush=True
        )
    used, ratio, rounds = np.array(rows).T
    verdict("Largest error / tol", used.max(), at_most=1, unit="")
    detail = f"median {np.median(ratio):.2g}, largest {ratio.max():.2g}"
    verdict("Smallest estimate / error", ratio.min(), at_least=0.5, unit="", detail=detail)
    detail = f"{np.mean(rounds == 1):.0%} in one"
    verdict("Done in two rounds", 100 * np.mean(rounds <= 2), at_least=75, unit="%", detail=detail)


if __name__ == "__main__":
    main(*sys.argv[1:])
