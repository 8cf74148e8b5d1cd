"""Tune the constants of the first mesh, in meshes/prediction.py.

    python benchmarks/mesh_tuning.py [TRIALS] [SEED]

Each trial moves every constant at random. A regression then gives each one's effect on the number
of cells that a mesh of the same kind needs to meet the tolerance, and on how evenly the first
estimates fall. Move the constants against their slopes, and set `width` for the estimates.
"""

import sys
from dataclasses import asdict, replace

import numpy as np

import rototrans as rt
from rototrans.meshes import prediction
from rototrans.runtime.parallel import Serial
from rototrans.solvers.request import start_finite_elements

TOL, SPREAD = 0.01, 0.25
MODELS = [
    (0.04, 0.05, 1.5),
    (0.12, 0.03),
    (0.25, 0.07),
    (0.5, 0.01),
    (1.5, 0.04),
    (4, 0),
    (0.11, 0),
]


def first_round(model):
    from rototrans.solvers import adaptive

    adaptive._LOOSEST[4] = TOL  # mesh for TOL, and accept whatever comes of it
    step = rt.solve(model, tol=0.9).fem.history[0]
    return step.cells, step.estimate


def main(trials=30, seed=0):
    start_finite_elements(Serial())
    rng, base = np.random.default_rng(seed), prediction.TUNING
    names = [
        name
        for name in asdict(base)
        if name not in ("shared", "moving", "corners", "shadows", "thickest")
    ]
    moves, found = SPREAD * rng.choice([-1, 1], (trials, len(names))), []
    for move in moves:
        values = {
            name: getattr(base, name) * np.exp(by) for name, by in zip(names, move, strict=True)
        }
        prediction.TUNING = replace(base, **values)
        found.append(np.log([first_round(rt.Model(*numbers)) for numbers in MODELS]))
    cells, errors = np.transpose(found, (2, 0, 1))
    needed = cells + 0.6 * (errors - np.log(TOL))  # the error falls as about cells^(-5/3)
    targets = np.column_stack([needed.mean(axis=1), errors.mean(axis=1), errors.std(axis=1)])
    slopes = np.linalg.lstsq(np.column_stack([moves, np.ones(trials)]), targets)[0]
    print("cells needed", np.exp(needed.mean(axis=0)).round())
    print("estimates / tol", (np.exp(errors.mean(axis=0)) / TOL).round(2))
    print("slopes of: cells needed, estimate, its scatter")
    for name, row in zip(names, slopes, strict=False):
        print(f"{name:12} {getattr(base, name):5.2f}", row.round(2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
