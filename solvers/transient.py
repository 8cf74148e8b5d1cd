"""`evolve`: the time-dependent equation ∂p/∂t = -A p, and its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from rototrans.files.storage import Stored, model_from
from rototrans.model.grid import Grid
from rototrans.model.parameters import (
    DEFAULT_BOUNDARY,
    DEFAULT_DEGREE,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    Model,
)
from rototrans.model.points import ORIGIN, oriented_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError, require_choice, require_positive
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.request import (
    Request,
    SourceLike,
    check_request,
    checked_sources,
    start_finite_elements,
)
from rototrans.spectral.evolution import transient_field

if TYPE_CHECKING:
    from rototrans.solvers.snapshots import Series

MAX_VALUES = 200_000_000  # times × nodes of the grid


@dataclass(frozen=True, eq=False)
class Transient(Stored):
    """The density of contours after some travel times, in 1/(px² rad).

    Attributes:
        density: Indexed [time, x, y, theta].
        error_estimate: The largest estimated relative l2 error on the grid, over the times.
        term: What the user added to the model's operator, as UFL prints it.
    """

    kind: ClassVar[str] = "transient"

    model: Model
    density: xr.DataArray = field(repr=False)
    error_estimate: float
    method: str
    tol: float
    term: str = ""
    _series: Series | None = field(default=None, repr=False)

    def export(self, path: PathLike) -> None:
        """Write a .pvd file for ParaView, and beside it a .vtu file for each time. Collective."""
        if self._series is None:
            raise InputError(
                "this result holds grid values only; rt.evolve(method='fem') returns one that can "
                "be exported"
            )
        self._series.export(path, series_names(path, self.density.sizes["time"]))

    def to_dataset(self) -> xr.Dataset:
        numbers = {
            name: getattr(self, name) for name in ("error_estimate", "method", "tol", "term")
        }
        return xr.Dataset({"density": self.density}, attrs=asdict(self.model) | numbers)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        attrs = dataset.attrs
        accuracy = float(attrs["error_estimate"]), attrs["method"], float(attrs["tol"])
        return cls(model_from(attrs), dataset["density"], *accuracy, attrs["term"])


def series_names(path: PathLike, count: int) -> list[str]:
    """The names of the .vtu files that go with a .pvd file."""
    require_choice(
        f"{path}: the suffix of a series for ParaView", Path(path).suffix.lower(), (".pvd",)
    )
    return [f"{Path(path).stem}-{number:04}.vtu" for number in range(count)]


def evolve(
    model: Model,
    times: ArrayLike,
    *,
    method: str = DEFAULT_METHOD,
    tol: float = DEFAULT_TOL,
    grid: Grid | None = None,
    source: SourceLike = None,
    term: Callable[[Any, Any], Any] | None = None,
    degree: int = DEFAULT_DEGREE,
    max_memory: float | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> Transient:
    """Solve ∂p/∂t = -A p at each of `times`, in px of travel. Collective.

    At time 0, p is the model's delta at each source, times its weight. The decay may be 0, and no
    walls show. The other arguments are those of `solve`.
    """
    grid, comm = grid or Grid(), communicator(comm)
    check_request(model, grid, method, DEFAULT_BOUNDARY, tol)
    request = Request(model, grid, DEFAULT_BOUNDARY, tol, degree, term, None, max_memory)
    moments = np.array(
        [require_positive("each time", t, or_zero=True) for t in np.ravel(times).tolist()]
    )
    if not len(moments) or (np.diff(moments) <= 0).any():
        raise InputError("times must be one or more numbers, each greater than the one before")
    if (size := len(moments) * np.prod(grid.shape)) > MAX_VALUES:
        raise LimitError(
            f"{size:,} values are over the limit of {MAX_VALUES:,}; ask for fewer times"
        )
    sources, series, text = checked_sources(source), None, ""
    if method == "fem":
        comm = start_finite_elements(comm)
        from rototrans.solvers.snapshots import evolve_by_elements

        values, error, text, series = evolve_by_elements(request, sources, moments, comm, progress)
    else:
        request.refuse_for_spectral(source_function=callable(sources))
        points = oriented_points(ORIGIN) if sources is None else sources
        solved = on_root(
            comm, lambda: [transient_field(model, grid, points, t, tol) for t in moments]
        )
        values, error = np.array([one[0] for one in solved]), max(one[1] for one in solved)
    coords = {"time": ("time", moments, {"units": "px"}), **grid.field(values[0], "").coords}
    density = xr.DataArray(values, coords, list(coords), "density")
    return Transient(model, density, float(error), method, tol, text, series)
