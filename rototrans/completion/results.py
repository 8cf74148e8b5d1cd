"""The result of `completion_field`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import xarray as xr

from rototrans.completion.plane import marginal
from rototrans.files.storage import Stored, model_from
from rototrans.model.parameters import Model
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
