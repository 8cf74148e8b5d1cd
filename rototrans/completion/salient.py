"""The result of `saliency`, and what traced contours share with it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from rototrans.completion.plane import marginal
from rototrans.files.storage import Stored, model_from
from rototrans.model.parameters import Model


@dataclass(frozen=True, eq=False, repr=False)
class SalientSpots(Stored):
    """Spots, and the density of contours among them.

    Attributes:
        spots: Rows of (x, y): the input's, or those found in an image.
        saliency: For each spot, the share of the contours' visits that go to it.
        orientation: For each spot, their direction there, in (-π/2, π/2]; NaN if none passes.
        model, cutoff: The random walk, and the shortest path that counts.
        reading: How the input was read: "points", "spots", "marks", "lines" or "edges".
        draw: Computes `field`, when it is first asked for.
    """

    spots: np.ndarray
    saliency: np.ndarray
    orientation: np.ndarray
    model: Model
    cutoff: float
    reading: str
    draw: Callable[[], xr.DataArray]

    @cached_property
    def field(self) -> xr.DataArray:
        """c(x, y, theta): the density of contours that pass there."""
        return self.draw()

    @property
    def marginal(self) -> xr.DataArray:
        """∫ field dθ."""
        return marginal(self.field)

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {
                "field": self.field,
                "marginal": self.marginal,
                "spot_x": ("spot", self.spots[:, 0]),
                "spot_y": ("spot", self.spots[:, 1]),
                "saliency": ("spot", self.saliency),
                "orientation": ("spot", self.orientation, {"units": "rad"}),
            },
            attrs=asdict(self.model) | {"cutoff": self.cutoff, "reading": self.reading},
        )

    @staticmethod
    def shared(dataset: xr.Dataset) -> dict[str, Any]:
        """This class's attributes, from a dataset."""
        return {
            "spots": np.column_stack([dataset["spot_x"], dataset["spot_y"]]),
            "saliency": dataset["saliency"].values,
            "orientation": dataset["orientation"].values,
            "model": model_from(dataset.attrs),
            "cutoff": float(dataset.attrs["cutoff"]),
            "reading": dataset.attrs.get("reading", "points"),
            "draw": dataset["field"].copy,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Saliency(SalientSpots):
    """The leading mode of Q = b^½ P b^½: its `eigenvalue` and its `eigensource[spot, theta]`."""

    kind: ClassVar[str] = "saliency"

    eigenvalue: float
    eigensource: xr.DataArray

    def __repr__(self) -> str:
        return (
            f"<Saliency of {len(self.spots)} spots, eigenvalue {self.eigenvalue:.4g}, {self.model}>"
        )

    @property
    def eigensink(self) -> xr.DataArray:
        """The eigensource reversed: s̄(θ) = s(θ + π)."""
        return self.eigensource.roll(theta=self.eigensource.sizes["theta"] // 2).rename("eigensink")

    def to_dataset(self) -> xr.Dataset:
        dataset = super().to_dataset().assign_attrs(eigenvalue=self.eigenvalue)
        return dataset.assign(eigensource=self.eigensource, eigensink=self.eigensink)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        return cls(
            **cls.shared(dataset),
            eigenvalue=float(dataset.attrs["eigenvalue"]),
            eigensource=dataset["eigensource"],
        )
