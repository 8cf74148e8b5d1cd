"""The prior on contours: the random walk, and the travel time below which paths do not count."""

import math
from dataclasses import dataclass

import numpy as np

from rototrans.model.errors import InputError, require_positive
from rototrans.model.parameters import Model
from rototrans.solvers.spectral import require_decay

LONGEST_LOOP = 64  # links; Krylov's work grows as the square of this


@dataclass(frozen=True)
class Prior:
    """The long part of the propagator, P = ∫ exp(-t A) dt over t > cutoff."""

    model: Model
    cutoff: float

    def __post_init__(self) -> None:
        require_decay(self.model)
        if require_positive("cutoff", self.cutoff) * self.model.decay > 50:
            raise InputError(
                f"with decay {self.model.decay:g}, no contour lasts as far as the cut-off of "
                f"{self.cutoff:.3g}; lower either, or give no model"
            )


def stride(count: int) -> int:
    """How many spots one link passes along a loop of `count` spots."""
    return max(1, round(count / LONGEST_LOOP))


def fitted_prior(loop: np.ndarray, spot_width: float = 0.0) -> Prior:
    """The prior under which the spots loop[n, 2], in this order, are a typical contour."""
    z, hop = loop[:, 0] + 1j * loop[:, 1], stride(len(loop))
    chords = np.roll(z, -hop) - z
    turns = np.angle(np.roll(chords, -hop) / chords)
    lengths = np.abs(chords) / np.sinc((turns + np.roll(turns, hop)) / (4 * np.pi))  # of arcs
    spacing = lengths.mean()
    # A link that passes several spots must be free to end on the next one too.
    scatter = max(lengths.std(), spacing * (hop - 1) / hop**2)
    width = 0.09 * spacing + 0.25 * scatter
    width = min(math.hypot(width, spot_width), 0.2 * spacing)
    cutoff = max(min(lengths.min(), spacing - scatter), 0.45 * spacing)
    mean_excess = max(spacing - cutoff, (lengths.max() - cutoff) / 4, width)
    bending = max(np.mean(turns**2), np.max(turns**2) / 8, 0.08)
    width = min(width, cutoff / 3.5)
    return Prior(Model(math.sqrt(bending / spacing), 1 / mean_excess, width), float(cutoff))


def stroke_prior(spacing: float) -> Prior:
    """A broad prior, for an image that has no spacing to measure."""
    return Prior(Model(math.sqrt(0.12 / spacing), 2 / spacing, spacing / 5, 0.3), 0.8 * spacing)
