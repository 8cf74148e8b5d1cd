"""What is wanted of one system: a set of rows, such as its solutions for some sigmas.

They are `table @ basis`, which one factorisation and one Krylov space give together.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from rototrans.fem.indicators import indicators
from rototrans.meshes.beams import Beam
from rototrans.solvers.krylov import arnoldi, resolvents
from rototrans.solvers.problem import Problem
from rototrans.solvers.systems import System

_MOST_VECTORS = 80  # vectors in a basis
_FOLLOWED = 1.5  # how far a beam is followed, over the region's radius


class Rows(NamedTuple):
    """Row i's unknowns are table[i] @ basis. `trail` has those of other states that matter."""

    table: np.ndarray
    basis: np.ndarray
    trail: np.ndarray = np.zeros((0, 0))

    def unknowns(self, row: int) -> np.ndarray:
        return self.table[row] @ self.basis


@dataclass(frozen=True, eq=False)
class Study(ABC):
    """The rows to solve for.

    Attributes:
        shifts: What the rows add to the model's D.
        product: Whether the error counts in forward × backward, as for a completion field.
    """

    shifts: tuple[float, ...] = (0.0,)
    product: bool = False
    accumulates: ClassVar[bool] = False  # whether errors pile up, so that the estimate is cautious

    @abstractmethod
    def beams(self, problem: Problem) -> list[Beam]:
        """Those that the mesh must serve."""

    @abstractmethod
    def rows(self, system: System, tol: float, guess: np.ndarray | None) -> Rows:
        """To a relative error of `tol`. `guess` is near the first row. Collective."""

    @abstractmethod
    def blame(
        self, system: System, rows: Rows, row: int, rough: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Each cell's share in weights·(p - rough), for a row p and the lower degree's `rough`."""


class Stationary(Study):
    """The stationary fields, one for each of the shifts."""

    def beams(self, problem: Problem) -> list[Beam]:
        near, forcing, box = problem.near, problem.forcing, problem.box
        operators = [
            replace(near, diffusion=near.diffusion + s)
            for s in {min(self.shifts), max(self.shifts)}
        ]
        reach = _FOLLOWED * np.abs(forcing.points[:, None, :2] - [box.low, box.high]).max()
        return [
            Beam(one, forcing.width, forcing.angle, one.crossing_time(reach)) for one in operators
        ]

    def rows(self, system: System, tol: float, guess: np.ndarray | None) -> Rows:
        """(A + shift A') p = b is (1 + shift A⁻¹A') p = A⁻¹b, for A' = ∂A/∂D."""
        if self.shifts == (0.0,):
            return Rows(np.ones((1, 1)), system.solve(system.load, tol, guess)[None])
        tol *= 1 + min(self.shifts) / system.problem.equation.operator.diffusion  # 1 / the gain
        first, functions = system.solve(system.load, tol), resolvents(np.array(self.shifts))
        apply = lambda vector: system.solve(system.turning(vector), tol)  # noqa: E731
        return Rows(*arnoldi(apply, first, functions, tol, _MOST_VECTORS, system.comm))

    def blame(
        self, system: System, rows: Rows, row: int, rough: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        residual = system.load - system.times(rough)
        if self.shifts[row]:
            residual -= self.shifts[row] * system.turning(rough)
        return indicators(system.space, residual, system.dual(weights))
