"""The prior of the eigenproblem: the walk, and the travel time below which paths do not count."""

from dataclasses import dataclass, replace

import numpy as np

from rototrans.completion.spots import usual_gap
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, LimitError
from rototrans.spectral.green import require_decay

MAX_SPAN = 400  # source widths over which the field falls by a factor e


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

    def reach(self, depth: float) -> float:
        """The distance over which P falls by exp(-depth)."""
        return self.model.operator.travel(self.cutoff, depth) + self.model.operator.reach(depth)


def spaced_prior(spacing: float) -> Prior:
    """The prior for spots about `spacing` apart, whose contour turns by 0.4 rad at each."""
    return Prior(Model(0.4, 6.0, 0.13, 0.25).in_units_of(1 / spacing), 0.88 * spacing)


def suited_model(xy: np.ndarray) -> Model:
    """A model for these spots, of which a user may want to change a parameter or two."""
    return spaced_prior(usual_gap(xy)).model


def given_prior(model: Model, cutoff: float) -> Prior:
    """The model, with a source that suits the distance that paths cover by the cut-off.

    A wider source would blur the cut-off away. A narrower one costs much and adds little.
    """
    if (distance := model.speed * cutoff or model.operator.travel(cutoff, 1)) == 0:
        raise InputError("with speed = 0 and no diffusion in the plane, no contour leaves its spot")
    finest = 15 if model.operator.local else 7  # corners damp few harmonics, and cost far more
    width = min(max(model.source_width, distance / finest), distance / 3)
    prior = Prior(replace(model, source_width=width), cutoff)
    if (reach := model.operator.reach(1)) > MAX_SPAN * width:
        raise LimitError(
            f"a cutoff of {cutoff:.3g} is too short beside the model's reach of {reach:.3g}, "
            "since the source must be narrower still; raise cutoff or decay"
        )
    return prior


def lattice_prior(prior: Prior) -> Prior:
    """The lattice's spacing follows the source's width, and need not be far below the cut-off."""
    width = max(prior.model.source_width, prior.model.speed * prior.cutoff / 6, 1.5)
    return Prior(replace(prior.model, source_width=width), prior.cutoff)


def stroke_prior(spacing: float) -> Prior:
    """A broad prior, for an image that has no spacing to measure."""
    return Prior(Model(0.35, 2.0, 0.2, 0.3).in_units_of(1 / spacing), 0.8 * spacing)
