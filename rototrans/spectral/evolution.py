"""The time-dependent equation ∂p/∂t = -A p, solved exactly at each frequency."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

from rototrans.model.grid import Grid
from rototrans.model.operator import Operator
from rototrans.model.parameters import Model
from rototrans.runtime.errors import LimitError, require_positive
from rototrans.spectral.bands import Band
from rototrans.spectral.green import point_blobs, to_tolerance
from rototrans.spectral.harmonics import highest_order, real_blocks
from rototrans.spectral.synthesis import add_band

_TABLE_ENTRIES = 10_000_000  # past this, several short steps stand in for one long one


class Evolution:
    """exp(-time A) at any frequency up to `top`, to a relative error of exp(-depth).

    The direction of k enters only through a phase, and the matrices are entire functions of |k|.
    So they are interpolated from a few Chebyshev nodes in each of a row of panels.
    """

    def __init__(
        self, operator: Operator, time: float, top: float, highest: int, depth: float
    ) -> None:
        order = int(2 + depth / 3)
        # Interpolating exp(i k time) on a panel of width h errs by 2 (h time / 4)^order / order!.
        widest = 4 * (math.exp(-depth) * math.factorial(order) / 2) ** (1 / order)
        # Diffusion's Gaussian in k is a sum of such waves, out to the distance that it covers.
        flight, spread = abs(operator.speed) * time, 2 * depth * operator.widest_spreading * time
        panel_entries = order * (4 if operator.mirror_symmetric else 8) * (highest + 1) ** 2
        self.repeats = math.ceil(top * flight / widest * panel_entries / _TABLE_ENTRIES + 1e-9)
        if panel_entries > 10 * _TABLE_ENTRIES:
            raise LimitError(
                f"the time-dependent equation would need {highest:,} harmonics in theta, too many "
                "to hold; raise sigma, alpha or the source's widths, or shorten the time"
            )
        time /= self.repeats
        distance = flight / self.repeats + math.sqrt(spread / self.repeats)
        panels = max(math.ceil(top * distance / widest), 1)
        self.width = top / panels
        nodes = np.polynomial.chebyshev.chebpts1(order)
        self.to_nodes = np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, order - 1))
        k = (np.arange(panels)[:, None] + (nodes + 1) / 2) * self.width
        half = expm(-time / 2 * real_blocks(operator, k.ravel(), highest))
        table = np.stack([half, half @ half]).reshape(2, panels, order, *half.shape[1:])
        # [panel, half or whole step, block, row, node and column]
        self.table = table.transpose(1, 0, 3, 4, 2, 5).reshape(panels, 2, *half.shape[1:3], -1)

    def __call__(self, k: np.ndarray, values: np.ndarray, legs: Sequence[int] = (2,)) -> np.ndarray:
        """values[m, frequency] after each of `legs` further half steps, as [leg, m, frequency]."""
        highest, radius = len(values) // 2, np.abs(k)
        by_radius = np.argsort(radius)
        place = radius[by_radius] / self.width
        panel = np.minimum(place.astype(int), len(self.table) - 1)
        weights = np.polynomial.chebyshev.chebvander(
            2 * (place - panel) - 1, len(self.to_nodes) - 1
        )
        weights = np.repeat(weights @ self.to_nodes, 2, axis=0).T  # real, imaginary
        weights = np.ascontiguousarray(weights, values.real.dtype)

        turn = np.ones((highest + 1, len(k)), complex)
        turn[1:] = np.exp(1j * np.angle(k[by_radius]))
        np.cumprod(turn, axis=0, out=turn)
        quarter = 1j ** (np.arange(highest + 1)[:, None] % 4)
        up, down = ((phase * quarter).astype(values.dtype) for phase in (turn, turn.conj()))
        ahead, behind = values[highest:, by_radius] * up, values[highest::-1, by_radius] * down
        parts = np.empty((len(legs), 2, highest + 1, len(k)), values.dtype)
        parts[0] = ahead + behind, 1j * (ahead - behind)

        edges = 2 * np.searchsorted(panel, np.arange(len(self.table) + 1))
        flat = parts.view(weights.dtype).reshape(len(legs), *self.table.shape[2:4], 2 * len(k))
        for matrices, start, stop in zip(self.table, edges, edges[1:], strict=False):
            matrices = matrices.astype(weights.dtype, copy=False)
            for first in range(start, stop, 256):
                span = slice(first, min(first + 256, stop))
                state = flat[0, ..., span]
                for leg, halves in enumerate(legs):
                    whole, half = divmod(halves * self.repeats, 2)
                    for step in [1] * whole + [0] * half:
                        spread = state[:, None] * weights[:, None, span]
                        state = matrices[step] @ spread.reshape(len(state), -1, state.shape[2])
                    flat[leg, ..., span] = state

        result = np.empty((len(legs), *values.shape), values.dtype)
        parts[:, 1] *= -1j
        np.multiply(parts[:, 0] + parts[:, 1], up.conj() / 2, out=result[:, highest:])
        np.multiply(parts[:, 0] - parts[:, 1], down.conj() / 2, out=result[:, highest::-1])
        return result.take(np.argsort(by_radius), axis=2)


def travel_reach(model: Model, time: float, depth: float) -> float:
    """The distance past which the density at `time` is below exp(-depth), in px."""
    time = require_positive("time", time, or_zero=True)
    return model.operator.travel(time, depth) + math.sqrt(depth) * model.source_width


def transient_field(
    model: Model, grid: Grid, points: np.ndarray, time: float, tol: float
) -> tuple[np.ndarray, float]:
    """The density [x, y, theta] at `time`, and its estimated relative l2 error.

    At time 0 it is delta for each unit weight among `points`, rows of (x, y, theta, weight).
    """
    time = require_positive("time", time, or_zero=True)
    lasting, width = model.operator.lasting, model.source_width

    def gain(k: np.ndarray) -> np.ndarray:
        return 2 * np.exp(-((k * width) ** 2) / 4)  # the blobs hold delta/2

    def attempt(depth: float) -> tuple[np.ndarray, float]:
        blobs, reach = point_blobs(model, points, depth), travel_reach(model, time, depth)

        def highest(top: float) -> int:
            k = top * np.linspace(0.1, 0.9, 9)
            return highest_order(lasting, k, depth + np.log(gain(k)), blobs.profile(), reach)

        def survives(k: float) -> bool:
            matrices = expm(-time * real_blocks(lasting, np.array([k]), highest(k)))
            return bool(gain(np.array(k)) * np.linalg.norm(matrices[0, 0], 2) > math.exp(-depth))

        top = 2 * math.sqrt(depth) / width
        while not survives(0.8 * top):
            top *= 0.8
        band = Band(top, gain, reach, highest(top), truncated=True)
        evolve = Evolution(lasting, time or 1e-300, top, band.highest, depth + 3)
        field = np.zeros(grid.shape)
        return field, add_band(field, grid, band, blobs, evolve)

    density, error = to_tolerance(attempt, tol)
    return density * math.exp(-model.decay * time), error
