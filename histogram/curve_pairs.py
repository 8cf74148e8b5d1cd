"""Pairs of edges on one contour against pairs on two: the evidence for grouping them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from rototrans.files.storage import Stored
from rototrans.histogram.collect import cooccurrence
from rototrans.histogram.inputs import gather
from rototrans.histogram.result import Histogram
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, communicator

if TYPE_CHECKING:
    import xarray as xr

_PREFIX = "different_"  # of the stored variables that differ between the two histograms
_OWN = ("density", "observed", "counts")


@dataclass(frozen=True, eq=False, repr=False)
class CurvePairs(Stored):
    """The histograms of pairs on the `same` curve and on `different` curves.

    They have one exposure, so their correlations add up to that of all pairs.
    """

    kind: ClassVar[str] = "pair of curve histograms"

    same: Histogram
    different: Histogram

    @cached_property
    def likelihood_ratio(self) -> xr.DataArray:
        """p(x, y, theta | same curve) / p(x, y, theta | different curves), after Geisler (2001).

        It is infinite where only pairs on one curve were seen, and NaN where none were.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = self.same.density.values / self.different.density.values
        return self.same.grid.field(ratio, "likelihood_ratio")

    @property
    def prior(self) -> float:
        """The chance that two edges within the radius are on one curve."""
        same, different = (float(one.correlation.sum()) for one in (self.same, self.different))
        return same / (same + different)

    @property
    def posterior(self) -> xr.DataArray:
        """The chance that two edges are on one curve, given their offset and angle."""
        same, different = self.same.correlation, self.different.correlation
        return (same / (same + different).where(same + different > 0)).rename("posterior")

    def __repr__(self) -> str:
        return (
            f"<{self.same.n_pairs:,} pairs on one curve and {self.different.n_pairs:,} on two, "
            f"in {self.same.n_images:,} image{'s' * (self.same.n_images != 1)}>"
        )

    def to_dataset(self) -> xr.Dataset:
        different = self.different.to_dataset()
        more = {_PREFIX + name: different[name] for name in _OWN}
        return self.same.to_dataset().assign(more | {"likelihood_ratio": self.likelihood_ratio})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        other = dataset.assign({name: dataset[_PREFIX + name] for name in _OWN})
        different = Histogram.from_dataset(other.assign_attrs(pairs="different"))
        return cls(Histogram.from_dataset(dataset), different)


def curve_pairs(curves: Any, *, comm: Comm = None, **options: Any) -> CurvePairs:
    """Count the pairs of edges on one curve, and those on two curves of one drawing. Collective.

    Args:
        curves: `Curves`, `Edges` that have `curve`, or files of either, as `cooccurrence` takes.
        options: Those of `cooccurrence`, such as `radius` and `angles`.
    """
    entries = gather(curves, communicator(comm))
    same = cooccurrence(entries, same_curve=True, comm=comm, **options)
    if same.failures:  # they would count as pairs on different curves
        raise InputError(str(same.failures[0]))
    every = cooccurrence(entries, comm=comm, **options)
    assert every.pairs is not None and same.pairs is not None and every.settings is not None
    if not (observed := every.observed - same.observed).any():
        raise InputError(
            f"no two curves of one drawing come within {every.settings.radius} px of each other; "
            "cooccurrence counts the pairs along them"
        )
    settings = replace(every.settings, pairs="different")
    different = replace(every, observed=observed, pairs=every.pairs - same.pairs, settings=settings)
    return CurvePairs(same, different)
