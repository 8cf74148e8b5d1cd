"""The results of `completion_field` and `closed_contours`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from rototrans.completion.plane import marginal
from rototrans.files.storage import Stored, model_from
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class CompletionField(Stored):
    """The density of contours that leave a source, pass (x, y, theta) and reach a sink.

    Attributes:
        sources, sinks: Rows of (x, y, theta, weight). theta is the direction of travel at both.
        source_field, sink_field: The forward field of the sources, the backward one of the sinks.
        error_estimate: The estimated relative l2 error of `field`.
        time, density: If a time was given, the density that the sources leave after it.
    """

    kind: ClassVar[str] = "completion field"

    model: Model
    sources: np.ndarray
    sinks: np.ndarray
    source_field: xr.DataArray
    sink_field: xr.DataArray
    error_estimate: float
    method: str
    tol: float
    time: float | None = None
    density: xr.DataArray | None = None

    def __repr__(self) -> str:
        return (
            f"<CompletionField of {len(self.sources)} sources and {len(self.sinks)} sinks on "
            f"{self.source_field.shape} nodes, error {self.error_estimate:.1e}, {self.model}>"
        )

    @cached_property
    def field(self) -> xr.DataArray:
        """source_field × sink_field."""
        return (self.source_field * self.sink_field.values).rename("field")

    @property
    def marginal(self) -> xr.DataArray:
        """∫ field dθ."""
        return marginal(self.field)

    def curve(self, source: int = 0, sink: int = 0) -> np.ndarray:
        """The most likely curve between these two, as rows of (x, y, theta)."""
        from rototrans.completion.elastica import likeliest_curve

        for name, index, rows in (("source", source, self.sources), ("sink", sink, self.sinks)):
            if not -len(rows) <= index < len(rows):
                raise InputError(f"there is no {name} {index}; they are 0 to {len(rows) - 1}")
        return likeliest_curve(self.sources[source, :3], self.sinks[sink, :3], self.model)

    def to_dataset(self) -> xr.Dataset:
        dataset = xr.Dataset(
            {
                name: getattr(self, name)
                for name in ("source_field", "sink_field", "field", "marginal")
            }
            | {"sources": (("source", "column"), self.sources)}
            | {"sinks": (("sink", "column"), self.sinks)},
            coords={"column": ["x", "y", "theta", "weight"]},
            attrs=asdict(self.model)
            | {name: getattr(self, name) for name in ("error_estimate", "method", "tol")},
        )
        if self.density is None:
            return dataset
        return dataset.assign(density=self.density).assign_attrs(time=self.time)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        attrs = dataset.attrs
        return cls(
            model_from(attrs),
            dataset["sources"].values,
            dataset["sinks"].values,
            dataset["source_field"],
            dataset["sink_field"],
            float(attrs["error_estimate"]),
            attrs["method"],
            float(attrs["tol"]),
            float(attrs["time"]) if "time" in attrs else None,
            dataset.get("density"),
        )


@dataclass(frozen=True, eq=False, repr=False)
class ClosedContours(Stored):
    """Closed contours among spots, most salient first.

    Attributes:
        spots: Rows of (x, y): the input's, or those found in an image.
        saliency: For each spot, the share of closed contours' visits that go to it.
        orientation: For each spot, their direction there, in (-π/2, π/2]; NaN if none passes.
        contours: For each contour, the indices of its spots, anticlockwise.
        evidence: For each contour, the log of its odds against chance.
        significant: Whether that is more than random spots give. Only the first can fall short.
        model, cutoff, eigenvalue, eigensource: Those of the first contour's eigenproblem.
        draw: Computes `field`, when it is first asked for.
    """

    kind: ClassVar[str] = "set of closed contours"

    spots: np.ndarray
    saliency: np.ndarray
    orientation: np.ndarray
    contours: list[list[int]]
    evidence: np.ndarray
    significant: np.ndarray
    model: Model
    cutoff: float
    eigenvalue: float
    eigensource: xr.DataArray
    draw: Callable[[], xr.DataArray]

    def __repr__(self) -> str:
        sizes = [len(contour) for contour in self.contours]
        return f"<ClosedContours through {sizes} of {len(self.spots)} spots, {self.model}>"

    @cached_property
    def field(self) -> xr.DataArray:
        """c(x, y, theta): the density of closed contours that pass there."""
        return self.draw()

    @property
    def marginal(self) -> xr.DataArray:
        """∫ field dθ."""
        return marginal(self.field)

    @property
    def eigensink(self) -> xr.DataArray:
        """The eigensource reversed: s̄(θ) = s(θ + π)."""
        return self.eigensource.roll(theta=self.eigensource.sizes["theta"] // 2).rename("eigensink")

    @property
    def curves(self) -> list[np.ndarray]:
        """A periodic cubic spline through each contour: rows of (x, y), the last as the first."""
        from rototrans.completion.tracing import smooth_curve

        return [smooth_curve(self.spots[contour]) for contour in self.contours]

    def to_csv(self, path: PathLike) -> None:
        """Write the contours' spots in order, one a line."""
        with atomic(path) as draft, draft.open("w") as file:
            print("contour,spot,x,y,theta_rad,saliency", file=file)
            for number, contour in enumerate(self.contours):
                for i in contour:
                    row = number, i, *self.spots[i], self.orientation[i], self.saliency[i]
                    print(*row, sep=",", file=file)

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {
                name: getattr(self, name)
                for name in ("field", "marginal", "eigensource", "eigensink")
            }
            | {
                "spot_x": ("spot", self.spots[:, 0]),
                "spot_y": ("spot", self.spots[:, 1]),
                "saliency": ("spot", self.saliency),
                "orientation": ("spot", self.orientation, {"units": "rad"}),
                "evidence": ("contour", self.evidence),
                "significant": ("contour", self.significant),
                "contour_size": ("contour", [len(contour) for contour in self.contours]),
                "contour_spots": ("member", np.concatenate(self.contours)),
            },
            attrs=asdict(self.model) | {"cutoff": self.cutoff, "eigenvalue": self.eigenvalue},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        members = np.split(dataset["contour_spots"].values, dataset["contour_size"].values.cumsum())
        return cls(
            np.column_stack([dataset["spot_x"], dataset["spot_y"]]),
            dataset["saliency"].values,
            dataset["orientation"].values,
            [contour.tolist() for contour in members[:-1]],
            dataset["evidence"].values,
            dataset["significant"].values,
            model_from(dataset.attrs),
            float(dataset.attrs["cutoff"]),
            float(dataset.attrs["eigenvalue"]),
            dataset["eigensource"],
            dataset["field"].copy,
        )
