"""What a finite-element solve is asked for, reduced by symmetry to forward problems."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import CLOSE, Tetrahedra, fold
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.model.points import ORIGIN, oriented_points
from rototrans.runtime.errors import InputError, require_positive
from rototrans.solvers.forcing import Source

SourceLike = ArrayLike | Callable[..., ArrayLike] | None
_CLEARANCE = 3.0  # source widths, which the margin keeps away from a source


@dataclass(frozen=True, eq=False)
class Problem:
    """The equation, its walls, and the grid on which the error counts.

    Attributes:
        sources: For the centred source, just it: backward(x, y, θ) = forward(-x, -y, θ). For any
            other, also its reversal, whose forward field at (x, y, θ + π) is the backward one.
        half: Whether the mesh covers only θ ≥ 0, by the centred source's mirror symmetry.
        options: For PETSc.
        product: Whether the error counts in forward × backward, as for a completion field.
        direction: 1 or -1, to solve only the forward or the backward equation, as it stands.
    """

    model: Model
    grid: Grid
    boundary: str
    box: Box
    sources: tuple[Source, ...]
    half: bool
    options: Mapping[str, object] = field(default_factory=dict)
    product: bool = False
    direction: int | None = None

    @classmethod
    def pose(
        cls, model: Model, grid: Grid, boundary: str, source: SourceLike, margin: float | None
    ) -> Problem:
        margin = None if margin is None else require_positive("margin", margin)
        corners = np.column_stack([axis[[0, -1]] for axis in grid.axes[:2]])
        unit = min(model.source_width, 1.0)  # for lengths in other units than pixels
        if callable(source):
            box = Box.around(corners, margin, unit)
            forward = Source.of_function(source, box)
        else:
            forward = Source.of_points(model, oriented_points(ORIGIN if source is None else source))
            spots, clearance = forward.points[:, :2], _CLEARANCE * model.source_width
            inside = np.vstack([corners, spots - clearance, spots + clearance])
            box = Box.around(
                np.vstack([inside, -inside]) if source is None else inside, margin, unit
            )
        if source is None:
            return cls(model, grid, boundary, box, (forward,), half=True)
        return cls(model, grid, boundary, box, (forward, forward.reversed()), half=False)

    def within(self, mesh: Tetrahedra, name: str) -> list[Problem]:
        """The same between the walls of a user's mesh: one problem, or one for each direction."""
        low, high = mesh.nodes[:, :2].min(axis=0), mesh.nodes[:, :2].max(axis=0)
        box = replace(self.box, walls=(low, high))
        if box.margin < (1.0 if self.boundary == "neumann" else -CLOSE):
            (x0, y0), (x1, y1) = box.low, box.high
            raise InputError(
                f"{name}: it must cover x = {x0:g}..{x1:g} and y = {y0:g}..{y1:g}, and for Neumann "
                "walls reach at least 1 px further; enlarge the mesh or shrink the grid"
            )
        whole = replace(self, box=box, sources=self.sources[:1], half=False)
        if len(self.sources) == 1 and np.allclose(low, -high):
            return [whole]
        # Reflection would move the walls, and reversal would move the source to coarse cells.
        return [replace(whole, direction=direction) for direction in (1, -1)]

    def seen_from(self, points: np.ndarray, backward: bool) -> tuple[int, np.ndarray]:
        """Which source's solution gives a direction's field at `points`, and where on the mesh."""
        if not backward:
            return 0, fold(points, self.half)
        return len(self.sources) - 1, fold(self.opposite(points), self.half)

    def opposite(self, points: np.ndarray) -> np.ndarray:
        """The symmetry between the backward field and the last source's forward one."""
        return points * (-1, -1, 1) if len(self.sources) == 1 else points + np.array([0, 0, np.pi])

    @cached_property
    def views(self) -> list[tuple[int, np.ndarray]]:
        """`seen_from` the grid, forward; and backward, unless reflection gives that."""
        single = self.direction or (len(self.sources) == 1 and self.grid.symmetric)
        directions = (False,) if single else (False, True)
        return [self.seen_from(self.grid.points, backward) for backward in directions]
