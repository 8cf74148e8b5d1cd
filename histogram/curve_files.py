"""Reading traced contours from tables, label images and MATLAB files."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rototrans.files.folders import files_under
from rototrans.files.images import IMAGE_SUFFIXES, read_labels
from rototrans.files.names import naming, short_names, without_root
from rototrans.files.point_tables import Conventions, as_points
from rototrans.files.tables import TABLE_SUFFIXES, Table, head_of, names_columns
from rototrans.histogram import chains
from rototrans.histogram.edges import rows_by_label
from rototrans.runtime.errors import InputError, require_choice

TRACES = ("outlines", "centres")
_BSDS = "groundTruth"

Shape = tuple[int, int] | None


class Traced(NamedTuple):
    """One curve, in px with y up, and where it is from."""

    points: np.ndarray
    image: str
    drawing: int
    shape: Shape


def holds_outlines(path: str | Path) -> bool:
    """Whether this is a MATLAB file of BSDS500's outlines."""
    if not str(path).lower().endswith(".mat"):
        return False
    from scipy.io import whosmat

    try:
        return any(name == _BSDS for name, _, _ in whosmat(path))
    except Exception:  # whoever reads it will say what is wrong
        return False


def holds_curves(path: str) -> bool:
    """Whether this is a table with a curve column, or a file of BSDS500's outlines."""
    if path.lower().endswith(TABLE_SUFFIXES):
        return names_columns(head_of(path), "x", "y", "curve")
    return holds_outlines(path)


def read_curves(
    source: Any, trace: str | None, variable: str | None, shape: Shape, stated: Conventions
) -> Iterator[Traced]:
    """The curves of files, folders and patterns."""
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    files = [file for path in paths for file in _chosen(os.fspath(path), variable)]
    for file, name in zip(files, short_names(files), strict=True):
        if file.lower().endswith(TABLE_SUFFIXES):
            yield from from_table(file, name, shape, stated)
        elif file.lower().endswith(".mat"):
            with naming(file):
                yield from _from_matlab(file, name, variable, shape, stated)
        else:
            yield from from_labels(file, name, trace)


def _chosen(path: str, variable: str | None) -> list[str]:
    """Beside files of curves, pictures are what was traced, and not labels."""
    if os.path.isfile(path := os.path.expanduser(path)):
        return [path]
    files = files_under(path)
    traced = [f for f in files if (f.lower().endswith(".mat") if variable else holds_curves(f))]
    if chosen := traced or [file for file in files if file.lower().endswith(IMAGE_SUFFIXES)]:
        return chosen
    raise InputError(f"{path}: no tables of x, y and curve, label images or BSDS500 outlines here")


def from_table(source: Any, name: str, shape: Shape, stated: Conventions) -> Iterator[Traced]:
    """The rows of each curve, in the table's order. With no curve column, all rows are one."""
    table = as_points(source, labels=True, height=shape and shape[0], **asdict(stated))
    points = np.column_stack([table["x"], table["y"]])
    for image, rows in rows_by_label(table.get("image")).items():
        within = points[rows]
        for members in rows_by_label(table["curve"][rows] if "curve" in table else None).values():
            if "curve" not in table and _jumps(within):
                raise InputError(f"{name}: its points are not one curve; add a column called curve")
            label = f"{name}: {without_root(image)}" if image else name
            yield Traced(within[members], label, 0, shape)


def _jumps(points: np.ndarray) -> bool:
    steps = np.hypot(*np.diff(points, axis=0).T)
    return len(steps) > 2 and bool(steps.max() > 5 * np.quantile(steps, 0.75))


def from_labels(image: Any, name: str, trace: str | None, drawing: int = 0) -> Iterator[Traced]:
    """The outlines of a label image's regions, or the middles of its lines."""
    if trace is not None:
        require_choice("trace", trace, TRACES)
    labels = read_labels(image)
    values, counts = np.unique(labels, return_counts=True)
    if np.count_nonzero(labels[:, 1:] != labels[:, :-1]) > 0.5 * labels.size:
        raise InputError(f"{name}: most neighbouring pixels differ, so it is no label image")
    drawn = np.where(labels == values[counts.argmax()], 0, np.searchsorted(values, labels) + 1)
    thin = chains.is_thin(drawn) if trace is None else trace == "centres"
    for points in chains.centres(drawn) if thin else chains.outlines(labels):
        yield Traced(points, name, drawing, labels.shape)


def _from_matlab(
    path: str, name: str, variable: str | None, shape: Shape, stated: Conventions
) -> Iterator[Traced]:
    from scipy.io import loadmat

    try:
        held = loadmat(path, simplify_cells=True)
    except Exception as error:  # damage is reported through many types
        raise InputError(f"cannot read it: {' '.join(str(error).split())}") from None
    if (variable or _BSDS) == _BSDS and _BSDS in held:
        for drawing, one in enumerate(np.atleast_1d(held[_BSDS])):
            if not isinstance(one, dict) or np.ndim(labels := one.get("Segmentation", 0)) != 2:
                raise InputError(f"its {_BSDS} holds no Segmentation, as BSDS500's does")
            for points in chains.outlines(np.asarray(labels)):
                yield Traced(points, name, drawing, np.shape(labels))
        return
    found = {key: curves for key, value in held.items() if (curves := list(_arrays(value)))}
    if variable is None and len(found) == 1:
        (variable,) = found
    if variable not in found:
        choice = f"state variable, one of {', '.join(found)}" if found else "it holds no curves"
        raise InputError(f"{choice}; a curve is an array of n × 2 or 2 × n positions")
    for index, (x, y) in enumerate(found[variable]):
        table = stated.apply(Table({"x": x, "y": y}, {}), shape and shape[0])
        yield Traced(np.column_stack([table["x"], table["y"]]), f"{name}: {index}", 0, shape)


def _arrays(value: Any) -> Iterator[np.ndarray]:
    """The arrays of positions within cells and structs, as two rows."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for part in value:
            yield from _arrays(part)
    elif np.ndim(value) == 2 and 2 in value.shape and value.dtype.kind in "iuf":
        yield (value.T if value.shape[1] == 2 else value).astype(float)
