"""The group SE(2) of rows (x, y, theta). y points up; theta turns anticlockwise from +x."""

import numpy as np
from numpy.typing import ArrayLike

REVERSAL = np.array([-1.0, 1.0, -1.0])  # takes a path from the origin to one that arrives there


def wrap_angle(theta: ArrayLike) -> np.ndarray:
    """The same angle in (-π, π]."""
    return np.pi - np.mod(np.pi - np.asarray(theta, dtype=float), 2 * np.pi)


def compose(motion: ArrayLike, points: ArrayLike) -> np.ndarray:
    """Turn `points` about the origin by the motion's angle, then shift them by its (x, y)."""
    x0, y0, turn = np.moveaxis(np.asarray(motion, dtype=float), -1, 0)
    x, y, theta = np.moveaxis(np.asarray(points, dtype=float), -1, 0)
    cos, sin = np.cos(turn), np.sin(turn)
    return np.stack([x0 + cos * x - sin * y, y0 + sin * x + cos * y, wrap_angle(theta + turn)], -1)


def inverse(motion: ArrayLike) -> np.ndarray:
    """The motion that undoes `motion`."""
    x, y, theta = np.moveaxis(np.asarray(motion, dtype=float), -1, 0)
    cos, sin = np.cos(theta), np.sin(theta)
    return np.stack([-cos * x - sin * y, sin * x - cos * y, wrap_angle(-theta)], -1)


def relative(reference: ArrayLike, points: ArrayLike) -> np.ndarray:
    """`points` as seen from `reference`, which becomes (0, 0, 0)."""
    return compose(inverse(reference), points)
