"""The finite-element sweep: one mesh and one reduced basis for each span of sigmas."""

from dataclasses import replace

import numpy as np
from mpi4py import MPI

from rototrans.runtime.parallel import Comm, large, together
from rototrans.runtime.progress import Progress, announce, silent
from rototrans.solvers.adaptive import adapt
from rototrans.solvers.budget import free_gigabytes
from rototrans.solvers.problem import DIRECTIONS, pose
from rototrans.solvers.request import Request
from rototrans.solvers.studies import Stationary

_WIDEST = 4.6  # a span's highest sigma over its lowest, overlaps aside
_CENTRE = 0.65  # of a span. Upwinding is set there, and too much of it harms the higher sigmas.
_OVERLAP = 0.12  # in log sigma, to each side of a border


def sweep_by_elements(
    request: Request, sigmas: np.ndarray, comm: Comm, progress: Progress
) -> tuple[np.ndarray, np.ndarray, float]:
    """(table, fields, error), with the solution for sigmas[i] in table[i] @ fields. Collective.

    Neighbouring spans are blended, since a jump between them would be a false minimum to a fit.
    Ranks take whole spans, which is quicker than sharing each.
    """
    log = np.log(sigmas)
    count = int(np.ceil((log[-1] - log[0]) / np.log(_WIDEST)))
    past = np.clip((log - np.linspace(log[0], log[-1], count + 1)[:, None]) / _OVERLAP, -1, 1)
    past = (1 + np.sin(np.pi / 2 * past)) / 2
    past[0], past[-1] = 1, 0
    request = replace(request, max_memory=free_gigabytes(comm) / min(comm.size, count))
    mine = []
    with together(comm, BaseException):
        for span in range(comm.rank, count, comm.size):
            progress("sweep", span, count)
            weights = past[span] - past[span + 1]
            inside = sigmas[weights > 0]
            centre = replace(request.model, sigma=inside[0] * (inside[-1] / inside[0]) ** _CENTRE)
            problems = pose(replace(request, model=centre), dict.fromkeys(DIRECTIONS))
            study = Stationary(tuple(inside**2 / 2 - centre.diffusion))
            outcome = adapt(problems, study, MPI.COMM_SELF, silent)
            fields = outcome.rounds[0].fields.values()
            for direction, field in enumerate(fields):
                table = np.zeros((len(sigmas), field.table.shape[1]))
                table[weights > 0] = weights[weights > 0, None] * field.table
                basis = np.zeros((len(field.basis), len(fields), field.basis.shape[1]))
                basis[:, direction] = field.basis
                mine.append((span, table, basis.reshape(len(basis), -1), outcome.errors.max()))
    parts = sorted(
        (part for some in large(comm).allgather(mine) for part in some), key=lambda p: p[0]
    )
    _, tables, bases, errors = zip(*parts, strict=True)
    announce(comm, progress, "sweep", count, count)
    return np.hstack(tables), np.vstack(bases), max(errors)
