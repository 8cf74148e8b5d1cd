"""Histograms that were computed elsewhere, as arrays or in .npy, .npz and .mat files."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.files.units import PixelSizeLike, as_pixel_size
from rototrans.histogram.result import Histogram
from rototrans.model.grid import DIMS, MAX_GRID_POINTS, Grid
from rototrans.model.group import wrap_angle
from rototrans.runtime.errors import InputError, LimitError, require_positive

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")


def read_histogram(
    source: Any,
    *,
    axes: str | None = None,
    zero_index: float | None = None,
    half_turn: bool = False,
    step: float | None = None,
    variable: str | None = None,
    pixel_size: PixelSizeLike = None,
) -> Histogram:
    """A histogram from any file that holds one, an array, or a labelled xarray.DataArray.

    Its values are taken as they are, with the reference edge at the centre, pointing along +x.
    Coordinates called x, y and theta are used where the file has them; nothing is guessed. If no
    bin is centred on parallel edges, the angles are shifted by trigonometric interpolation.

    Args:
        axes: The order of the array's axes, such as "y,x,theta". A minus marks one that runs
            backward: "-y" if rows go down.
        zero_index: The index, from 0, of the slice at which the two edges are parallel; 15.5 if
            that is the border between slices 15 and 16.
        half_turn: With `zero_index`: the angles cover π and not 2π, as without polarity.
        step: The spacing of x and y, in px, if it is not 1.
        variable: Which array of the file to use.
        pixel_size: Such as "3 nm". It replaces the one that a stored histogram has.
    """
    if pixel_size is not None:
        layout: dict[str, Any] = {"axes": axes, "zero_index": zero_index, "half_turn": half_turn}
        histogram = read_histogram(source, step=step, variable=variable, **layout)
        return replace(histogram, pixel_size=as_pixel_size(pixel_size))
    is_file = isinstance(source, str | os.PathLike)
    if is_file and Path(source).suffix.lower() not in ARRAY_SUFFIXES:
        return Histogram.load(source)
    try:
        if is_file:
            arrays = _read(Path(source))
        else:
            arrays = {str(k): np.asarray(v) for k, v in getattr(source, "coords", {}).items()}
            arrays["values"] = np.ma.filled(source, np.nan) if np.ma.isMA(source) else source
            if sorted(dims := getattr(source, "dims", ())) == sorted(DIMS):
                axes = axes or ",".join(dims)
        return _arranged(_chosen(arrays, variable), arrays, axes, zero_index, half_turn, step)
    except InputError as error:
        raise type(error)(f"{source if is_file else 'the histogram'}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError("no such file")
    try:
        if path.suffix.lower() == ".mat":
            return _read_matlab(path)
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            _require_size(loaded.size)
            return {path.stem: loaded}
        with loaded:
            _require_size(sum(member.file_size for member in loaded.zip.infolist()) // 8)
            arrays = {}
            for name in loaded:
                with suppress(ValueError):  # pickled, as a dict of settings is
                    arrays[name] = loaded[name]
            return arrays
    except InputError:
        raise
    except Exception as error:  # each reader reports damage through types of its own
        raise InputError(f"cannot read it: {' '.join(str(error).split())}") from None


def _read_matlab(path: Path) -> dict[str, Any]:
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        _require_size(sum(math.prod(shape) for _, shape, _ in whosmat(path)))
        return dict(_leaves(loadmat(path, simplify_cells=True)))
    with h5py.File(path) as file:  # version 7.3 stores the axes in reverse
        found = dict(_leaves(file))
        _require_size(sum(dataset.size for dataset in found.values()))
        return {name: np.transpose(dataset[()]) for name, dataset in found.items()}


def _leaves(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """MATLAB's arrays, with those in a struct named as there: "result.H"."""
    for name, value in struct.items():
        if name.startswith(("__", "#")):
            continue
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        elif hasattr(value, "shape"):
            yield prefix + name, value


def _dim(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _require_size(values: int) -> None:
    if values > MAX_GRID_POINTS:
        raise LimitError(f"{values:,} values are over the limit of {MAX_GRID_POINTS:,}")


def _chosen(arrays: dict[str, Any], variable: str | None) -> np.ndarray:
    solid = [name for name in arrays if np.ndim(arrays[name]) == 3 and _dim(name) not in DIMS]
    if variable is None and len(solid) > 1:
        raise InputError(f"it holds several 3-D arrays; state variable, one of {', '.join(solid)}")
    if not solid or (variable or solid[0]) not in solid:
        held = ", ".join(f"{name} {np.shape(array)}" for name, array in arrays.items())
        called = f" called {variable}" if variable else ""
        raise InputError(f"no 3-D array{called} over x, y and theta; it holds {held or 'nothing'}")
    values = np.asarray(arrays[variable or solid[0]])
    if values.dtype.kind not in "iuf":
        raise InputError(f"its values must be real numbers; they are {values.dtype}")
    values = values.astype(float)
    if np.isinf(values).any() or (values < 0).any() or not (values > 0).any():
        raise InputError("its values must be 0 or more, or NaN, and not all 0")
    return values


def _arranged(
    values: np.ndarray,
    arrays: dict[str, Any],
    axes: str | None,
    zero_index: float | None,
    half_turn: bool,
    step: float | None,
) -> Histogram:
    """Put the axes in the grid's order, directions and origin."""
    coords = dict(_coordinates(arrays))
    unknown = []
    if axes is None:
        unknown.append('axes, the order of its axes, such as "x,y,theta" or "y,x,theta"')
    if zero_index is None and "theta" not in coords:
        unknown.append("zero_index, the index from 0 of the slice of parallel edges")
        unknown += ["half_turn if its angles cover only π"] * (not half_turn)
    if unknown or axes is None:
        peak = tuple(map(int, np.unravel_index(np.nanargmax(values), values.shape)))
        raise InputError(
            f"an array of shape {values.shape}, largest at {peak}, does not say how it is laid "
            f"out; state {', and '.join(unknown)} (rt.read_histogram and 'rototrans histogram' "
            "take these options)"
        )
    signed = re.findall(r"-?(?:theta|\w)", axes.lower())
    if sorted(names := [name.lstrip("-") for name in signed]) != sorted(DIMS):
        raise InputError(f'axes must name x, y and theta once each, as "y,x,theta"; got {axes!r}')
    values = values.transpose([names.index(dim) for dim in DIMS])
    if values.shape[2] % 2 and np.allclose(values[..., 0], values[..., -1], 1e-9, 0, True):
        values = values[..., :-1]  # both ends of the turn were stored
        if len(coords.get("theta", ())) == values.shape[2] + 1:
            coords["theta"] = coords["theta"][:-1]
    spacing = 1 if step is None else require_positive("step", step)
    nodes = {}
    for dim, count in zip(DIMS, values.shape, strict=True):
        sign = -1 if f"-{dim}" in signed else 1
        if dim == "theta" and zero_index is not None:
            if require_positive("zero_index", zero_index, or_zero=True) >= count:
                raise InputError(f"zero_index must be below the {count} angles; got {zero_index}")
            nodes[dim] = sign * (np.arange(count) - zero_index) * (2 - half_turn) * np.pi / count
        elif dim in coords:
            nodes[dim] = sign * _centres(dim, coords[dim], count)
        elif count % 2 == 0:
            raise InputError(
                f"its {dim} axis has {count} entries and so no centre; check the order of the "
                "axes, or store coordinates x and y beside it"
            )
        else:
            nodes[dim] = sign * (np.arange(count) - count // 2) * spacing
    return _on_grid(values, nodes["x"], nodes["y"], nodes["theta"])


def _coordinates(arrays: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays x, y and theta that vary along one axis: lists, or the output of meshgrid."""
    for name, array in arrays.items():
        if _dim(name) in DIMS and (array := np.asarray(array)).dtype.kind in "iuf" and array.size:
            varying = [np.ptp(array, axis).any() for axis in range(array.ndim)]
            if sum(varying) == 1:
                line = tuple(slice(None) if varies else 0 for varies in varying)
                yield _dim(name), array[line].astype(float)


def _centres(dim: str, coordinate: np.ndarray, count: int) -> np.ndarray:
    """The bins' centres, from centres or borders; angles in rad."""
    if len(coordinate) not in (count, count + 1) or not np.isfinite(coordinate).all():
        raise InputError(
            f"its {len(coordinate)} values of {dim} do not label that axis's {count} entries; "
            "check the order of the axes"
        )
    if dim == "theta" and np.ptp(coordinate) > 2.1 * np.pi:
        coordinate = np.radians(coordinate)
    return coordinate if len(coordinate) == count else (coordinate[1:] + coordinate[:-1]) / 2


def _on_grid(values: np.ndarray, x: np.ndarray, y: np.ndarray, theta: np.ndarray) -> Histogram:
    if min(values.shape) < 2:
        raise InputError(f"it needs two entries or more along each axis; got {values.shape}")
    if np.isclose(abs(theta[1] - theta[0]) * len(theta), np.pi, rtol=0.02):  # no polarity
        values, theta = np.dstack([values, values]), np.r_[theta, theta + np.pi]
    width = 2 * np.pi / len(theta)
    offset = theta[0] / width - round(theta[0] / width)  # in bins
    theta = wrap_angle(theta - (offset + 0.25) * width) + 0.25 * width  # -π is π, even if rounded
    order = [np.argsort(axis) for axis in (x, y, theta)]
    grid = Grid((x.min(), x.max()), (y.min(), y.max()), np.ptp(x) / (len(x) - 1), len(theta))
    for dim, ours, theirs, at in zip(DIMS, grid.axes, (x, y, theta), order, strict=True):
        if len(ours) != len(theirs) or np.abs(ours - theirs[at]).max() > 0.02 * (ours[1] - ours[0]):
            need = "cover a full turn or half of one" if dim == "theta" else "share a step"
            raise InputError(f"its values of {dim} must be evenly spaced, and {need}")
    values = values[np.ix_(*order)]
    if abs(offset) > 0.02:
        spectrum = np.fft.rfft(values)
        spectrum *= np.exp(-1j * offset * width * np.arange(spectrum.shape[2]))
        values = np.fft.irfft(spectrum, len(theta)).clip(0)
        if np.isnan(values).all():
            raise InputError("no bin is centred on parallel edges, and its gaps forbid a shift")
    return Histogram(grid, values[None], 1, np.ones((1, *grid.shape[:2])))
