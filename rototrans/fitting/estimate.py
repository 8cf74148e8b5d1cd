"""`fit`: sigma from a histogram, with its uncertainty and its dependence on the fit's choices."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from rototrans.fitting.bins import orbits, radii
from rototrans.fitting.mixture import fit_mixture
from rototrans.fitting.noise import LOOSE_ANGLE, allowing_for_noise, at_angle_limit
from rototrans.fitting.options import (
    BACKGROUNDS,
    BOOTSTRAP,
    ESTIMATE,
    LEAST_GROUPS,
    MAX_BOOTSTRAP,
    PROTOCOLS,
)
from rototrans.fitting.problem import FitProblem
from rototrans.fitting.resampling import interval, resampled_parameters
from rototrans.fitting.result import Fit, Mixture, Variation
from rototrans.fitting.search import descend, first_guess, minimise
from rototrans.fitting.verdict import verdict
from rototrans.histogram.result import Histogram
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, LimitError, require_count
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent

_LEAST_SAMPLES = 20
_UNITS = {"inner_radius": "px", "source_angle_limit": "rad"}
_INNER_RADII = (2.0, 4.0, 6.0, 10.0)  # px


def fit(
    histogram: Histogram,
    *,
    bootstrap: int = BOOTSTRAP,
    sensitivity: bool = True,
    mixture: bool = False,
    rng: int | np.random.Generator | None = 0,
    comm: Comm = None,
    progress: Progress = silent,
    **options: Any,
) -> Fit:
    """Fit the model to a co-occurrence histogram. Collective.

    Args:
        bootstrap: The number of resamples of the images behind `sigma_interval`; 0 for none.
        sensitivity: Fit again with other inner radii and backgrounds.
        mixture: Fit a non-negative mixture of sigmas too, as `Fit.mixture`.
        rng: Seeds the bootstrap.
        options: The arguments of `FitProblem`: protocol, background, inner_radius, outer_radius,
            mask, weights, fixed, free, bounds, method, boundary, tol and family.
    """
    check_bootstrap(bootstrap)
    comm = communicator(comm)
    problem = FitProblem(histogram, comm=comm, progress=progress, **options)

    def work() -> Fit:
        with threadpool_limits(1):  # the matrices are too small to share
            return _fit(problem, bootstrap, sensitivity, mixture, np.random.default_rng(rng))

    progress("fit", 0, 1)
    result = on_root(comm, work)
    progress("fit", 1, 1)
    return result


def check_bootstrap(count: int) -> None:
    """Refuse a number of resamples that gives no usable interval, or takes hours."""
    if 0 < require_count("bootstrap", count, 0) < _LEAST_SAMPLES:
        raise InputError(f"bootstrap must be 0, or {_LEAST_SAMPLES} samples or more; got {count}")
    if count > MAX_BOOTSTRAP:
        raise LimitError(f"bootstrap is limited to {MAX_BOOTSTRAP:,} samples; got {count:,}")


def _fit(
    problem: FitProblem, bootstrap: int, sensitivity: bool, mixture: bool, rng: np.random.Generator
) -> Fit:
    model, _ = descend(problem.misfit, problem.space, first_guess(problem.misfit, problem.space))
    problem = allowing_for_noise(problem, model)
    histogram, space = problem.histogram, problem.space
    model, curve = minimise(problem.misfit, space, model, PROTOCOLS[problem.protocol].sigma_step)
    status = verdict(problem, model)

    samples, ends = np.empty((0, len(space.bounds))), (math.nan, math.nan)
    if status == ESTIMATE and bootstrap and histogram.n_groups >= LEAST_GROUPS:
        samples = resampled_parameters(problem, model, bootstrap, rng)
        low, high = interval(model.sigma, samples[:, 0], histogram.n_groups)
        ends = max(low, space.bounds["sigma"][0]), min(high, space.bounds["sigma"][1])

    nodes, images = np.unique(orbits(problem.grid), return_inverse=True)
    whole = problem.field_at(nodes)
    scale = problem.scale(problem.field(model))
    contour = scale * whole(model)[images]
    mixed = None
    if mixture:
        shared, sigmas, scales = fit_mixture(problem, model)
        parts = (
            c * whole(replace(shared, sigma=s)) for s, c in zip(sigmas, scales, strict=True) if c
        )
        summed = sum(parts, np.zeros(len(nodes)))[images]
        mixed = Mixture(
            **_comparison(problem, summed),
            model=shared,
            scales=_over_sigma(sigmas, scales, "scale"),
        )
    return Fit(
        **_comparison(problem, contour),
        model=model,
        status=status,
        scale=scale,
        sigma_interval=ends,
        samples=xr.DataArray(samples, {"parameter": list(space.bounds)}, ("sample", "parameter")),
        bounds=problem.bounds,
        at_bounds=space.at_bounds(model),
        error_curve=_over_sigma(curve[:, 0], np.sqrt(curve[:, 1] + problem.floor), "error"),
        background_error=_error(problem, np.zeros(len(problem.folded))),
        sensitivity=tuple(_variations(problem, model)) if sensitivity else (),
        mixture=mixed,
        settings={
            "protocol": problem.protocol,
            "background": problem.background,
            "inner_radius": problem.inner_radius,
            "method": problem.method,
            "boundary": problem.family.boundary if problem.family else "unbounded",
            "polarity": int(problem.polarity),
            "n_images": histogram.n_images,
            "n_groups": histogram.n_groups,
        },
    )


def _comparison(problem: FitProblem, contour: np.ndarray) -> dict[str, Any]:
    """The fields of a `Comparison`, from the contours' part on the whole grid."""
    grid, bins, contour = problem.grid, problem.bins, contour.reshape(problem.grid.shape)
    levels = np.zeros(grid.angles)
    if problem.background == "angle":  # for the figures, slices that are not fitted get theirs too
        rest = (problem.density - contour)[problem.weights.any(axis=-1)]
        seen = np.isfinite(rest)
        levels = np.sum(rest, axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
    fitted = bins.background(problem.folded - contour.ravel()[bins.first])
    levels[bins.flat % grid.angles] = fitted[bins.orbit]
    if problem.background == "constant":
        levels[:] = fitted[0]
    density = grid.field(problem.density, "density")
    return {
        "density": density,
        "weights": grid.field(problem.weights, "weights"),
        "contour": grid.field(contour, "contour"),
        "background": xr.DataArray(levels, {"theta": density["theta"]}, name="background"),
    }


def _variations(problem: FitProblem, model: Model) -> Iterator[Variation]:
    farthest = radii(problem.grid).ravel()[problem.bins.flat // problem.grid.angles].max()
    rings = {problem.inner_radius, *(r for r in _INNER_RADII if r < farthest / 2)}
    choices: list[tuple[str, Any]] = [("inner_radius", radius) for radius in sorted(rings)]
    choices += [("background", background) for background in BACKGROUNDS]
    if at_angle_limit(problem, model):
        choices.append(("source_angle_limit", LOOSE_ANGLE))
    for setting, value in choices:
        other, found = problem, model
        if value != getattr(problem, setting):
            try:
                other = problem.varied(**{setting: value})
            except InputError:  # this choice does not go with the user's own
                continue
            far = value == "none" or problem.background == "none" or problem.family is not None
            start = first_guess(other.misfit, other.space) if far else model
            found = descend(other.misfit, other.space, start, tol=3e-5)[0]
        field = other.field(found)
        label = value if isinstance(value, str) else f"{value:g} {_UNITS[setting]}"
        error = _error(other, other.scale(field) * field)
        yield Variation.of(setting, label, found.sigma, error, verdict(other, found))


def _error(problem: FitProblem, contour: np.ndarray) -> float:
    """The relative l2 error of contour[orbit] plus the best background."""
    fitted = contour + problem.bins.background(problem.folded - contour)
    residual = fitted[problem.bins.orbit] - problem.observed
    return float(np.linalg.norm(residual) / np.linalg.norm(problem.observed))


def _over_sigma(sigmas: np.ndarray, values: np.ndarray, name: str) -> xr.DataArray:
    return xr.DataArray(
        values, {"sigma": ("sigma", sigmas, {"units": "rad/sqrt(px)"})}, "sigma", name
    )
