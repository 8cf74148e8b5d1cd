"""The co-occurrence histogram."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from rototrans.files.storage import Stored
from rototrans.files.units import PixelSize, shared_pixel_size, stored_pixel_size
from rototrans.histogram.scenes import joined_groups
from rototrans.histogram.settings import Settings
from rototrans.model.grid import DIMS, Grid
from rototrans.runtime.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_GROUPS = (8, 64)  # the most that are kept, on the largest grids and on the usual ones
_GROUP_CELLS = 1 << 24
_ABSOLUTE_DIMS = ("dx", "dy", "theta_reference", "theta_partner")


def most_groups(radius: int, angles: int) -> int:
    """How many groups of images a histogram keeps apart."""
    return int(np.clip(_GROUP_CELLS // ((2 * radius + 1) ** 2 * angles), *_GROUPS))


class Source(NamedTuple):
    """One image or edge list, and what became of it."""

    name: str
    edges: int
    status: str  # "counted", "too small" or "failed"
    note: str
    group: int  # -1 if its group has no pairs to expect
    scene: str = ""  # a digest of its edges, by which copies are known
    kurtosis: float = math.nan  # of an image's gradients

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and repr(self[:]) == repr(other[:])  # NaN equals NaN

    def __hash__(self) -> int:
        return hash(self[:-1])

    def __str__(self) -> str:
        return f"{self.name}: {self.note or f'{self.edges:,} edges'}"


@dataclass(frozen=True, eq=False, repr=False)
class Histogram(Stored):
    """How often an edge occurs at (x, y, theta) in the frame of another, at (0, 0, 0).

    Each edge is put at its pixel and at the nearest of the grid's angles. Both orders of a pair
    count. The offset, in whole pixels, is turned by minus the reference's binned angle and shared
    bilinearly among the four nodes round it; theta is the difference of the binned angles. So the
    reference's angle is off by up to half a bin, which turns offset and theta together, and the
    partner's is off by as much again, independently. Two edges in one pixel are no pair here.
    Without polarity each edge counts at both θ and θ + π.

    The exposure is what independent edges would have given in the same images, spread alike.

    Attributes:
        observed: The pairs [group, x, y, theta], times `unit`.
        exposure: The pairs expected by chance [group, x, y], at each theta.
        pairs: The values of `counts`.
        settings: None if the histogram was computed elsewhere.
        sources: Each image, in the order given.
        pixel_size: Such as 3 nm, if it was stated. The grid is in px all the same.
    """

    kind: ClassVar[str] = "histogram"

    grid: Grid
    observed: np.ndarray
    unit: int
    exposure: np.ndarray
    pairs: np.ndarray | None = None
    settings: Settings | None = None
    sources: tuple[Source, ...] = ()
    pixel_size: PixelSize | None = None

    @cached_property
    def correlation(self) -> xr.DataArray:
        """Pairs over exposure: 1 for independent edges, NaN where nothing can be observed."""
        exposure = self.exposure.sum(0)[..., None]
        ratio = self.observed.sum(0) / self.unit / np.where(exposure > 0, exposure, np.nan)
        return self.grid.field(ratio, "correlation")

    @cached_property
    def density(self) -> xr.DataArray:
        """The correlation, scaled to sum to 1. NaN beyond the radius and the images' reach."""
        ratio = self.correlation.values
        return self.grid.field(ratio / np.nansum(ratio), "density")

    @property
    def counts(self) -> xr.DataArray:
        """The 4-D histogram: ordered pairs by offset in the image and their two absolute angles."""
        import xarray as xr

        if self.pairs is None:
            raise InputError("this histogram was computed elsewhere, and has no absolute angles")
        x, y, theta = self.grid.axes
        axes = zip(_ABSOLUTE_DIMS, (x, y, theta, theta), ("px", "px", "rad", "rad"), strict=True)
        coords = {dim: (dim, axis, {"units": unit}) for dim, axis, unit in axes}
        return xr.DataArray(self.pairs, coords, _ABSOLUTE_DIMS, "counts")

    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs and exposure, both [group, x, y, theta], for disjoint groups of images.

        The density of a resample w is proportional to sum(w observed) / sum(w exposure).
        """
        observed = self.observed / self.unit
        exposure = np.broadcast_to(self.exposure[..., None], observed.shape)
        if self.pairs is None:  # computed elsewhere, with gaps anywhere
            return np.nan_to_num(observed), np.where(np.isnan(observed), 0, exposure)
        return observed, exposure

    @property
    def n_groups(self) -> int:
        return len(self.observed)

    @property
    def n_images(self) -> int:
        """The images that were counted, blank ones included."""
        return sum(source.status == "counted" for source in self.sources)

    @property
    def n_edges(self) -> int:
        return sum(source.edges for source in self.sources)

    @property
    def n_pairs(self) -> int:
        """The pairs within the radius along both axes of the image, each counted once."""
        if self.pairs is None or self.settings is None:
            return 0
        return sum(self.pairs.sum((1, 2, 3)).tolist()) // (2 if self.settings.polarity else 8)

    @property
    def failures(self) -> list[Source]:
        """The images that could not be read."""
        return [source for source in self.sources if source.status == "failed"]

    def __str__(self) -> str:
        images = f"{self.n_images:,} image{'s' * (self.n_images != 1)}"
        origin = f"of {self.n_pairs:,} pairs among {self.n_edges:,} edges in {images}"
        origin += ", without polarity" if self.settings and not self.settings.polarity else ""
        size = " × ".join(map(str, self.grid.shape))
        scale = f", at {self.pixel_size} a pixel" if self.pixel_size else ""
        return f"{size} histogram {origin if self.settings else 'computed elsewhere'}{scale}"

    def __repr__(self) -> str:
        return f"<{self}>"

    def __add__(self, other: Histogram) -> Histogram:
        """The histogram of both sets of images."""
        if not isinstance(other, Histogram):
            return NotImplemented
        if self.pairs is None or other.pairs is None or not self.settings or not other.settings:
            raise InputError("a histogram computed elsewhere cannot be added: it has no counts")
        ours, theirs = asdict(self.settings), asdict(other.settings)
        if differ := [f"{k} {ours[k]} and {theirs[k]}" for k in ours if ours[k] != theirs[k]]:
            raise InputError(
                f"these histograms have different settings ({'; '.join(differ)}); "
                "count both with the same"
            )
        sources = self.sources + tuple(
            source._replace(group=source.group + self.n_groups) if source.group >= 0 else source
            for source in other.sources
        )
        most = most_groups(self.settings.radius, self.settings.angles)
        count = self.n_groups + other.n_groups
        target = joined_groups([(s.scene, s.group) for s in sources if s.group >= 0], count, most)

        def joined(*parts: np.ndarray) -> np.ndarray:
            total = np.zeros((max(target) + 1, *parts[0].shape[1:]), parts[0].dtype)
            for group, values in zip(target, chain(*parts), strict=True):
                total[group] += values
            return total

        return Histogram(
            self.grid,
            joined(self.observed, other.observed),
            self.unit,
            joined(self.exposure, other.exposure),
            self.pairs + other.pairs,
            self.settings,
            tuple(source._replace(group=[*target, -1][source.group]) for source in sources),
            shared_pixel_size({"one histogram": self.pixel_size, "the other": other.pixel_size}),
        )

    def __radd__(self, other: int) -> Histogram:
        """So that `sum` works."""
        return self if other == 0 else NotImplemented

    def to_dataset(self) -> xr.Dataset:
        dataset = self.density.to_dataset()
        dataset.attrs |= self.pixel_size.attrs() if self.pixel_size else {}
        dataset["observed"] = (("group", *DIMS), _narrowed(self.observed), {"per_pair": self.unit})
        dataset["exposure"] = (("group", "x", "y"), self.exposure)
        if self.pairs is not None and self.settings is not None:
            dataset["counts"] = self.counts.copy(data=_narrowed(self.pairs))
            for name, column in zip(Source._fields, zip(*self.sources, strict=True), strict=True):
                kind = object if isinstance(column[0], str) else type(column[0])
                dataset[f"source_{name}"] = ("source", np.array(column, kind))
            for name, value in asdict(self.settings).items():
                if value is not None:
                    dataset.attrs[name] = int(value) if isinstance(value, bool) else value
        return dataset

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        grid, exposure = Grid.of(dataset), dataset["exposure"].values
        observed, unit = dataset["observed"].values, int(dataset["observed"].attrs["per_pair"])
        pixel_size = stored_pixel_size(dataset.attrs)
        if "counts" not in dataset:
            return cls(grid, observed, unit, exposure, pixel_size=pixel_size)
        names = [field.name for field in fields(Settings) if field.name in dataset.attrs]
        settings = Settings(**{name: dataset.attrs[name] for name in names})
        optional = Source._field_defaults  # which format 1 lacks
        names = [n for n in Source._fields if n not in optional or f"source_{n}" in dataset]
        sources = tuple(
            map(Source, *(dataset[f"source_{n}"].values.tolist() for n in names), strict=True)
        )
        pairs, observed = dataset["counts"].values.astype(np.int64), observed.astype(np.int64)
        return cls(grid, observed, unit, exposure, pairs, settings, sources, pixel_size)


def _narrowed(counts: np.ndarray) -> np.ndarray:
    """Half the bytes, where they are enough. Narrower types would overflow in users' hands."""
    fits = counts.dtype.kind == "i" and counts.max() < 2**30
    return counts.astype(np.int32) if fits else counts
