"""Reading stored arrays by label, whatever order xarray has left them in.

`labelled` names every position before a dataset is saved, and `arranged` puts each back, so a
result's `from_dataset` gets what its `to_dataset` gave.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from rototrans.model.grid import DIMS, Grid

if TYPE_CHECKING:
    import xarray as xr

_ASCENDING = "ascending"
# Files of format 1 state no layout. Each of their variables had its dimensions in this order.
_FORMAT_1_ORDER = (
    *("group", "direction", "sigma", "k", "source", "sink", "spot", "sample", "parameter"),
    *("x", "y", "dx", "dy", "theta", "theta_reference", "theta_partner", "column", "end"),
)


def labelled(dataset: xr.Dataset) -> xr.Dataset:
    """`dataset` with labels on every dimension, and their order in the attribute `layout`.

    The order is "ascending", or the labels themselves, or n for the added labels 0 to n - 1.
    """
    orders: dict[Any, Any] = {}
    for dim, size in dataset.sizes.items():
        if dim not in dataset.variables:
            orders[dim] = size
        elif len(unique := np.unique(labels := dataset[dim].values)) == size:
            rising = labels.dtype.kind in "fiu" and np.array_equal(unique, labels)
            orders[dim] = _ASCENDING if rising else labels.tolist()
    dims = {name: array.dims for name, array in dataset.variables.items() if array.ndim > 1}
    layout = json.dumps({"dims": dims, "orders": orders, "grid": _on_a_grid(dataset)})
    added = {dim: np.arange(n, dtype=np.int32) for dim, n in orders.items() if isinstance(n, int)}
    return dataset.assign_coords(added).assign_attrs(layout=layout)


def arranged(dataset: xr.Dataset) -> xr.Dataset:
    """The inverse of `labelled`. Raises ValueError if labels are missing or have been changed."""
    dataset = dataset.copy()
    layout = json.loads(dataset.attrs.pop("layout", "null")) or _format_1_layout(dataset)
    for dim, order in layout["orders"].items():
        if dim not in dataset.indexes:
            if order == _ASCENDING or dataset.sizes.get(dim) != order:
                raise ValueError(f"it has no labels along {dim}")
            continue
        if dim == "theta" and layout["grid"]:  # -π/2 and 3π/2 are one angle
            theta = dataset[dim].variable
            turns = np.ceil((theta.values - np.pi - 1e-6) / (2 * np.pi))
            dataset = dataset.assign_coords(theta=theta.copy(data=theta.values - 2 * np.pi * turns))
        positions = _positions(dim, dataset[dim].values, order)
        if (np.diff(positions) < 0).any():
            dataset = dataset.isel({dim: positions})
        if isinstance(order, int):
            dataset = dataset.drop_vars(dim)
    if layout["grid"] and not _on_a_grid(dataset):
        raise ValueError("x and y need one even spacing, and theta must go evenly round the circle")
    for name, dims in layout["dims"].items():
        if name in dataset.variables:
            variable = dataset.variables[name].transpose(*dims)
            if not variable.values.flags.c_contiguous:
                variable = variable.copy(data=np.ascontiguousarray(variable.values))
            dataset[name] = variable
    return dataset


def _positions(dim: str, labels: np.ndarray, order: Any) -> np.ndarray:
    if order == _ASCENDING:
        return np.argsort(labels)
    wanted = range(order) if isinstance(order, int) else order
    where = {label: index for index, label in enumerate(labels.tolist())}
    if len(labels) != len(wanted) or where.keys() != set(wanted):
        raise ValueError(f"entries along {dim} have been removed, added or renamed")
    return np.array([where[label] for label in wanted], int)


def _on_a_grid(dataset: xr.Dataset) -> bool:
    if any(dim not in dataset.indexes or dataset.sizes[dim] < 2 for dim in DIMS):
        return False
    try:
        grid = Grid.of(dataset)
    except ValueError:
        return False
    return all(
        dataset.sizes[dim] == len(axis) and np.allclose(dataset[dim], axis, 0, 1e-5 * unit)
        for dim, axis, unit in zip(DIMS, grid.axes, (grid.step, grid.step, 1), strict=True)
    )


def _format_1_layout(dataset: xr.Dataset) -> dict[str, Any]:
    dims = {
        name: [dim for dim in _FORMAT_1_ORDER if dim in array.dims]
        for name, array in dataset.variables.items()
        if array.ndim > 1 and set(array.dims) <= set(_FORMAT_1_ORDER)
    }
    orders: dict[Any, Any] = {
        dim: _ASCENDING for dim in dataset.indexes if dataset[dim].dtype.kind in "fiu"
    }
    if "column" in dataset.dims:
        orders["column"] = ["x", "y", "theta", "weight"]
    return {"dims": dims, "orders": orders, "grid": set(DIMS) <= set(dataset.dims)}
