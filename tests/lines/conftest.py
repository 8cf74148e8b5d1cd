import numpy as np
import pytest


@pytest.fixture(scope="session")
def stroke():
    """The ink [row, column] of straight strokes between points (x, y), with y up."""

    def draw(shape, *segments, width=3.0):
        y, x = np.indices(shape)
        z, ink = x + 1j * (shape[0] - 1 - y), np.zeros(shape)
        for start, stop in segments:
            a, b = complex(*start), complex(*stop)
            local = (z - a) * abs(b - a) / (b - a)
            along = np.clip(np.minimum(local.real, abs(b - a) - local.real) + 0.5, 0, 1)
            ink = np.maximum(ink, along * np.clip(width / 2 + 0.5 - abs(local.imag), 0, 1))
        return ink

    return draw


@pytest.fixture(scope="session")
def ring():
    """The ink of a circle in the middle of a square, and each pixel's angle round it."""

    def draw(size, radius, width):
        y, x = np.indices((size, size)) - (size - 1) / 2
        return np.clip(width / 2 + 0.5 - abs(np.hypot(x, y) - radius), 0, 1), np.arctan2(-y, x)

    return draw
