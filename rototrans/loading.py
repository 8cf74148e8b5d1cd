"""Opening any stored result."""

from collections.abc import Callable
from typing import Any

import rototrans as rt
from rototrans.files.storage import Stored, read_dataset
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError

# Functions, so that only the class that is needed gets imported.
_CLASSES: dict[str, Callable[[], type[Stored]]] = {
    "solution": lambda: rt.Solution,
    "transient": lambda: rt.Transient,
    "family": lambda: rt.Family,
    "histogram": lambda: rt.Histogram,
    "pair of curve histograms": lambda: rt.CurvePairs,
    "fit": lambda: rt.Fit,
    "completion field": lambda: rt.CompletionField,
    "set of closed contours": lambda: rt.ClosedContours,
    "set of open contours": lambda: rt.OpenContours,
    "saliency": lambda: rt.Saliency,
    "mended mask": lambda: rt.Mended,
}


def load(path: PathLike) -> Any:
    """Read a NetCDF file that a result's `save` wrote, and return that result."""
    dataset = read_dataset(path)
    if (kind := dataset.attrs["kind"]) not in _CLASSES:
        raise InputError(f"{path}: it holds a {kind}, unknown to this release; upgrade rototrans")
    return _CLASSES[kind]().decode(dataset, path)
