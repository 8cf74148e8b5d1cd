"""Where a figure draws: on axes of its own, or on the caller's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rototrans.figures.common import new_figure
from rototrans.runtime.errors import InputError

Given = Axes | Sequence[Any] | np.ndarray | None
"""The argument `axes` of a figure function: one for each panel, row by row."""


def panels(
    axes: Given, shape: tuple[int, int], size: tuple[float, float], solid: int = 0, **options: Any
) -> tuple[Figure, np.ndarray]:
    """The figure and its axes [row, column]: those given, or new ones of `size` inches in all.

    Args:
        solid: How many of the first panels are 3-D.
        options: For `Figure.subplots`.
    """
    if axes is None:
        figure = new_figure(*size)
        grid = figure.subplots(*shape, squeeze=False, **options)
        for index, flat in enumerate(grid.flat[:solid]):
            grid.flat[index] = figure.add_subplot(flat.get_subplotspec(), projection="3d")
            flat.remove()
        return figure, grid
    given, count = np.array(axes, dtype=object).ravel(), shape[0] * shape[1]
    if len(given) != count or not all(isinstance(one, Axes) for one in given):
        raise InputError(
            f"this figure needs {count} matplotlib axes, {shape[0]} by {shape[1]}; "
            f"got {len(given)} of type {type(given[0]).__name__ if len(given) else None}"
        )
    if any(one.name != "3d" for one in given[:solid]):
        raise InputError(f'the first {solid} of these axes need projection="3d"')
    return given[0].get_figure(root=True), given.reshape(shape)
