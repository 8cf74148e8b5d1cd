"""A histogram, the bins to compare and the model's free parameters: what a fit minimises."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rototrans.fitting.bins import (
    Bins,
    bin_weights,
    check_histogram,
    count_weights,
    default_radius,
    from_images,
    radii,
)
from rototrans.fitting.free_parameters import parameter_space, require_names
from rototrans.fitting.measurement import Measured, as_measured, finer
from rototrans.fitting.options import BACKGROUNDS, BOUNDS, DEFAULT_PROTOCOL, DETECTOR, PROTOCOLS
from rototrans.fitting.pair_field import PairField
from rototrans.fitting.search import Space
from rototrans.histogram.result import Histogram
from rototrans.model.parameters import DEFAULT_BOUNDARY, DEFAULT_TOL, Model
from rototrans.runtime.errors import InputError, require_choice, require_positive
from rototrans.runtime.parallel import Comm
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.family import Family
from rototrans.solvers.reduction import sweep
from rototrans.solvers.request import check_request

LEAST_DECAY = 1e-3  # below it the field's level grows without bound, and is left to a background


class FitProblem:
    """density ≈ scale × (the model's forward + backward field) + background, by least squares.

    Collective if it has to sweep. An argument left at None takes the protocol's value.

    Args:
        protocol: "default", or "paper": Neumann finite elements, alpha 2, no decay, no background,
            equal weights on every bin but the slice theta = 0, and sigma in steps of 0.01.
        background: "angle" (one constant for each |theta|), "clustered" (that, and a smooth
            function of distance), "constant" or "none".
        inner_radius, outer_radius: The ring of bins to fit, in px.
        mask: True for the bins to fit, in place of the protocol's ring and slices.
        weights: Factors on the bins' residuals, in place of the protocol's. Like `mask`, a
            DataArray or an array indexed [x, y, theta] or [x, y].
        detected: Whether an edge filter found the edges, so that its errors are to be fitted too.
            By default the histogram says.
        fixed: Values of the parameters that are not fitted.
        free: The parameters to fit beside sigma. By default all that the method can.
        bounds: (low, high) for free parameters.
        method: "spectral" can free every parameter. "fem" frees sigma alone, and takes its fields
            from `sweep` with `boundary` and `tol`.
        family: The result of a `sweep`, whose fields are used as they are, in place of `method`.
    """

    space: Space
    field: Callable[[Measured], np.ndarray]  # at one bin of each orbit
    _basis: np.ndarray

    def __init__(
        self,
        histogram: Histogram,
        *,
        protocol: str = DEFAULT_PROTOCOL,
        background: str | None = None,
        inner_radius: float | None = None,
        outer_radius: float | None = None,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        detected: bool | None = None,
        fixed: Mapping[str, float] | None = None,
        free: Iterable[str] | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        method: str | None = None,
        boundary: str = DEFAULT_BOUNDARY,
        tol: float = DEFAULT_TOL,
        family: Family | None = None,
        comm: Comm = None,
        progress: Progress = silent,
    ) -> None:
        require_choice("protocol", protocol, tuple(PROTOCOLS))
        self.histogram, self.protocol, rules = histogram, protocol, PROTOCOLS[protocol]
        self.grid, self.density = check_histogram(histogram)
        self.background, self.method = background or rules.background, method or rules.method
        require_choice("background", self.background, tuple(BACKGROUNDS))
        check_request(Model(), self.grid, self.method, boundary, tol)
        self.binned = histogram.settings is not None
        self.polarity = histogram.settings is None or histogram.settings.polarity

        if inner_radius is None:
            inner_radius = default_radius(histogram, rules) if mask is None else 0.0
        self.inner_radius = require_positive("inner_radius", inner_radius, or_zero=True)
        self.outer_radius = math.inf
        if outer_radius is not None:
            self.outer_radius = require_positive("outer_radius", outer_radius)
        self.detected = from_images(histogram) if detected is None else bool(detected)
        if weights is None:
            weights = 1.0 if rules.literal else count_weights(histogram, self.detected)
        self._weights = bin_weights(histogram.density, rules, mask, weights)

        held = {"alpha"} if rules.literal else set()
        held |= set(DETECTOR) if rules.literal or not self.detected else set()
        held |= set() if self.polarity else {"twin_share"}
        self.family, self._swept = family, family is not None or self.method == "fem"
        usual = [name for name in BOUNDS if name not in held]
        self._space = parameter_space(
            self.grid, fixed or {}, free, bounds or {}, usual, self._swept, family
        )
        if rules.literal and self._swept and any(getattr(self._space.base, n) for n in DETECTOR):
            raise InputError(f"the paper's protocol cannot take {' or '.join(DETECTOR)}")
        self.bounded = tuple(bounds or ())
        if family is not None:
            self.method = family.method
        self._choose_bins()  # before the sweep, so that a bad mask is refused at once
        self._prepare_fields(boundary=boundary, tol=tol, comm=comm, progress=progress)

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The free parameters, in the order that `residual` takes them, with their bounds."""
        return dict(self.space.bounds)

    @property
    def start(self) -> dict[str, float]:
        """Values of the free parameters at which to start an optimiser."""
        model = self.space.model(self.space.vector(self.space.base))
        return {name: getattr(model, name) for name in self.space.bounds}

    def residual(self, parameters: Mapping[str, Any] | ArrayLike) -> np.ndarray:
        """weight × (model - density) in each fitted bin, over the norm of weight × density.

        Scale and background take their best values. `parameters` is a vector in the order of
        `bounds`, or maps names to values, as lmfit's `Parameters` does.
        """
        if not isinstance(parameters, Mapping):
            if len(vector := np.ravel(parameters)) != len(self.bounds):
                raise InputError(f"residual takes {', '.join(self.bounds)}; got {parameters}")
            parameters = dict(zip(self.bounds, vector, strict=True))
        require_names("parameters", parameters)
        model = replace(self.space.base, **{k: float(v) for k, v in parameters.items()})
        contour = self.field(model)
        contour *= self.scale(contour)
        fitted = contour + self.bins.background(self.folded - contour)
        return (fitted[self.bins.orbit] - self.observed) * self.bins.weights / self.norm

    def scale(self, field: np.ndarray) -> float:
        """The best factor, 0 or more, on field[orbit]."""
        return _scale(self.bins.contrast(field), self.target) * self.norm

    def misfit(self, model: Measured) -> np.ndarray:
        """A short `residual`: its sum of squares is less by the constant `floor`."""
        contrast = self.bins.contrast(self.field(model))
        return _scale(contrast, self.target) * contrast - self.target

    def field_at(self, bins: np.ndarray) -> Callable[[Measured], np.ndarray]:
        """The function that gives a model's field at these flat indices into the grid."""
        if (family := self.family) is None:
            return PairField(self.grid, bins, self.binned, self.polarity)
        basis = self._basis.reshape(len(self._basis), -1).take(bins, axis=1)
        return lambda model: family.coefficients(model.sigma) @ basis

    def varied(self, **changes: Any) -> FitProblem:
        """The same problem with another `inner_radius`, `outer_radius` or `background`."""
        other = copy.copy(self)
        vars(other).update(changes)
        other._choose_bins()
        if not np.array_equal(other.bins.first, self.bins.first):
            other.field = other.field_at(other.bins.first)
        return other

    def _prepare_fields(self, **solver: Any) -> None:
        base, grid = self.space.base, self.grid
        if self._swept and self.family is None:
            span = self.bounds.get("sigma", (0.99 * base.sigma, 1.01 * base.sigma))
            if not PROTOCOLS[self.protocol].literal:
                grid = finer(grid)
            self.family = sweep(base.model, span, grid=grid, **solver)
        if self.family is not None:
            self._basis = self.family.total_basis
            if grid != self.grid:
                self._basis = as_measured(self._basis, self.grid, base, self.binned, self.polarity)
            elif not self.polarity:
                self._basis = self._basis + np.roll(self._basis, self.grid.angles // 2, axis=-1)
        self.field = self.field_at(self.bins.first)

    def _choose_bins(self) -> None:
        distance = radii(self.grid)
        ring = (distance >= self.inner_radius) & (distance <= self.outer_radius)
        self.weights = self._weights * ring
        self.bins = bins = Bins(self.grid, self.weights, self.background)
        self.observed = self.density.ravel()[bins.flat]
        self.norm = float(np.linalg.norm(self.observed * bins.weights))
        if self.norm == 0:
            raise InputError(
                "no contour signal: the histogram is 0 in every bin to be fitted; use more edges, "
                "or fit the slice theta = 0 too, where straight contours lie"
            )
        self.folded = bins.fold(self.density)
        self.target = bins.contrast(self.folded) / self.norm
        scatter = (self.observed - self.folded[bins.orbit]) * bins.weights / self.norm
        self.floor = float(scatter @ scatter)

        bounds = dict(self._space.bounds)
        if self.background == "none" and not self._swept:
            if "decay" in bounds:
                low, high = bounds["decay"]
                bounds["decay"] = max(low, min(LEAST_DECAY, high / 2)), high
            elif self._space.base.decay == 0:
                raise InputError(
                    "with decay 0 and no background the field in the unbounded plane is infinite; "
                    'free the decay, fit a background, or use method="fem"'
                )
        self.space = Space(self._space.base, bounds)


class DryRun(FitProblem):
    """Refuses the options that `FitProblem` would refuse, and solves nothing."""

    def _prepare_fields(self, **solver: Any) -> None:
        pass


def _scale(contrast: np.ndarray, target: np.ndarray) -> float:
    overlap = float(contrast @ target)
    return overlap / float(contrast @ contrast) if overlap > 0 else 0.0
