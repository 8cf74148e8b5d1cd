"""What a user would write for the histogram, with no correction for extent or rotation."""

import numba
import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from rototrans.model.parameters import ANGLES, RADIUS

SIDE = 2 * RADIUS + 1


@numba.njit
def window_scan(x, y, angle, height, width, counts):
    """The paper's count: look at every pixel of every edge's window. counts is [θ, dy, dx, θ']."""
    labels = np.full((height, width), -1, np.int8)
    for i in range(len(x)):
        labels[y[i], x[i]] = angle[i]
    for i in range(len(x)):
        for v in range(max(0, y[i] - RADIUS), min(height, y[i] + RADIUS + 1)):
            for u in range(max(0, x[i] - RADIUS), min(width, x[i] + RADIUS + 1)):
                if labels[v, u] >= 0 and (u != x[i] or v != y[i]):
                    counts[angle[i], v - y[i] + RADIUS, u - x[i] + RADIUS, labels[v, u]] += 1


def scipy_histogram(files, quantile):
    """SciPy filters, a k-d tree and bincount. Each pair is found once, and rotated at the end."""
    counts = np.zeros(SIDE * SIDE * ANGLES * ANGLES, np.int64)
    for file in files:
        image = np.fromfile(file, ">u2").reshape(1024, 1536)[:0:-1, 2:-2].astype(np.float32)
        gx = ndimage.gaussian_filter(image, 1, order=(0, 1), radius=3)[3:-3, 3:-3]
        gy = ndimage.gaussian_filter(image, 1, order=(1, 0), radius=3)[3:-3, 3:-3]
        strength = np.hypot(gx, gy)
        y, x = np.nonzero(strength > np.quantile(strength, quantile))
        angle = np.rint(np.arctan2(gx[y, x], -gy[y, x]) * ANGLES / (2 * np.pi)).astype(int) % ANGLES
        tree = cKDTree(np.column_stack([x, y]))
        i, j = tree.query_pairs(RADIUS, p=np.inf, output_type="ndarray").T
        cell = ((x[j] - x[i] + RADIUS) * SIDE + y[j] - y[i] + RADIUS) * ANGLES + angle[i]
        counts += np.bincount(cell * ANGLES + angle[j], minlength=len(counts))
    counts = counts.reshape(SIDE, SIDE, ANGLES, ANGLES)
    counts = counts + counts[::-1, ::-1].swapaxes(2, 3)
    histogram = np.zeros((SIDE, SIDE, ANGLES))
    dx, dy = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    for step in range(ANGLES):
        turned = (dx + 1j * dy) * np.exp(-2j * np.pi * step / ANGLES)
        u, v = np.rint(turned.real).astype(int), np.rint(turned.imag).astype(int)
        inside = np.maximum(abs(u), abs(v)) <= RADIUS
        pairs = np.roll(counts[:, :, step][inside], -step, axis=1)
        np.add.at(histogram, (u[inside] + RADIUS, v[inside] + RADIUS), pairs)
    return histogram, counts.sum() // 2
