"""Opening any stored result."""

from typing import Any

import rototrans
from rototrans.model.errors import InputError
from rototrans.model.files import PathLike
from rototrans.model.storage import read_dataset

_CLASSES = {
    "solution": "Solution",
    "family": "Family",
    "histogram": "Histogram",
    "fit": "Fit",
    "completion field": "CompletionField",
    "set of closed contours": "ClosedContours",
}


def load(path: PathLike) -> Any:
    """Read a NetCDF file that a result's `save` wrote, and return that result."""
    dataset = read_dataset(path)
    if (kind := dataset.attrs["kind"]) not in _CLASSES:
        raise InputError(f"{path}: it holds a {kind}, unknown to this release; upgrade rototrans")
    return getattr(rototrans, _CLASSES[kind]).decode(dataset, path)
