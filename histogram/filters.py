"""Compiled Gaussian derivatives. Images are [y, x]; results leave out the filter's reach."""

import math

import numpy as np

from rototrans.runtime.jit import kernel

_LIFT = np.float32(2**56)  # keeps the squares of faint gradients within single precision


def gaussian_taps(width: float, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gaussian and its derivative at 0..reach px, scaled so that a ramp gives its slope."""
    offset = np.arange(reach + 1.0)
    smooth = np.exp(-0.5 * (offset / width) ** 2)
    slope = offset * smooth
    smooth, slope = smooth / (2 * smooth.sum() - 1), slope / (2 * (offset * slope).sum())
    return smooth.astype(np.float32), slope.astype(np.float32)


@kernel(inline="always")
def _start(out: np.ndarray, weight: float, centre: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = weight * centre[i]


@kernel(inline="always")
def _add_sum(out: np.ndarray, weight: float, ahead: np.ndarray, behind: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += weight * (ahead[i] + behind[i])


@kernel(inline="always")
def _add_difference(out: np.ndarray, weight: float, ahead: np.ndarray, behind: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += weight * (ahead[i] - behind[i])


@kernel()
def gradient_strength(
    image: np.ndarray, smooth: np.ndarray, slope: np.ndarray, strength: np.ndarray
) -> None:
    """Fill `strength` with the gradient's length: NaN wherever the filter touches a NaN.

    Each component smooths first and differences second, with mirrored taps paired. A quarter turn
    then leaves every rounding as it was, and a flat region gives exactly 0.
    """
    reach = len(smooth) - 1
    support, width = 2 * reach + 1, strength.shape[1]
    along_x = np.empty((support, width), np.float32)  # the latest rows, smoothed along x
    along_y = np.empty(image.shape[1], np.float32)
    gx, gy = np.empty(width, np.float32), np.empty(width, np.float32)
    for top in range(len(image)):
        row, smoothed = image[top], along_x[top % support]
        _start(smoothed, smooth[0], row[reach:])
        for k in range(1, reach + 1):
            _add_sum(smoothed, smooth[k], row[reach + k :], row[reach - k :])
        y = top - reach
        if y < reach:
            continue
        _start(along_y, smooth[0], image[y])
        for k in range(1, reach + 1):
            _add_sum(along_y, smooth[k], image[y + k], image[y - k])
        _start(gx, slope[0], along_y[reach:])
        _start(gy, slope[0], along_x[y % support])
        for k in range(1, reach + 1):
            _add_difference(gx, slope[k], along_y[reach + k :], along_y[reach - k :])
            _add_difference(gy, slope[k], along_x[(y + k) % support], along_x[(y - k) % support])
        out = strength[y - reach]
        for i in range(width):
            u, v = _LIFT * gx[i], _LIFT * gy[i]
            out[i] = np.sqrt(u * u + v * v) * (np.float32(1) / _LIFT)


@kernel(fastmath=True)
def gradient_at(
    image: np.ndarray, smooth: np.ndarray, slope: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient at the given entries of the strength, in double precision."""
    reach = len(smooth) - 1
    gx, gy = np.empty(len(x)), np.empty(len(x))
    for i in range(len(x)):
        u, v = x[i] + reach, y[i] + reach
        sum_x = sum_y = 0.0
        for j in range(reach + 1):
            for k in range(reach + 1):
                right, left = np.uint64(u + k), np.uint64(u - k)
                up, down = np.uint64(v + j), np.uint64(v - j)
                rising = np.float64(image[up, right]) - np.float64(image[down, left])
                falling = np.float64(image[down, right]) - np.float64(image[up, left])
                sum_x += np.float64(smooth[j]) * slope[k] * (rising + falling) * (1 if j else 0.5)
                sum_y += np.float64(smooth[k]) * slope[j] * (rising - falling) * (1 if k else 0.5)
        gx[i], gy[i] = sum_x, sum_y
    return gx, gy


@kernel()
def _bilinear(field: np.ndarray, x: float, y: float) -> float:
    i, j = min(int(x), field.shape[1] - 2), min(int(y), field.shape[0] - 2)
    u, v = x - i, y - j
    below, above = field[j], field[j + 1]
    return (1 - v) * ((1 - u) * below[i] + u * below[i + 1]) + v * (
        (1 - u) * above[i] + u * above[i + 1]
    )


@kernel()
def peaks_across(
    strength: np.ndarray, x: np.ndarray, y: np.ndarray, gx: np.ndarray, gy: np.ndarray, tie: float
) -> np.ndarray:
    """Whether each entry is stronger than 1 px to either side. Of two equals, the darker is kept.

    The entries must have all eight neighbours.
    """
    peak = np.zeros(len(x), np.bool_)
    for i in range(len(x)):
        length = math.hypot(gx[i], gy[i])
        if length > 0:
            u, v, here = gx[i] / length, gy[i] / length, strength[y[i], x[i]]
            brighter = _bilinear(strength, x[i] + u, y[i] + v)
            darker = _bilinear(strength, x[i] - u, y[i] - v)
            peak[i] = here >= brighter * (1 - tie) and here > darker * (1 + tie)
    return peak
