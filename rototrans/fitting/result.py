"""The result of a fit, as text and in files."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from rototrans.files.storage import Stored
from rototrans.files.units import stored_pixel_size
from rototrans.fitting import summary
from rototrans.fitting.comparison import Comparison, Mixture
from rototrans.fitting.findings import Findings, Variation
from rototrans.fitting.measurement import Measured
from rototrans.fitting.options import HEADLINE
from rototrans.runtime.atomic import PathLike, atomic

_SETTINGS = {
    "protocol": str,
    "background": str,
    "inner_radius": float,
    "method": str,
    "boundary": str,
    "polarity": int,
    "n_images": int,
    "n_groups": int,
    "detected": int,
    "counting": str,
}
_SINCE_FORMAT_2: dict[Any, Any] = {
    "detected": 0,
    "counting": "",
    "reason": "",
    "caveats": "",
    "rivals": "",
}
_COLUMNS = dict(zip(Variation._fields, (str, str, float, float, str, float, float), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Findings, Stored):
    """What `fit` found; `Findings` describes its attributes. Print it for a summary."""

    kind: ClassVar[str] = "fit"

    def summary(self) -> str:
        """The result as text."""
        return summary.as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The result but for its fields on the grid, in plain types, with None for NaN."""
        return summary.as_dict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def save_json(self, path: PathLike) -> None:
        """Write `to_json`, atomically."""
        text = self.to_json() + "\n"
        with atomic(path) as draft:
            draft.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def to_dataset(self) -> xr.Dataset:
        """The attributes hold the estimates. Each contour holds the model, in px, that it is of."""
        names = list(self.bounds)
        arrays: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("density", "weights", "error_curve", "samples", "residual")
        }
        arrays["bounds"] = ("parameter", "end"), np.reshape(list(self.bounds.values()), (-1, 2))
        arrays["at_bound"] = "parameter", np.isin(names, self.at_bounds)
        for index, (name, kind) in enumerate(_COLUMNS.items()):
            column: np.ndarray = np.array([row[index] for row in self.sensitivity], dtype=kind)
            arrays[f"variation_{name}"] = "variation", column
        parts = {"": self} | {f"{name}_": rival for name, rival in self.rivals.items()}
        if self.mixture is not None:
            parts["mixture_"] = self.mixture
            arrays["mixture_scales"] = self.mixture.scales.rename(sigma="mixture_sigma")
        for prefix, part in parts.items():
            arrays[f"{prefix}contour"] = part.contour.assign_attrs(asdict(part.measured))
            arrays[f"{prefix}background"] = part.background
        numbers = ("status", "reason", "background_error", "relative_error", "unit")
        attrs = self.parameters | self.settings
        attrs |= {name: getattr(self, name) for name in (*numbers, *HEADLINE, "persistence_length")}
        attrs |= {f"{name}_interval": np.array(ends) for name, ends in self.intervals.items()}
        attrs |= {"caveats": "\n".join(self.caveats), "rivals": " ".join(self.rivals)}
        attrs |= self.pixel_size.attrs() if self.pixel_size else {}
        return xr.Dataset(arrays, {"parameter": np.array(names, dtype=str)}, attrs)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        attrs, names = _SINCE_FORMAT_2 | dataset.attrs, dataset["parameter"].values.tolist()
        mixture = None
        if "mixture_scales" in dataset:
            scales = dataset["mixture_scales"].rename(mixture_sigma="sigma").rename("scale")
            mixture = Mixture(**_comparison(dataset, "mixture_", scales.attrs), scales=scales)
        stored = (key for name in _COLUMNS if (key := f"variation_{name}") in dataset)
        columns = (dataset[key].values.tolist() for key in stored)
        return cls(
            **_comparison(dataset, "", attrs),
            status=attrs["status"],
            reason=attrs["reason"],
            caveats=tuple(attrs["caveats"].splitlines()),
            scale=float(attrs["scale"]),
            samples=dataset["samples"],
            bounds=dict(zip(names, map(tuple, dataset["bounds"].values.tolist()), strict=True)),
            at_bounds=tuple(n for n, at in zip(names, dataset["at_bound"], strict=True) if at),
            error_curve=dataset["error_curve"],
            background_error=float(attrs["background_error"]),
            sensitivity=tuple(Variation(*row) for row in zip(*columns, strict=True)),
            rivals={
                name: Comparison(**_comparison(dataset, f"{name}_", {}))
                for name in attrs["rivals"].split()
            },
            mixture=mixture,
            settings={name: kind(attrs[name]) for name, kind in _SETTINGS.items()},
        )


def _comparison(dataset: xr.Dataset, prefix: str, older: dict[Any, Any]) -> dict[str, Any]:
    """The fields of a `Comparison`. Format 1 has its model in `older`, and fewer parameters."""
    contour, background = (dataset[prefix + n].rename(n) for n in ("contour", "background"))
    values = contour.attrs if "sigma" in contour.attrs else older
    known = {
        field.name: float(values[field.name]) for field in fields(Measured) if field.name in values
    }
    return {
        **{name: dataset[name] for name in ("density", "weights")},
        "contour": contour.drop_attrs(deep=False),
        "background": background,
        "measured": Measured(**known),
        "pixel_size": stored_pixel_size(dataset.attrs),
    }
