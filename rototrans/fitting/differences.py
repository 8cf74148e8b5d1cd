"""`compare`: whether two sets of images have different contours."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from rototrans.files.storage import read_dataset
from rototrans.fitting.along_curves import Turning
from rototrans.fitting.estimate import fit
from rototrans.fitting.intervals import standard_error
from rototrans.fitting.lengths import Lengths, label, number
from rototrans.fitting.options import HEADLINE, LEAST_GROUPS, RESULT_FILES
from rototrans.fitting.result import Fit
from rototrans.fitting.summary import plain
from rototrans.histogram.collect import cooccurrence
from rototrans.histogram.result import Histogram
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent

LEVEL = 0.05  # the chance that sets of one kind are said to differ
_ALIKE = ("protocol", "background", "inner_radius", "detected", "counting")


class Difference(NamedTuple):
    """One quantity in both sets.

    Attributes:
        change: second - first for alpha, and second / first for the others.
        interval: The 95% interval of `change`.
        p: The chance of so large a change between two sets of one kind.
    """

    first: float
    second: float
    change: float
    interval: tuple[float, float]
    p: float


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    """What `compare` found. Index it by a quantity's name.

    Attributes:
        quantities: Those that both sets determine.
        caveats: What weakens either fit.
    """

    quantities: dict[str, Difference]
    caveats: tuple[str, ...]
    lengths: Lengths

    def __getitem__(self, name: str) -> Difference:
        return self.quantities[name]

    @property
    def differing(self) -> tuple[str, ...]:
        """The quantities that differ, with the 5% of false alarms shared among all."""
        level = LEVEL / len(self.quantities)
        return tuple(name for name, one in self.quantities.items() if one.p < level)

    @property
    def differ(self) -> bool:
        return bool(self.differing)

    def to_json(self) -> str:
        rows = {
            name: one._asdict() | {"unit": self.lengths.unit_of(name)}
            for name, one in self.quantities.items()
        }
        found = {"differ": self.differ, "differing": self.differing, "caveats": self.caveats}
        return json.dumps(plain(found | rows), indent=2)

    def __repr__(self) -> str:
        verdict = "No difference between the sets was found"
        if self.differ:
            verdict = f"The sets differ in {' and '.join(map(label, self.differing))}"
        lines = ["; ".join([verdict, *self.caveats])]
        for name, one in self.quantities.items():
            values = f"{number(name, one.first)} and {self.lengths.write(name, one.second)}"
            kind, form = ("difference", "+.2f") if name == "alpha" else ("ratio", "#.3g")
            change = "{0:{3}}, 95% interval {1:{3}} to {2:{3}}".format(
                one.change, *one.interval, form
            )
            lines.append(f"  {label(name):<20}{values}: {kind} {change}, p = {one.p:.2g}")
        return "\n".join(lines)


def compare(
    first: Any, second: Any, *, comm: Comm = None, progress: Progress = silent, **options: Any
) -> Differences:
    """Whether two independent sets of images differ, by Welch's test over images. Collective.

    Args:
        first, second: Each a fit or a histogram, its file, a folder of results, or the images. Or
            both results of `turning`.
        options: Those of `fit`, for the sets that are not fitted yet.
    """
    comm = communicator(comm)
    sets = [_opened(given, comm) for given in (first, second)]
    if options and all(isinstance(one, Fit | Turning) for one in sets):
        raise InputError(f"both sets are fitted already, so {min(options)} cannot apply")
    shared: dict[str, Any] = {"comm": comm, "progress": progress}
    a, b = (_fitted(one, options, shared) for one in sets)
    _require_alike(a, b)
    caveats = []
    for place, one in (("first", a), ("second", b)):
        _require_samples(place, one)
        remarks = (one.reason, *one.caveats) if isinstance(one, Fit) else ()
        caveats += [f"in the {place} set {remark}" for remark in remarks if remark]
    names = HEADLINE if isinstance(a, Fit) else ("persistence_length", "alpha")
    known = (n for n in names if all(len(s.resampled(n)) and getattr(s, n) > 0 for s in (a, b)))
    if not (quantities := {name: _difference(name, a, b) for name in known}):
        raise InputError("the fits have no free quantity in common; free sigma in both")
    return Differences(quantities, tuple(caveats), a.lengths)


def _opened(given: Any, comm: Comm) -> Any:
    """The result that a path holds; anything else as it is."""
    if not isinstance(given, str | os.PathLike):
        return given

    def read() -> Any:
        inside = [Path(given, RESULT_FILES[role]) for role in ("fit", "histogram")]
        path = next(filter(os.path.isfile, inside), Path(given))
        if path.suffix.lower() != ".nc":
            return given
        dataset = read_dataset(path)
        return (Histogram if dataset.attrs["kind"] == Histogram.kind else Fit).decode(dataset, path)

    return on_root(comm, read)


def _fitted(given: Any, options: dict[str, Any], shared: dict[str, Any]) -> Fit | Turning:
    if isinstance(given, Fit | Turning):
        return given
    histogram = given if isinstance(given, Histogram) else cooccurrence(given, **shared)
    quick: dict[str, Any] = {"sensitivity": False}
    return fit(histogram, **quick | options, **shared)


def _require_alike(a: Fit | Turning, b: Fit | Turning) -> None:
    """On real contours the estimates move with the settings, which would pass for a difference."""
    if type(a) is not type(b):
        raise InputError(
            "a fit cannot be compared with a result of turning; use one method for both"
        )
    ours, theirs = (_method(one) for one in (a, b))
    for name in ours:
        if ours[name] != theirs[name]:
            raise InputError(
                f"the sets were measured differently: {label(name)} is {ours[name]} for the first "
                f"and {theirs[name]} for the second; measure both in one way"
            )


def _method(one: Fit | Turning) -> dict[str, Any]:
    method: dict[str, Any] = {"pixel_size": str(one.lengths.pixel_size or "not stated")}
    if isinstance(one, Fit):
        method |= {name: one.settings[name] for name in _ALIKE}
        method["the list of free parameters"] = ", ".join(one.bounds)
        method["the number of bins"] = int(one.mask.sum())
    return method


def _groups(one: Fit | Turning) -> int:
    return one.settings["n_groups"] if isinstance(one, Fit) else one.n_images


def _require_samples(place: str, one: Fit | Turning) -> None:
    if isinstance(one, Fit) and math.isnan(one.correlation_length):
        raise InputError(f"the {place} set has no estimate to compare: {one.reason or one.status}")
    if _groups(one) < LEAST_GROUPS:
        raise InputError(
            f"the {place} set has {_groups(one)} independent images; it needs {LEAST_GROUPS}"
        )
    if not len(one.samples):
        raise InputError(f"the {place} set has no bootstrap samples; measure it again with some")


def _difference(name: str, a: Fit | Turning, b: Fit | Turning) -> Difference:
    there, back = (np.positive, float) if name == "alpha" else (np.log, math.exp)
    first, second = getattr(a, name), getattr(b, name)
    change = float(there(second) - there(first))
    errors, freedoms = np.transpose(
        [standard_error(there(s.resampled(name)), _groups(s)) for s in (a, b)]
    )
    squares = errors**2 + 1e-18  # alpha may be 2 in every sample
    error, freedom = math.sqrt(squares.sum()), squares.sum() ** 2 / np.sum(squares**2 / freedoms)
    half = stdtrit(freedom, 1 - LEVEL / 2) * error
    p = float(2 * stdtr(freedom, -abs(change) / error))
    return Difference(first, second, back(change), (back(change - half), back(change + half)), p)
