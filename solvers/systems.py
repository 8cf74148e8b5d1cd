"""A problem's linear system A p = b, on one mesh at one degree. Every method is collective."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from rototrans.fem.assembly import Assembler
from rototrans.fem.forms import MASS, TURNING, Part
from rototrans.fem.spaces import PeriodicSpace
from rototrans.runtime.parallel import Comm
from rototrans.solvers.direct import Factorisation, Pin
from rototrans.solvers.krylov import arnoldi, resolvents
from rototrans.solvers.poles import Poles
from rototrans.solvers.problem import Problem

_MOST_ITERATIONS = 150
_ROUGH = 1e-3  # a tol, or a least rate over D, below which single precision will not do
_SECOND_FACTORISATION = 2.5  # what it costs, as a factor on the condition number


class System:
    """The system for Brownian turns, solved directly. `cleanup` frees PETSc's memory.

    Its matrix has `tail` times the operator's D.

    Attributes:
        load: b.
        floating: Whether A takes constants to 0. Then a uniform sink balances the source.
    """

    def __init__(
        self,
        problem: Problem,
        space: PeriodicSpace,
        comm: Comm,
        cleanup: ExitStack,
        tail: float = 1.0,
    ) -> None:
        self.problem, self.space, self.comm, self._cleanup = problem, space, comm, cleanup
        self._operator, self._assembler = (
            problem.equation.operator,
            Assembler(space, problem.equation, comm),
        )
        self.load = self._assembler.load(problem.forcing.density)
        self._matrix = self._brownian(0.0, tail)
        self.floating, ones = (
            self._operator.decay == 0 and problem.equation.boundary == "neumann",
            np.ones(space.size),
        )
        if self.floating and problem.equation.term is not None:  # the term may hold a decay
            share = np.abs(self._times(self._matrix, ones)) / self._times(abs(self._matrix), ones)
            self.floating = comm.bcast(bool(share.max() < 1e-11))

    def times(self, vector: np.ndarray) -> np.ndarray:
        """A vector."""
        return self._times(self._matrix, vector)

    def turning(self, vector: np.ndarray) -> np.ndarray:
        """∂A/∂D vector. A is affine in D."""
        return self._times(self._turning, vector)

    def mass(self, vector: np.ndarray) -> np.ndarray:
        """∂A/∂decay vector."""
        return self._times(self._mass, vector)

    def solve(self, right: np.ndarray, tol: float, guess: np.ndarray | None = None) -> np.ndarray:
        """A⁻¹ right, to a relative error of `tol` or better."""
        return self._factors.solve(right)[0]

    def dual(self, right: np.ndarray) -> np.ndarray:
        """A⁻ᵀ right, well enough to weigh residuals."""
        return self._factors.solve_transposed(right)

    @cached_property
    def _factors(self) -> Factorisation:
        return self._factorised(self._matrix, pinned=self.floating)

    @cached_property
    def _mass(self) -> csr_array:
        return self._assembler.matrix(MASS)

    @cached_property
    def _turning(self) -> csr_array:
        return self._assembler.matrix(TURNING)

    @cached_property
    def _pin(self) -> Pin:
        """An unknown in a corner where contours enter, which all of the solution depends on."""
        x, y, theta = self.space.corners.reshape(-1, 3).T
        upstream = np.copysign(1, self._operator.speed) * (x * np.cos(theta) + y * np.sin(theta))
        row = self.comm.bcast(int(self.space.dofs[:, :4].ravel()[upstream.argmin()]))
        return Pin(row, self._assembler.load(lambda at: np.ones(len(at))))

    def _brownian(self, loss: float, tail: float) -> csr_array:
        """The matrix with the rate D (loss + tail m²) in place of the turning."""
        decay, diffusion = self._operator.decay, self._operator.diffusion
        operator = replace(
            self._operator, decay=decay + diffusion * loss, diffusion=diffusion * tail
        )
        return self._assembler.matrix(Part(operator, rest=True))

    def _factorised(
        self, matrix: csr_array, pinned: bool = False, symmetric: bool = False, rough: bool = False
    ) -> Factorisation:
        options, pin = self.problem.request.petsc_options, self._pin if pinned else None
        return Factorisation(matrix, self.comm, self._cleanup, options, pin, symmetric, rough)

    def _times(self, matrix: csr_array, vector: np.ndarray) -> np.ndarray:
        return self.comm.allreduce(matrix @ vector)


class CornerSystem(System):
    """The system for alpha below 2, where each of the `poles` needs a direct solve of its own.

    It is solved by Arnoldi's method, preconditioned by the sum of two Brownian problems. One has
    the same rate at m = 1, and so the same far field. The other is right for the beam's high
    harmonics, to which a corner is an end.
    """

    def __init__(
        self, problem: Problem, space: PeriodicSpace, comm: Comm, cleanup: ExitStack, poles: Poles
    ) -> None:
        super().__init__(problem, space, comm, cleanup, poles.tail)
        diffusion = self._operator.diffusion
        self._poles = poles
        columns, self._origins = space.in_columns()
        assembler = Assembler(columns, problem.equation, comm)
        self._column_mass, stiffness = (
            assembler.matrix(replace(p, upwinded=False)) for p in (MASS, TURNING)
        )
        self._column_test = assembler.matrix(MASS)
        self._smoothers = [
            self._factorised(self._column_mass + stiffness / width**2, symmetric=True)
            for width in poles.widths
        ]
        self._guides = [
            self._factorised(
                self._brownian(loss, tail),
                pinned=self.floating and not loss,
                rough=problem.request.tol >= _ROUGH
                and loss + problem.far.decay / diffusion > _ROUGH,
            )
            for loss, tail in _guides(problem, poles)
        ]

    def times(self, vector: np.ndarray) -> np.ndarray:
        return super().times(vector) + self._operator.diffusion * self._cornering(vector)

    def turning(self, vector: np.ndarray) -> np.ndarray:
        return self._poles.tail * super().turning(vector) + self._cornering(vector)

    def _cornering(self, vector: np.ndarray) -> np.ndarray:
        spread = vector[self._origins]
        weighed, lost = self._times(self._column_mass, spread), np.zeros_like(spread)
        for rate, smoother in zip(self._poles.rates, self._smoothers, strict=True):
            lost += rate * (spread - smoother.solve(weighed)[0])
        return np.bincount(self._origins, self._times(self._column_test, lost))

    def solve(self, right: np.ndarray, tol: float, guess: np.ndarray | None = None) -> np.ndarray:
        if guess is None:
            guess, first = np.zeros_like(right), self._guided(right)
        else:
            first = self._guided(right - self.times(guess))
            tol *= max(np.linalg.norm(guess) / np.linalg.norm(first), 1)
        excess = lambda vector: self._guided(self.times(vector)) - vector  # noqa: E731
        table, basis = arnoldi(
            excess, first, resolvents(np.ones(1)), tol, _MOST_ITERATIONS, self.comm
        )
        return guess + table[0] @ basis

    def dual(self, right: np.ndarray) -> np.ndarray:
        return np.sum([guide.solve_transposed(right) for guide in self._guides], axis=0)

    def _guided(self, right: np.ndarray) -> np.ndarray:
        """The preconditioner. If the system floats, the first guide sets the sink for both."""
        total = np.zeros_like(right)
        for guide in self._guides:
            solution, right = guide.solve(right)
            total += solution
        return total - total[self._pin.row] if self.floating else total


def _guides(problem: Problem, poles: Poles) -> list[tuple[float, float]]:
    """(loss, tail) of one or two rates D (loss + tail m²), whose inverses sum to about A's."""
    operator, m = problem.far, np.append(0, np.geomspace(1, 200, 16))
    # Travel adds to every rate: not at all in the far field, and most in the finest detail.
    travel = (
        1 / operator.crossing_time(problem.box.radius),
        abs(operator.speed) / problem.forcing.width,
    )
    own = problem.equation.operator  # in time, its decay is the shift
    decay = max(operator.decay, own.decay)
    floors = (decay + np.array([0, *travel]))[:, None] / own.diffusion + 1e-12
    diffusive = 0.0, float(poles(np.ones(1))[0])
    losses, tails = np.geomspace(0.3, 100, 16), np.geomspace(max(poles.tail, 1e-6), 1, 12)
    beams = list(product(losses, tails))
    choices = [[diffusive, beam] for beam in beams] + [[(0.0, tail)] for tail in tails]
    choices += [[beam] for beam in beams if decay]

    def cost(guides: list[tuple[float, float]]) -> float:
        ratios = (floors + poles(m)) * sum(
            1 / (floors + loss + tail * m**2) for loss, tail in guides
        )
        return ratios.max() / ratios.min() * _SECOND_FACTORISATION ** len(guides)

    return min(choices, key=cost)
