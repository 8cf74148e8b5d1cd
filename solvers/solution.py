"""The result of a solve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import xarray as xr

from rototrans.files.storage import Stored, model_from
from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    from rototrans.solvers.fem_solution import FemSolution

ACCURACY = {"error_estimate": float, "method": str, "boundary": str, "tol": float}


def accuracy_from(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """How a stored result was computed, and how well."""
    return {name: kind(attributes[name]) for name, kind in ACCURACY.items()}


@dataclass(frozen=True, eq=False)
class Solution(Stored):
    """The stationary fields on a grid, in 1/(px rad).

    Attributes:
        error_estimate: The estimated relative l2 error on the grid.
        boundary: "neumann", "open", or "unbounded" for the spectral method.
        term: What the user added to the model's operator, as UFL prints it; v_1 stands for p.
    """

    kind: ClassVar[str] = "solution"

    model: Model
    forward: xr.DataArray = field(repr=False)
    backward: xr.DataArray = field(repr=False)
    error_estimate: float
    method: str
    boundary: str
    tol: float
    term: str = ""
    _fem: FemSolution | None = field(default=None, repr=False)

    @classmethod
    def on_grid(
        cls, model: Model, grid: Grid, fields: np.ndarray, floating: bool, **rest: Any
    ) -> Self:
        """From rows forward and backward; with one row, backward is its reversal.

        `floating` says that the equation left a constant open, to be fixed by a minimum of 0.
        """
        fields = fields.reshape(-1, *grid.shape)
        if floating:  # what lies below the minimum of 0 is error
            least = np.maximum(fields.min(axis=(1, 2, 3), keepdims=True), 0)
            fields = np.maximum(fields - least if least.any() else fields, 0)
        backward = fields[1] if len(fields) == 2 else grid.reversed(fields[0])
        return cls(
            model, grid.field(fields[0], "forward"), grid.field(backward, "backward"), **rest
        )

    @property
    def total(self) -> xr.DataArray:
        """forward + backward."""
        return self.forward.copy(data=self.forward.values + self.backward.values).rename("total")

    @property
    def grid(self) -> Grid:
        return Grid.of(self.forward)

    @property
    def fem(self) -> FemSolution:
        """The finite-element solution itself: its mesh, its function and its value at any point."""
        if self._fem is None:
            raise InputError(
                "this solution holds grid values only; rt.solve(method='fem') returns one with "
                "its finite elements"
            )
        return self._fem

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {"forward": self.forward, "backward": self.backward, "total": self.total},
            attrs=asdict(self.model) | {name: getattr(self, name) for name in (*ACCURACY, "term")},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        model, accuracy = model_from(dataset.attrs), accuracy_from(dataset.attrs)
        return cls(
            model,
            dataset["forward"],
            dataset["backward"],
            **accuracy,
            term=dataset.attrs.get("term", ""),
        )
