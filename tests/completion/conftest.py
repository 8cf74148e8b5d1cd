import numpy as np
import pytest


@pytest.fixture
def circle():
    """Rows of (x, y, tangent), evenly spaced and anticlockwise."""

    def draw(count, radius, centre=(0, 0)):
        phi = 2 * np.pi * np.arange(count) / count
        x, y = centre[0] + radius * np.cos(phi), centre[1] + radius * np.sin(phi)
        return np.column_stack([x, y, phi + np.pi / 2])

    return draw
