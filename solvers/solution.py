"""The result of a solve."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import xarray as xr

from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.model.storage import Stored, model_from


@dataclass(frozen=True, eq=False)
class Solution(Stored):
    """The stationary fields on a grid, in 1/(px rad).

    Attributes:
        error_estimate: The estimated relative l2 error on the grid.
        boundary: "neumann", "open", or "unbounded" for the spectral method.
    """

    kind: ClassVar[str] = "solution"

    model: Model
    forward: xr.DataArray
    backward: xr.DataArray
    error_estimate: float
    method: str
    boundary: str
    tol: float

    @property
    def total(self) -> xr.DataArray:
        """forward + backward."""
        return self.forward.copy(data=self.forward.values + self.backward.values).rename("total")

    @property
    def grid(self) -> Grid:
        return Grid.of(self.forward)

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {"forward": self.forward, "backward": self.backward, "total": self.total},
            attrs=asdict(self.model)
            | {
                name: getattr(self, name)
                for name in ("error_estimate", "method", "boundary", "tol")
            },
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        attrs = dataset.attrs
        return cls(
            model_from(attrs),
            dataset["forward"],
            dataset["backward"],
            float(attrs["error_estimate"]),
            attrs["method"],
            attrs["boundary"],
            float(attrs["tol"]),
        )
