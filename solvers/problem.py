"""Turning a request into linear problems, and placing their solutions on the grid.

The model's operator commutes with rigid motions, and backward(x, y, θ) = forward(-x, y, -θ). So
where the walls do not show, one solution for a source at the origin serves every point source in
both directions. Otherwise each direction is solved as it stands.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rototrans.fem.forms import Equation
from rototrans.fem.probe import equivalent_operators
from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import CLOSE, Tetrahedra, fold
from rototrans.model.group import REVERSAL, relative
from rototrans.model.operator import Operator
from rototrans.runtime.errors import InputError, LimitError, SolverError
from rototrans.solvers.forcing import Forcing, Sources
from rototrans.solvers.request import Request

DIRECTIONS = ("forward", "backward")
MAX_SPAN = 1e7  # the box's side, in source widths
_CLEARANCE = 3.0  # source widths, which the margin keeps away from a source
_FAINTEST = 15.0  # a field that has fallen by exp(-this) is lost in the mesh's ripples
_ORIGIN = np.array([[0.0, 0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Placement:
    """A field as a sum of copies of one solution, moved to rows (x, y, theta, weight).

    With `backward`, the solution is first reversed by (x, y, theta) -> (-x, y, -theta).
    """

    sources: np.ndarray
    backward: bool = False

    @property
    def unmoved(self) -> bool:
        return np.array_equal(self.sources, _ORIGIN)

    def copies(self, points: np.ndarray, half: bool) -> Iterator[tuple[float, np.ndarray]]:
        """Each copy's weight, and where on the mesh it has its values for rows (x, y, theta)."""
        for *motion, weight in self.sources:
            there = relative(motion, points) if any(motion) else points
            yield weight, fold(there * REVERSAL if self.backward else there, half)


@dataclass(frozen=True, eq=False)
class Problem:
    """One equation with one source, to be solved on one mesh.

    Attributes:
        placements: The directions that its solution gives, and how.
        half: Whether the mesh covers only θ ≥ 0, by mirror symmetry.
        near, far: Operators like the equation's, term included, at the source and in the margin.
        receding: Whether the walls are to be moved out until they do not show.
    """

    request: Request
    equation: Equation
    forcing: Forcing
    placements: dict[str, Placement]
    half: bool
    near: Operator
    far: Operator
    receding: bool

    @property
    def box(self) -> Box:
        return self.equation.box

    def within(self, box: Box) -> Problem:
        if (side := float((box.walls[1] - box.walls[0]).max())) > MAX_SPAN * self.forcing.width:
            raise LimitError(
                f"the box would be {side:.3g} px wide, over the limit of {MAX_SPAN:g} source "
                "widths; bring the sources, the grid and the margin closer together, and give a "
                "tiny decay as 0"
            )
        return replace(self, equation=replace(self.equation, box=box))


def pose(
    request: Request, sources: dict[str, Sources], mesh: Tetrahedra | None = None
) -> list[Problem]:
    """The problems that give each direction's field for its sources; None is the centred one."""
    model, box = request.model, enclosure(request, sources)
    centred = all(source is None for source in sources.values())
    if mesh is not None:
        box = _walled_by(mesh, box, request.boundary)
    open_ended = request.boundary == "open" and model.decay == 0  # then the box is the problem
    receding = request.margin is None and mesh is None and not open_ended
    shared = request.term is None and not any(map(callable, sources.values()))
    if shared and (receding or (centred and np.isclose(box.walls[0][0], -box.walls[1][0]))):
        return [_from_origin(request, sources, box, receding, whole=mesh is not None)]
    return [as_it_stands(request, name, source, box, receding) for name, source in sources.items()]


def enclosure(request: Request, sources: dict[str, Sources]) -> Box:
    """The box round the grid and the point sources."""
    width = request.model.source_width
    rows = [np.column_stack([axis[[0, -1]] for axis in request.grid.axes[:2]])]
    for source in sources.values():
        if not callable(source):
            spots = (_ORIGIN if source is None else source)[:, :2]
            rows += [spots - _CLEARANCE * width, spots + _CLEARANCE * width]
    inside = np.vstack(rows)
    if all(source is None for source in sources.values()):
        inside = np.vstack([inside, -inside])
    return Box.around(inside, request.margin, min(width, 1.0))


def as_it_stands(request: Request, name: str, source: Sources, box: Box, receding: bool) -> Problem:
    """One direction's equation with its own source, on a whole mesh."""
    model, backward = request.model, name == "backward"
    operator = model.operator.adjoint if backward else model.operator
    equation = Equation(operator, box, request.boundary, request.term, backward)
    if callable(source):
        forcing = Forcing.of_function(source, box)
    else:
        forcing = Forcing.of_points(model, _ORIGIN if source is None else source)
    like = equivalent_operators(equation)
    return Problem(
        request, equation, forcing, {name: Placement(_ORIGIN)}, False, *like, receding
    ).within(box)


def _from_origin(
    request: Request, sources: dict[str, Sources], box: Box, receding: bool, whole: bool
) -> Problem:
    model, operator = request.model, request.model.operator
    placements = {}
    for name, source in sources.items():
        rows = _ORIGIN if source is None else np.asarray(source)
        placements[name] = Placement(rows[rows[:, 3] > 0], name == "backward")
    _require_reach(request, np.vstack([one.sources for one in placements.values()]))
    half = operator.mirror_symmetric and not whole
    if not all(one.unmoved for one in placements.values()) or not np.array_equal(
        box.low, -box.high
    ):
        x, y = np.array([box.low, box.high]).T
        corners = np.stack(np.meshgrid(x, y, 0.0), axis=-1).reshape(-1, 3)
        seen = [at for one in placements.values() for _, at in one.copies(corners, False)]
        plane = np.vstack(seen)[:, :2]
        plane = np.vstack([plane, plane * (1, -1)]) if half else plane
        box = Box.around(plane, 1.5 * box.margin, box.unit)  # enough for the turned corners
    equation, forcing = Equation(operator, box, request.boundary), Forcing.of_points(model, _ORIGIN)
    like = equivalent_operators(equation)
    return Problem(request, equation, forcing, placements, half, *like, receding).within(box)


def _require_reach(request: Request, sources: np.ndarray) -> None:
    corners = np.array([request.grid.x, request.grid.y]).T
    gap = np.hypot(*(sources[:, :2] - np.clip(sources[:, :2], *corners)).T).min()
    model = request.model
    if gap > model.operator.reach(_FAINTEST) + _CLEARANCE * model.source_width:
        raise SolverError(
            f"the field is too faint to compute: the grid is {gap:.3g} px from the nearest source, "
            "and almost no contour gets so far; move the grid to the sources, or lower decay"
        )


def _walled_by(mesh: Tetrahedra, box: Box, boundary: str) -> Box:
    box = replace(box, walls=(mesh.nodes[:, :2].min(axis=0), mesh.nodes[:, :2].max(axis=0)))
    if box.margin < (1.0 if boundary == "neumann" else -CLOSE):
        (x0, y0), (x1, y1) = box.low, box.high
        raise InputError(
            f"the mesh must cover x = {x0:g}..{x1:g} and y = {y0:g}..{y1:g}, and for Neumann walls "
            "reach at least 1 px further; enlarge the mesh or shrink the grid"
        )
    return box
