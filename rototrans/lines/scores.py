"""Orientation scores: lifting an image to (x, y, theta), propagating there, and projecting back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy import fft
from scipy.interpolate import BSpline

from rototrans.lines.planes import read_plane, require_widths
from rototrans.lines.survey import survey
from rototrans.model.grid import DIMS, Grid, angle_nodes
from rototrans.model.parameters import ANGLES, Model
from rototrans.model.ridge_filters import FilterBank
from rototrans.runtime.errors import InputError, require_choice, require_count, require_positive
from rototrans.spectral.convolution import propagated, require_ending

KINDS = ("lines", "edges", "cake")
DIRECTIONS = ("forward", "backward", "sum", "product")
TOL, MIN_TOL = 1e-3, 1e-10
_MARGIN = 2.0  # of depth, beyond -log(tol)
_CAKE_BLUR = 4.0  # line widths; coarser detail has no orientation


def line_width(
    image: Any,
    dark: bool = True,
    *,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
) -> float:
    """The typical full width of an image's lines, in px; 3 if it has none. See `enhance`."""
    return survey(read_plane(image, dark, within, channel=channel, frame=frame)).width


def lift(
    image: Any,
    kind: str = KINDS[0],
    *,
    dark: bool = True,
    widths: float | Sequence[float] | None = None,
    angles: int = ANGLES,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
) -> xr.DataArray:
    """An image's orientation score [x, y, theta], with y up from the bottom row.

    Args:
        image: A file or an array.
        kind: "lines" gives about a line's contrast at its orientation, in both directions.
            "edges" gives a step's height at the direction that has the brighter side on its right.
            Neither is negative, and both are 0 at hidden pixels. "cake" is linear and complex, with
            lines in its real part and edges in its imaginary part, and `project` inverts it.
        dark: Whether the lines are darker than their background.
        widths: Of the filters, in px; the best response counts. By default the lines' typical
            width, half of it, and twice it.
        angles: An even number of directions over the full turn.
        within: A mask, as a file or array. Pixels at which it is 0 are hidden.
        channel, frame: As for `read_image`.
    """
    require_choice("kind", kind, KINDS)
    if require_count("angles", angles, 4) % 2:
        raise InputError(f"angles must be even, so that each has its opposite; got {angles}")
    plane = read_plane(image, dark and kind == "lines", within, channel=channel, frame=frame)
    if min(plane.values.shape) < 2:
        raise InputError(f"a score needs at least 2 × 2 pixels; got {plane.values.shape}")
    height, width = plane.values.shape
    grid = Grid((0, width - 1), (0, height - 1), angles=angles)
    if widths is not None:
        sizes = require_widths(widths, plane)
    else:
        typical = survey(plane).width if kind == "lines" else 3.0
        sizes = [max(typical / 2, 1), typical, 2 * typical]
    if kind == "cake":
        score = _cake(plane.values * np.float32(plane.unit), angles, _CAKE_BLUR * max(sizes))
        score += plane.middle / (2 * np.pi)
    else:
        score = np.empty((2, angles // 2, height, width), np.float32)
        bank = FilterBank(sizes, angles // 2, edges=kind == "edges")
        for n, planes in enumerate(bank.responses(plane.values)):
            score[0, n] = planes.max(axis=0, initial=0) * plane.unit
            score[1, n] = -planes.min(axis=0, initial=0) * plane.unit if bank.edges else score[0, n]
        if plane.hidden is not None:
            score *= ~plane.hidden
    return grid.field(np.roll(score.reshape(-1, height, width), angles // 2 - 1, 0).T, "score")


def _cake(values: np.ndarray, angles: int, blur: float) -> np.ndarray:
    """Cake wavelets: the spectrum cut into wedges by cubic B-splines, which add up to 1."""
    reach, (height, width) = min(math.ceil(4 * blur), max(values.shape)), values.shape
    shape = [fft.next_fast_len(size + 2 * reach) for size in values.shape]
    padding = [(reach, n - size - reach) for n, size in zip(shape, values.shape, strict=True)]
    spectrum = fft.fft2(np.pad(values, padding, "symmetric")) * np.float32(angles / (2 * np.pi))
    k = 2 * np.pi * (fft.fftfreq(shape[1]) + 1j * fft.fftfreq(shape[0])[:, None])
    coarse = np.exp(-((abs(k) * blur) ** 2) / 2)
    place = (np.angle(k) / (2 * np.pi) - 1 / 4) * angles % angles  # a line's k lies across it
    wedge, shared = place.astype(int), spectrum * (coarse / angles).astype(np.float32)
    spline = BSpline.basis_element(np.arange(-2, 3))
    score = np.empty((angles, height, width), np.complex64)
    for n in range(angles):
        at = np.nonzero((wedge - n + 2) % angles < 4)
        piece = shared.copy()
        piece[at] += spectrum[at] * (1 - coarse[at]) * spline((place[at] - n + 2) % angles - 2)
        score[n] = fft.ifft2(piece, overwrite_x=True)[reach:, reach:][:height, :width]
    return score


def propagate(
    score: xr.DataArray, model: Model, direction: str = "sum", *, tol: float = TOL
) -> xr.DataArray:
    """The stationary field whose sources have the density `score`, on the same grid.

    A node of value 1 / (step² × 2π/angles) is the unit source of `solve`. The plane is unbounded,
    and the score 0 beyond its borders and where it is NaN.

    Args:
        score: Over x, y and theta, as `lift` and `Grid.field` make it. It may be complex.
        model: Any with a decay above 0.
        direction: "forward", "backward", or the "sum" or "product" of the two.
        tol: The relative l2 error to aim at.
    """
    require_choice("direction", direction, DIRECTIONS)
    require_ending(model)
    if not MIN_TOL <= require_positive("tol", tol) < 1:
        raise InputError(f"tol must be at least {MIN_TOL} and below 1; got {tol}")
    score, step = _on_grid(score), _step(score)
    zero = (score.sizes["theta"] - 1) // 2
    values = np.roll(score.values.T, -zero, axis=0)
    if np.isinf(values).any():
        raise InputError("the score has infinite values; set them to 0 or NaN")
    values = np.nan_to_num(
        values.astype(np.result_type(values, np.float32), copy=False), copy=False
    )
    half = len(values) // 2
    repeats = len(values) % 2 == 0 and np.array_equal(values[:half], values[half:])
    model, depth = model.in_units_of(step), max(_MARGIN - math.log(tol), 5.0)

    def field(backward: bool) -> np.ndarray:
        real, *imaginary = (
            propagated(
                model, part[: half if repeats else None], depth, backward=backward, half_in=repeats
            )
            for part in (values.real, values.imag)[: 1 + np.iscomplexobj(values)]
        )
        return step * (real + 1j * imaginary[0] if imaginary else real)

    result = field(direction == "backward")
    if direction in ("sum", "product"):
        reversible = repeats and model.operator.mirror_symmetric
        backward = np.roll(result, half, axis=0) if reversible else field(True)
        result = result + backward if direction == "sum" else result * backward
    return score.copy(data=np.roll(result, zero, axis=0).T)


def project(score: xr.DataArray, how: str = "integral") -> np.ndarray:
    """An image [row, column] from a score: its "integral" over theta, or its "max".

    Of a complex score these take the real part, and the size. A cake score's integral is the image.
    """
    require_choice("how", how, ("integral", "max"))
    values = _on_grid(score).values
    if how == "max":
        return np.fmax.reduce(abs(values) if np.iscomplexobj(values) else values, axis=2).T[::-1]
    return np.nansum(values.real, axis=2).T[::-1] * (2 * np.pi / values.shape[2])


def _on_grid(score: Any) -> xr.DataArray:
    """The score as [x, y, theta], each ascending, if its angles are a `Grid`'s."""
    if not isinstance(score, xr.DataArray) or set(score.dims) != set(DIMS):
        raise InputError(
            "a score is a DataArray over x, y and theta, as lift and Grid.field make it; got "
            f"{getattr(score, 'dims', type(score).__name__)}"
        )
    unsorted = [dim for dim in DIMS if (np.diff(score[dim]) < 0).any()]
    score = (score.sortby(unsorted) if unsorted else score).transpose(*DIMS)
    if not np.allclose(score["theta"], angle_nodes(score.sizes["theta"]), atol=1e-5):
        raise InputError("a score's angles must be equally spaced over (-π, π], with 0 among them")
    return score


def _step(score: xr.DataArray) -> float:
    steps = [abs(np.diff(np.sort(score[dim]))) for dim in "xy"]
    if min(score.shape) < 2 or not np.allclose(np.concatenate(steps), steps[0][0], rtol=1e-4):
        raise InputError(
            "a score needs 2 or more nodes along each axis, and one spacing in x and y"
        )
    return float(steps[0].mean())
