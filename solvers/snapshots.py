"""The time-dependent equation by finite elements.

With the upwinded mass matrix T it is T ṗ = -A p, and T p(0) = b. For B = (A + γT)⁻¹T,

    p(t) = exp(γt - t B⁻¹) B⁻¹ (A + γT)⁻¹ b.

So one factorisation and one Krylov space of B give every time, with no error from time steps.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.linalg import expm

from rototrans.fem.indicators import unresolved
from rototrans.fem.paraview import write_series
from rototrans.meshes.beams import Beam
from rototrans.meshes.box import MARGIN
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.parallel import Comm, on_root, together
from rototrans.runtime.progress import Progress
from rototrans.solvers.adaptive import adapt, exclusive
from rototrans.solvers.fem_solution import FemSolution
from rototrans.solvers.forcing import Sources
from rototrans.solvers.krylov import arnoldi
from rototrans.solvers.problem import Problem, pose
from rototrans.solvers.request import Request
from rototrans.solvers.studies import Rows, Study
from rototrans.solvers.systems import System

_MOST_VECTORS = 600
_WIDEST = 30.0  # the last time over the first, for one mesh
_TRAIL = 12  # times along the way, at which cells are checked


@dataclass(frozen=True, eq=False)
class Snapshots(Study):
    """The densities at `times`, with no decay, from a system whose decay is γ."""

    accumulates: ClassVar[bool] = True
    times: tuple[float, ...] = ()

    def beams(self, problem: Problem) -> list[Beam]:
        forcing = problem.forcing
        return [Beam(problem.near, forcing.width, forcing.angle, self.times[-1], snapshots=True)]

    def rows(self, system: System, tol: float, guess: np.ndarray | None) -> Rows:
        shift, last = system.problem.equation.operator.decay, np.zeros((len(self.times), 0))
        matrices: list[np.ndarray] = []

        def states(matrix: np.ndarray, times: np.ndarray) -> np.ndarray:
            inverse = np.linalg.inv(matrix)
            step = cache(lambda lapse: expm(lapse * (shift * np.eye(len(matrix)) - inverse)))
            rows = [2 * inverse[:, 0]]  # the load is delta/2
            for lapse in np.diff(times, prepend=0):
                rows.append(step(float(f"{lapse:.12g}")) @ rows[-1])
            return np.array(rows[1:])

        def projected(matrix: np.ndarray, rest: float) -> tuple[np.ndarray, np.ndarray]:
            nonlocal last
            matrices[:] = [matrix]
            with np.errstate(all="ignore"):  # a small basis can have modes that grow
                table = np.nan_to_num(states(matrix, np.array(self.times))).clip(-1e100, 1e100)
            change = table - np.pad(last, ((0, 0), (0, len(matrix) - last.shape[1])))
            last = table
            return table, np.linalg.norm(change, axis=1)

        first = system.solve(system.load, tol / 10)
        apply = lambda vector: system.solve(system.mass(vector), tol / 10)  # noqa: E731
        table, basis = arnoldi(apply, first, projected, tol, _MOST_VECTORS, system.comm)
        trail = states(matrices[0], np.linspace(0, self.times[-1], _TRAIL)) @ basis
        return Rows(np.eye(len(table)), table @ basis, trail)

    def blame(
        self, system: System, rows: Rows, row: int, rough: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """What the lower degree lacks all along the way, since a density keeps its errors."""
        space = system.space
        volumes = np.abs(np.linalg.det(space.corners[:, 1:] - space.corners[:, :1]))
        shares = [
            volumes
            * np.mean(unresolved(space, p) ** 2, axis=1)
            / (volumes @ np.mean(p[space.dofs] ** 2, axis=1))
            for p in (*rows.trail, rows.basis[row])
        ]
        return np.sum(shares, axis=0)


@dataclass(frozen=True, eq=False)
class Series:
    """For each time, the finite-element solution that holds it, and its row there."""

    frames: dict[float, tuple[FemSolution, int]]

    def export(self, path: PathLike, names: list[str]) -> None:
        for (fem, row), name in zip(self.frames.values(), names, strict=True):
            fem.export_row(Path(path).with_name(name), "forward", row, "density")
        on_root(fem.comm, lambda: write_series(path, dict(zip(self.frames, names, strict=True))))


def evolve_by_elements(
    request: Request, sources: Sources, times: np.ndarray, comm: Comm, progress: Progress
) -> tuple[np.ndarray, float, str, Series]:
    """The densities [time, x, y, theta], their largest error, and the term as text. Collective."""
    lasting = replace(request, model=replace(request.model, decay=0.0))
    with together(comm), exclusive():
        (posed,) = pose(lasting, {"forward": sources})
    values, errors, waiting = [], [], times.tolist()
    frames: dict[float, tuple[FemSolution, int]] = {}
    while waiting:
        early = max(waiting[0], posed.forcing.width)
        study = Snapshots(times=tuple(t for t in waiting if t <= _WIDEST * early))
        del waiting[: len(study.times)]
        outcome = adapt([_shifted(posed, study.times[-1])], study, comm, progress)
        left = np.exp(-request.model.decay * np.array(study.times))
        field, fem = (
            outcome.rounds[0].fields["forward"],
            FemSolution(lasting, sources, outcome, study, comm, left),
        )
        values.append(left[:, None] * field.table @ field.basis)
        errors.append(outcome.errors.max())
        frames |= {time: (fem, row) for row, time in enumerate(study.times)}
    return (
        np.vstack(values).reshape(-1, *request.grid.shape),
        max(errors),
        outcome.rounds[0].term,
        Series(frames),
    )


def _shifted(problem: Problem, time: float) -> Problem:
    """With γ as its decay, and walls from which nothing comes back within `time`."""
    near, width, box = problem.near, problem.forcing.width, problem.box
    # The basis is shortest for γ near the highest frequency in time that lasts.
    speed = abs(near.speed)
    shift = 8 / max(time, 1e-3 * width) + 1.5 * speed / (
        width + speed * near.turning(1) * time**2 / 4
    )
    clear = problem.far.travel(time, 3 - math.log(problem.request.tol)) / 2 if time else 0
    box = box.with_margin(max(box.margin, clear + MARGIN * box.unit, 1.5 * clear))
    equation = replace(problem.equation, operator=replace(problem.equation.operator, decay=shift))
    return replace(problem, equation=equation, receding=False).within(box)
