"""The prior on contours: the random walk, and the travel time below which paths do not count."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rototrans.completion.spots import Spots
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError
from rototrans.spectral.green import require_decay

LONGEST_LOOP = 64  # links; Krylov's work grows as the square of this


@dataclass(frozen=True)
class Prior:
    """The long part of the propagator, P = ∫ exp(-t A) dt over t > cutoff."""

    model: Model
    cutoff: float

    def __post_init__(self) -> None:
        require_decay(self.model)
        self.model.refuse("the eigenproblem", "curvature")  # its sink is its source reversed
        if self.cutoff * self.model.decay > 50:
            raise InputError(
                f"with decay {self.model.decay:g}, no contour lasts as far as the cut-off of "
                f"{self.cutoff:.3g}; lower either, or give no model"
            )

    def loosened(self) -> "Prior":
        """The prior with twice the freedom to turn, and three times as much to travel."""
        sigma, decay, angle = self.model.sigma, self.model.decay, self.model.source_angle
        looser = replace(self.model, sigma=2 * sigma, decay=decay / 3, source_angle=2 * angle)
        return Prior(looser, self.cutoff)


def stride(count: int) -> int:
    """How many spots one link passes along a loop of `count` spots."""
    return max(1, round(count / LONGEST_LOOP))


def fitted_prior(loop: Spots, spot_width: float = 0.0, cutoff: float | None = None) -> Prior:
    """The prior under which the spots of `loop`, in this order, are a typical contour."""
    z, hop = loop.xy @ [1, 1j], stride(len(loop.xy))
    chords = np.roll(z, -hop) - z
    turns = np.angle(np.roll(chords, -hop) / chords)
    lengths = np.abs(chords) / np.sinc((turns + np.roll(turns, hop)) / (4 * np.pi))  # of arcs
    spacing = lengths.mean()
    # A link that passes several spots must be free to end on the next one too.
    scatter = max(lengths.std(), spacing * (hop - 1) / hop**2)
    width = 0.135 * spacing + 0.2 * scatter
    width = min(math.hypot(width, spot_width), 0.2 * spacing)
    cutoff = cutoff or max(min(lengths.min(), spacing - scatter), 0.45 * spacing)
    mean_excess = max(spacing - cutoff, (lengths.max() - cutoff) / 4, width)
    bending = max(np.mean(turns**2), np.max(turns**2) / 8, 0.08)
    angle = Model.source_angle
    if loop.theta is not None:  # how far the edges stray from the tangents of the loop
        slants = (
            np.angle(np.exp(2j * (loop.theta - np.angle(chords) + np.roll(turns, hop) / 2))) / 2
        )
        angle = max(angle, 1.4 * np.sqrt(np.mean(slants**2)), np.abs(slants).max() / 2)
    model = Model(math.sqrt(bending / spacing), 1 / mean_excess, min(width, cutoff / 3.5), angle)
    return Prior(model, float(cutoff))


def given_prior(model: Model, cutoff: float) -> Prior:
    """The user's model, with a source that suits the cut-off.

    A wider source would blur the cut-off away. A narrower one costs much and adds little.
    """
    width = min(max(model.source_width, cutoff / 15), cutoff / 3)
    return Prior(replace(model, source_width=width), cutoff)


def lattice_prior(prior: Prior) -> Prior:
    """The lattice's spacing follows the source's width, and need not be far below the cut-off."""
    width = max(prior.model.source_width, prior.cutoff / 6, 1.5)
    return Prior(replace(prior.model, source_width=width), prior.cutoff)


def stroke_prior(spacing: float) -> Prior:
    """A broad prior, for an image that has no spacing to measure."""
    return Prior(Model(math.sqrt(0.12 / spacing), 2 / spacing, spacing / 5, 0.3), 0.8 * spacing)
