"""The adaptive loop: mesh, solve, estimate, and mesh again until the tolerance is met."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rototrans.meshes.generation import generate
from rototrans.meshes.prediction import Prediction
from rototrans.meshes.refinement import refine
from rototrans.meshes.sizes import SizeField
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.runtime.errors import InputError, SolverError
from rototrans.runtime.parallel import Comm, on_root
from rototrans.runtime.progress import Progress, announce
from rototrans.runtime.threads import ThreadpoolController
from rototrans.solvers.budget import Budget
from rototrans.solvers.poles import Poles, fit_poles
from rototrans.solvers.problem import Problem
from rototrans.solvers.rounds import Round
from rototrans.solvers.studies import Study
from rototrans.solvers.walls import receded, wall_effect

MAX_ROUNDS = 12
# The answer's error over the difference between the two degrees, on a predicted mesh and on any
# other. At degree 4 it is mostly 0.2 to 0.5; refinement aims at the difference itself, which
# flatters it, and then it reaches 0.7. A lower degree is compared with a better one.
_SATURATION = {1: (1.5, 1.5), 2: (1.3, 1.3), 3: (1.15, 1.15), 4: (0.55, 0.8)}
# On meshes coarser than these tolerances ask for, both degrees can miss the source alike.
_LOOSEST = {1: 0.3, 2: 0.15, 3: 0.06, 4: 0.02}
_WALL_SHARE, _POLE_SHARE = 0.15, 0.3  # of tol; the errors add as squares
_AIM = 0.7  # of tol, for a further round, so that it is seldom a near miss
_USELESS = 0.9  # an estimated error that leaves nothing of the answer
_LOCK = threading.RLock()  # PETSc is not thread-safe


class Step(NamedTuple):
    """One pass of the loop: its size, its estimated error, and the seconds up to its end."""

    cells: int
    unknowns: int
    estimate: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Adapted:
    """The last round of each problem, and the estimated relative l2 error of each row."""

    rounds: list[Round]
    poles: list[Poles | None]
    errors: np.ndarray
    history: tuple[Step, ...]


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def exclusive() -> Iterator[None]:
    """One solve at a time, on one thread: MUMPS's blocks are too small to gain from more."""
    with _LOCK, _thread_pools().limit(limits=1):
        yield


class _Track:
    """One problem on its way through the loop. `cleanup` frees its latest round's factors."""

    def __init__(
        self, problem: Problem, study: Study, budget: Budget, comm: Comm, cleanup: ExitStack
    ) -> None:
        self.problem, self._study, self._comm, self._cleanup = problem, study, comm, cleanup
        request, self._beams = problem.request, study.beams(problem)
        self.goal, self.poles = min(request.tol, _LOOSEST[request.degree]), None
        if not problem.equation.operator.local:
            operators, shape = (
                [b.operator for b in self._beams],
                (problem.forcing.width, problem.forcing.angle),
            )
            allowed = _POLE_SHARE * self.goal
            self.poles = on_root(
                comm, lambda: fit_poles(operators, *shape, problem.box.radius, allowed)
            )
        factorisations = 1 if self.poles is None else 2 + len(self.poles.rates) / 2
        self.afford = partial(
            budget.afford, purpose=f"tol = {request.tol:g}", factorisations=factorisations
        )

    def predict(self) -> SizeField:
        """The first sizes; and move the walls out."""
        problem, evenly = self.problem, self._study.product

        def work() -> tuple[SizeField, float]:
            where = problem.forcing.points, problem.box
            prediction = Prediction(self._beams, *where, problem.request.degree, self.goal, evenly)
            return prediction.sizes(self.afford), prediction.density / problem.forcing.points[
                :, 3
            ].sum()

        sizes, density = on_root(self._comm, work)
        self._recede(density)
        return sizes

    def mesh_for(self, sizes: SizeField) -> Tetrahedra:
        def work() -> Tetrahedra:
            self.afford(sizes.fewest_cells)
            mesh = generate(self.problem.box, sizes, self.problem.half)
            self.afford(len(mesh.cells))
            return mesh

        self.sizes = sizes
        return on_root(self._comm, work)

    def solve_on(self, mesh: Tetrahedra, refined: bool) -> None:
        self._cleanup.close()
        # Diffusion along one direction leaks across it at either degree, which hides error too.
        leaky = self.problem.near.tangent_diffusion != self.problem.near.normal_diffusion
        cautious = refined or leaky or self._study.accumulates
        self.saturation = _SATURATION[self.problem.request.degree][cautious]
        self.round = Round(self.problem, mesh, self._study, self.poles, self._comm, self._cleanup)

    def errors(self) -> np.ndarray:
        """Indexed [cause, direction, row]. The causes are the mesh, the walls and the poles."""
        problem, fields = self.problem, self.round.fields
        mesh = self.saturation * np.array([field.differences for field in fields.values()])
        walls = self._wall_effect() / self._densities() if problem.receding else 0 * mesh
        return np.array([mesh, walls, np.full_like(mesh, self.poles.error if self.poles else 0)])

    def improve(self, share: float) -> None:
        """Another round, which is to have this share of the goal."""
        mesh, walls, _ = self.errors().max(axis=1)
        sizes, degree, goal = self.sizes, self.problem.request.degree, share * self.goal
        if walls.max() > 2 * _WALL_SHARE * goal:
            self._recede(share * self._comm.bcast(self._densities().min()))
        gain = _AIM * goal / (mesh.max() * _SATURATION[degree][1] / self.saturation)
        if self._comm.bcast(gain < 1):
            ends = {row for row in (0, len(mesh) - 1) if mesh[row] > goal / 2}
            shares = self.round.shares(self._comm.bcast(sorted(ends | {int(mesh.argmax())})))
            sizes, cells = on_root(
                self._comm, partial(refine, sizes, self.round.mesh, shares, degree, gain)
            )
            self.afford(cells)
        self.solve_on(self.mesh_for(sizes), refined=True)

    def _recede(self, density: float) -> None:
        if self.problem.receding:
            self.problem = receded(
                self.problem, self._extremes(), _WALL_SHARE * self.goal * density
            )

    def _wall_effect(self) -> float:
        return wall_effect(self.problem, self._extremes(), self.problem.box)

    def _extremes(self) -> list[float]:
        return [min(self._study.shifts), max(self._study.shifts)]

    def _densities(self) -> np.ndarray:
        """Each field's, for a source of weight 1."""
        problem, fields = self.problem, self.round.fields.items()
        weights = {name: one.sources[:, 3].sum() for name, one in problem.placements.items()}
        return np.array(
            [field.densities / (weights[name] * problem.forcing.weight) for name, field in fields]
        )


def adapt(
    problems: list[Problem],
    study: Study,
    comm: Comm,
    progress: Progress,
    mesh: Tetrahedra | None = None,
) -> Adapted:
    """The first rounds that meet the tolerance; or those on a given `mesh`. Collective."""
    start, budget, tol, history = (
        time.perf_counter(),
        Budget(problems, comm),
        problems[0].request.tol,
        [],
    )
    with exclusive(), ExitStack() as cleanup:
        tracks = [
            _Track(one, study, budget, comm, cleanup.enter_context(ExitStack())) for one in problems
        ]
        announce(comm, progress, "finite elements", 0, 1)
        for track in tracks:
            if mesh is None:
                track.solve_on(track.mesh_for(track.predict()), refined=False)
            else:
                _solve_on_users(track, mesh)
        for done in range(1, MAX_ROUNDS + 1):
            each, errors = comm.bcast(_judge(tracks, study.product))
            rounds = [track.round for track in tracks]
            cells, unknowns = np.sum([(len(r.mesh.cells), r.space.size) for r in rounds], axis=0)
            history.append(
                Step(int(cells), int(unknowns), float(errors.max()), time.perf_counter() - start)
            )
            if mesh is not None or errors.max() <= max(tracks[0].goal, tol / 2):
                announce(comm, progress, "finite elements", done, done)
                return Adapted(rounds, [track.poles for track in tracks], errors, tuple(history))
            if done < MAX_ROUNDS:
                announce(comm, progress, "finite elements", done, done + 1)
                share = 0.5**0.5 if study.product else 1.0
                for track, error in zip(tracks, each, strict=True):
                    if error > share * track.goal:
                        track.improve(share)
    raise SolverError(
        f"the estimated error is still {errors.max():.2g} after {MAX_ROUNDS} meshes, above tol = "
        f"{tol:g}; raise tol, or smooth the source"
    )


def predicted_mesh(problem: Problem, study: Study, comm: Comm) -> Tetrahedra:
    """The first mesh that `adapt` would solve on. Collective."""
    track = _Track(problem, study, Budget([problem], comm), comm, ExitStack())
    return track.mesh_for(track.predict())


def _judge(tracks: list[_Track], product: bool) -> tuple[list[float], np.ndarray]:
    """Each track's largest error, and each row's over all of them."""
    fields = [field for track in tracks for field in track.round.fields.values()]
    if product:
        for field, other in zip(fields, fields[::-1], strict=True):
            field.weigh(other.table[0] @ other.basis)
    else:  # a direction that hardly reaches the grid need not be resolved for its own sake
        strongest = np.max([field.norms for field in fields], axis=0)
        for field in fields:
            field.relative_to(strongest)
    errors = [np.linalg.norm(track.errors(), axis=0) for track in tracks]
    overall = np.linalg.norm(np.vstack(errors), 2 if product else np.inf, axis=0)
    return [float(one.max()) for one in errors], overall


def _solve_on_users(track: _Track, mesh: Tetrahedra) -> None:
    track.afford(len(mesh.cells), purpose="this mesh")
    with np.errstate(divide="ignore", invalid="ignore"):
        track.solve_on(mesh, refined=True)  # nothing says that it suits the problem
    # Both degrees could miss a narrow source alike, and so agree.
    forcing, felt = track.problem.forcing, 2 * track.round.system.load.sum()
    for field in track.round.fields.values():
        missed = abs(felt / forcing.weight - 1) / track.saturation if forcing.exact else 0
        field.differences = np.maximum(field.differences, missed)
        if not track.saturation * field.differences[0] < _USELESS:
            raise InputError("the mesh is too coarse to resolve the source; refine it there")
