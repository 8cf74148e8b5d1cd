"""Enhancing lines: what the model's contours gather along them, times each pixel's own contrast."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from rototrans.lines.planes import Plane, enlarged, read_plane, require_widths
from rototrans.lines.survey import MAD, survey
from rototrans.lines.tiles import Window, by_tiles
from rototrans.model.parameters import Model
from rototrans.model.ridge_filters import FilterBank, correlator
from rototrans.runtime.parallel import Comm, Serial
from rototrans.runtime.progress import Progress, silent
from rototrans.spectral.convolution import propagated, require_ending


class Recipe(NamedTuple):
    """The constants of the method. Lengths are in line widths, and levels in the noise's spread."""

    fine: float  # the width of the narrowest filter
    ratio: float  # of each of the three filters' widths to the last one's
    fine_length: float  # the narrowest filter's standard deviation along the line
    length: float  # the others'
    middle_weight: float  # of the second filter, beside 1 for the narrowest
    coarse_weight: float
    texture: float  # the power of the local spread by which the score is divided
    threshold: float  # below which the score is no source of contours
    sigma: float
    decay: float
    blur: float  # of the pixel's own contrast
    slope: float  # how far away contrast still counts for a pixel
    contrast_floor: float
    support_floor: float
    others: float  # the weight of the mean over orientations, beside 1 for the largest

    def model(self, width: float) -> Model:
        """For lines `width` px wide. The filters have blurred enough, so its source is narrow."""
        return Model(self.sigma / math.sqrt(width), self.decay / width, width / 10, 0.1)


# `benchmarks/lines.py tune` finds these, for images whose noise is as below beside their lines.
CLEAR = Recipe(0.33, 2.5, 0.99, 1.69, 0.78, 0.05, 0.86, 1.8, 0.257, 0.9, 0.2, 0.61, 5.6, 0.1, 0.2)
NOISY = Recipe(0.42, 2.0, 0.85, 2.0, 1.69, 0.1, 0.9, 1.38, 0.18, 0.78, 0.275, 0.2, 4.5, 0.17, 0.2)
NOISE = (0.12, 0.28)

ORIENTATIONS = 12
_DEPTH = 4.5
_WORKING_WIDTH = 4.0  # px; an image is shrunk as far as leaves its lines this wide
_NARROWEST = 2.0  # px, as thinner lines spread over two pixels
_BACKGROUND = 4.0  # line widths; whatever is wider is no line
_NEIGHBOURHOOD = 5.5  # line widths, over which the local spread is taken
_LEAST_NOISE = 0.03  # of the lines' contrast, which is assumed even of a drawing
_STEP = 3.0  # of the noise; a background that rises by less than twice this has no step
_SAMPLE = 3000  # pixels


def enhance(
    image: Any,
    dark: bool = True,
    *,
    width: float | Sequence[float] | None = None,
    model: Model | None = None,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
    comm: Comm = None,
    progress: Progress = silent,
) -> np.ndarray:
    """An array [row, column] that is large on the image's lines, and near 0 elsewhere.

    It grows in proportion to a line's contrast, where the image's white is 1.

    Args:
        image: A file or an array. Transparent, masked and NaN pixels are left out, and give 0.
        dark: Whether the lines are darker than their background.
        width: The lines' typical full width, in px; by default `line_width` measures it. It covers
            lines from about a third as wide to twice as wide. Give several for a wider range.
        model: How the lines run, in px. By default it follows their width and the noise.
        within: A mask, as a file or array. Pixels at which it is 0 are left out.
        channel, frame: As for `read_image`.
        comm: Ranks that all make this call, and share a large image. By default none.
        progress: Told of each tile.
    """
    plane = read_plane(image, dark, within, channel=channel, frame=frame)
    return enhanced(plane, width, lambda suited: model or suited, comm or Serial(), progress)[0]


def enhanced(
    plane: Plane,
    width: float | Sequence[float] | None,
    choose: Callable[[Model], Model],
    comm: Comm,
    progress: Progress = silent,
) -> tuple[np.ndarray, list[float]]:
    """`enhance` of a plane, and the widths that it used. `choose` may replace the default model."""
    widths = None if width is None else require_widths(width, plane)
    found, result = survey(plane), np.zeros(plane.values.shape, np.float32)
    widths = widths or [found.width]
    for size in np.maximum(widths, _NARROWEST).tolist() if plane.unit else ():
        factor = max(int(size / _WORKING_WIDTH), 1)
        small = plane.shrunk(factor)
        recipe = suited_recipe(noise_ratio(small, found.contrast, size / factor))
        require_ending(model := choose(recipe.model(size)))
        model = model.in_units_of(factor)
        lines = follow_recipe(small, size / factor, found.contrast, recipe, model, comm, progress)
        np.maximum(result, enlarged(lines, factor, result.shape), out=result)
    if plane.hidden is not None:
        result[plane.hidden] = 0
    return result[::-1] * np.float32(plane.unit), widths


def noise_ratio(plane: Plane, contrast: float, width: float) -> float:
    """The spread of a narrow filter's response, over the lines' contrast."""
    bank = FilterBank([width / 3], angles=2, elongation=1)
    spread = _spread(plane, np.stack([bank.taps(width / 3, theta) for theta in bank.thetas]))
    return spread / contrast if contrast else math.inf


def suited_recipe(noise: float) -> Recipe:
    """Between `CLEAR` and `NOISY`, as the `noise_ratio` is between theirs."""
    share = np.interp(math.log(max(noise, NOISE[0])), np.log(NOISE), [0, 1])
    return Recipe(*np.multiply(CLEAR, np.divide(NOISY, CLEAR) ** share).tolist())


def follow_recipe(
    plane: Plane,
    width: float,
    contrast: float,
    recipe: Recipe,
    model: Model,
    comm: Comm,
    progress: Progress = silent,
) -> np.ndarray:
    """The enhanced plane [y, x], for lines of this width and contrast."""
    least = max(_LEAST_NOISE * contrast, 1e-5)
    detail, own, own_noise = _foreground(plane, width, recipe, least)
    taps = _taps(width, recipe)
    noise = max(_spread(detail, taps), least)

    def work(window: Window) -> np.ndarray:
        correlate = correlator(detail.values[window], len(taps[0]) // 2)
        score = np.stack([correlate(one / noise) for one in taps])
        seen = np.float32(1) if plane.hidden is None else ~plane.hidden[window]
        score *= seen * _local_spread(score, seen, width) ** np.float32(-recipe.texture)
        score -= recipe.threshold
        np.maximum(score, 0, out=score)
        # Forward plus backward. A mirror-symmetric model's backward field is the forward one at
        # θ + π, and any other's is that of the opposite curvature.
        gather = partial(propagated, model, score, _DEPTH, half_in=True, half_out=True)
        field = gather()
        field += field if model.operator.mirror_symmetric else gather(backward=True)
        field *= model.decay
        support = np.maximum(field.max(axis=0) + recipe.others * field.mean(axis=0), 0)
        return np.sqrt((support + recipe.support_floor) * own[window] * (noise * own_noise))

    margin = len(taps[0]) // 2 + math.ceil(_NEIGHBOURHOOD * width + model.operator.reach(_DEPTH))
    return by_tiles(work, plane.values.shape, margin, comm, progress)


def _taps(width: float, recipe: Recipe) -> np.ndarray:
    """[orientation, y, x]: line filters of three widths, summed."""
    sizes = recipe.fine * width * recipe.ratio ** np.arange(3)
    lengths = width * np.array([recipe.fine_length, recipe.length, recipe.length])
    weights = np.array([1, recipe.middle_weight, recipe.coarse_weight])
    banks = [
        FilterBank([size], ORIENTATIONS, max(length / math.hypot(size / 2, 0.5), 1))
        for size, length in zip(sizes, lengths, strict=True)
    ]
    reach = max(bank.reach for bank in banks)
    taps = np.zeros((ORIENTATIONS, 2 * reach + 1, 2 * reach + 1), np.float32)
    for bank, weight in zip(banks, weights / weights.sum(), strict=True):
        inner = slice(reach - bank.reach, reach + bank.reach + 1)
        taps[:, inner, inner] += weight * np.stack(
            [bank.taps(bank.widths[0], t) for t in bank.thetas]
        )
    return taps


def _foreground(
    plane: Plane, width: float, recipe: Recipe, least: float
) -> tuple[Plane, np.ndarray, float]:
    """The plane less its background, each pixel's contrast in units of its noise, and that noise.

    The background is the highest that squares wider than any line can be raised from below. It
    follows steps and slopes. Squares may overhang the border and hidden pixels, so that what lies
    along these is background too.
    """
    reach = round(_BACKGROUND * width / 2)
    smooth = ndimage.gaussian_filter(plane.values, recipe.blur * width, truncate=3)
    lower = smooth if plane.hidden is None else np.where(plane.hidden, np.float32(2), smooth)
    lower = ndimage.grey_opening(np.pad(lower, reach, constant_values=2), 2 * reach + 1)
    lower, where = np.minimum(lower[reach:-reach, reach:-reach], smooth), plane.sample(10 * _SAMPLE)
    above = smooth - lower
    rise = ndimage.morphological_gradient(lower, 2 * math.ceil(2 * recipe.blur * width) + 1)
    # Noise leaves the squares' outlines in the background. Steps are higher, and are kept.
    lower -= _local_mean(lower, width)
    limit = np.median(above[where])
    above += np.clip(lower, -limit, limit, out=lower)
    del lower
    middle = np.median(above[where])
    above -= middle
    noise = max(MAD * float(np.median(abs(above[where]))), least)
    detail = np.subtract(plane.values, smooth, out=smooth)
    # What blurring took from a step in the background is at most half its height, and is no line.
    rise = np.maximum(rise / 2 - _STEP * noise, 0, out=rise)
    detail -= np.clip(detail, -rise, rise)
    del rise
    detail += above
    if plane.hidden is not None:
        detail[plane.hidden] = above[plane.hidden] = 0
    above /= noise
    padded = np.pad(above, 1, "edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    del padded
    above += np.sqrt(dx * dx + dy * dy) * (recipe.slope * width / 2) + recipe.contrast_floor
    above += np.sqrt(above * above + 1)
    return Plane(detail, plane.hidden), np.divide(above, 2, out=above), noise


def _spread(plane: Plane, taps: np.ndarray) -> float:
    """The standard deviation of the responses to taps[filter, y, x], but for the few on lines."""
    padded = np.pad(plane.values, len(taps[0]) // 2, "symmetric")
    patches = sliding_window_view(padded, taps.shape[1:])[plane.sample(_SAMPLE)]
    return MAD * float(
        np.median(abs(np.tensordot(patches, taps.astype(np.float32), ((1, 2), (1, 2)))))
    )


def _local_spread(score: np.ndarray, seen: Any, width: float) -> np.ndarray:
    """The score's spread near each pixel, where the whole image's is 1."""
    size = np.zeros(score.shape[1:], np.float32)
    for plane in score:
        size += np.minimum(abs(plane), 2.5)
    # A normal distribution's mean size is 0.8. Hidden pixels count as typical ones.
    size = np.where(seen, size / np.float32(0.8 * len(score)), np.float32(1))
    return np.maximum(_local_mean(size, width), 0.5)


def _local_mean(values: np.ndarray, width: float) -> np.ndarray:
    side = 2 * round(_NEIGHBOURHOOD * width / 2) + 1
    return ndimage.uniform_filter(ndimage.uniform_filter(values, side), side)
