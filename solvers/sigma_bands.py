"""The finite-element sweep: one mesh and one reduced basis for each band of sigmas."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rototrans.meshes.prediction import LAYERED
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import Comm, together
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.adaptive import Budget, adapt, exclusive
from rototrans.solvers.problem import Problem

_WIDEST = 4.6  # a band's highest sigma over its lowest, overlaps aside
_OVERLAP = 0.12  # in log sigma, to each side of a border


def sweep(
    model: Model,
    grid: Grid,
    boundary: str,
    sigmas: np.ndarray,
    tol: float,
    comm: Comm,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray, float]:
    """(table, fields, error), with the solution for sigmas[i] in table[i] @ fields. Collective.

    Neighbouring bands are blended, since a jump between them would be a false minimum to a fit.
    Ranks take whole bands, which is quicker than sharing each.
    """
    from mpi4py import MPI

    log = np.log(sigmas)
    borders = _borders(log[0], log[-1], grid)
    count = len(borders) - 1
    past = np.clip((log - borders[:, None]) / _OVERLAP, -1, 1)
    past = (1 + np.sin(np.pi / 2 * past)) / 2
    past[0], past[-1] = 1, 0
    budget = Budget(Budget.of(None, comm).bytes / min(comm.size, count))
    mine = []
    with together(comm), exclusive():
        for band in range(comm.rank, count, comm.size):
            progress("sweep", band, count)
            weights = past[band] - past[band + 1]
            inside = sigmas[weights > 0]
            centre = replace(model, sigma=np.sqrt(inside[0] * inside[-1]))
            problem = Problem.pose(centre, grid, boundary, None, None)
            attempt = adapt(problem, inside, tol, budget, MPI.COMM_SELF, silent)
            for direction, view in enumerate(attempt.views):
                table = np.zeros((len(sigmas), view.table.shape[1]))
                table[weights > 0] = weights[weights > 0, None] * view.table
                fields = np.zeros((len(view.fields), len(attempt.views), view.fields.shape[1]))
                fields[:, direction] = view.fields
                mine.append((band, table, fields.reshape(len(fields), -1), attempt.errors.max()))
    _, tables, bases, errors = zip(*sorted(comm.allreduce(mine), key=lambda b: b[0]), strict=True)
    progress("sweep", count, count)
    return np.hstack(tables), np.vstack(bases), max(errors)


def _borders(low: float, high: float, grid: Grid) -> np.ndarray:
    """In log sigma. One lies where meshes change from tetrahedra to layers: neither suits both."""
    change = np.log(2 * LAYERED / (1.25 * np.abs([*grid.x, *grid.y]).max())) / 2
    fixed = (
        [low, change, high] if low + 3 * _OVERLAP < change < high - 3 * _OVERLAP else [low, high]
    )
    parts = [
        np.linspace(start, end, int(np.ceil((end - start) / np.log(_WIDEST))), endpoint=False)
        for start, end in pairwise(fixed)
    ]
    return np.concatenate([*parts, [high]])
