"""`fit`: the model from a histogram, with its uncertainty and its dependence on the choices."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from rototrans.fitting.bins import Bins, orbits, radii
from rototrans.fitting.comparison import Comparison, Mixture
from rototrans.fitting.findings import Variation, reported
from rototrans.fitting.intervals import check_bootstrap
from rototrans.fitting.lengths import Lengths, label
from rototrans.fitting.measurement import Measured
from rototrans.fitting.mixture import fit_mixture
from rototrans.fitting.objective import LEAST_DECAY, FitProblem
from rototrans.fitting.options import (
    BACKGROUNDS,
    BOOTSTRAP,
    HAS_MODEL,
    HEADLINE,
    LEAST_GROUPS,
    PAPER_SIGMA,
    PROTOCOLS,
)
from rototrans.fitting.resampling import refits
from rototrans.fitting.result import Fit
from rototrans.fitting.search import Minimum, Space, descend, first_guess, least, minimise
from rototrans.fitting.verdict import binding, verdict
from rototrans.histogram.imported import read_histogram
from rototrans.histogram.result import Histogram
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, announce, silent

_INNER_RADII = (2.0, 4.0, 6.0, 10.0)  # px
_REFIT_TOL = 1e-4
_FEW = 0.025  # of the bootstrap's samples: as many as a 95% interval leaves out on one side

Field = Callable[[Measured], np.ndarray]


def fit(
    histogram: Histogram | PathLike,
    *,
    bootstrap: int = BOOTSTRAP,
    sensitivity: bool = True,
    mixture: bool = False,
    rng: int | np.random.Generator | None = 0,
    comm: Comm = None,
    progress: Progress = silent,
    **options: Any,
) -> Fit:
    """Fit the model to a co-occurrence histogram, or to its file. Collective.

    Args:
        bootstrap: The number of resamples of the images behind `Fit.intervals`; 0 for none.
        sensitivity: Fit again with other radii and backgrounds, and fit `Fit.rivals`.
        mixture: Fit a non-negative mixture of sigmas too, as `Fit.mixture`.
        rng: Seeds the bootstrap.
        options: The arguments of `FitProblem`: protocol, background, inner_radius, outer_radius,
            mask, weights, detected, fixed, free, bounds, method, boundary, tol and family.
    """
    check_bootstrap(bootstrap)
    comm, given = communicator(comm), histogram
    counted = (
        on_root(comm, lambda: read_histogram(given))
        if isinstance(given, str | os.PathLike)
        else given
    )
    problem = FitProblem(counted, comm=comm, progress=progress, **options)

    def work() -> Fit:
        with threadpool_limits(1):  # the matrices are too small to share
            return _fit(problem, bootstrap, sensitivity, mixture, np.random.default_rng(rng))

    announce(comm, progress, "fit", 0, 1)
    result = on_root(comm, work)
    announce(comm, progress, "fit", 1, 1)
    return result


def _fit(
    problem: FitProblem, bootstrap: int, sensitivity: bool, mixture: bool, rng: np.random.Generator
) -> Fit:
    histogram, space = problem.histogram, problem.space
    profile = minimise(problem.misfit, space, PROTOCOLS[problem.protocol].sigma_step)
    best = least(profile)
    model, (status, reason) = best.model, verdict(problem, best)
    found = status in HAS_MODEL

    caveats = [f"{label(name)} is held at a bound" for name in binding(problem, model) if found]
    caveats += ["the search did not converge"] * (found and not best.converged)
    samples = np.empty((0, len(space.bounds)))
    if found and space.bounds and bootstrap and histogram.n_groups >= LEAST_GROUPS:
        again = refits(problem, model, bootstrap, rng)
        samples = np.array([[getattr(one.model, name) for name in space.bounds] for one in again])
        if (stuck := sum(not one.converged for one in again)) > _FEW * bootstrap:
            caveats.append(f"{stuck} of the bootstrap's {bootstrap} searches did not converge")

    nodes, images = np.unique(orbits(problem.grid), return_inverse=True)
    at_nodes = problem.field_at(nodes)

    def whole(model: Measured) -> np.ndarray:
        return at_nodes(model)[images]

    curve = {one.model.sigma: one.cost for one in profile[::-1]}
    sigmas, costs = np.array(sorted(curve.items())).T
    return Fit(
        **_scaled(problem, whole, model),
        status=status,
        reason=reason,
        caveats=tuple(caveats),
        scale=problem.scale(problem.field(model)),
        samples=xr.DataArray(samples, {"parameter": list(space.bounds)}, ("sample", "parameter")),
        bounds=problem.bounds,
        at_bounds=tuple(space.at_bounds(model)),
        error_curve=_over_sigma(problem, sigmas, np.sqrt(costs + problem.floor), "error"),
        background_error=math.sqrt(problem.target @ problem.target + problem.floor),
        sensitivity=tuple(_variations(problem, best)) if sensitivity and found else (),
        rivals=dict(_rivals(problem, whole, model)) if sensitivity and found else {},
        mixture=_mixture(problem, whole, model) if mixture else None,
        settings=_settings(problem),
    )


def _settings(problem: FitProblem) -> dict[str, Any]:
    histogram = problem.histogram
    counting = asdict(histogram.settings) if histogram.settings else {}
    return {
        "protocol": problem.protocol,
        "background": problem.background,
        "inner_radius": problem.inner_radius,
        "method": problem.method,
        "boundary": problem.family.boundary if problem.family else "unbounded",
        "polarity": int(problem.polarity),
        "n_images": histogram.n_images,
        "n_groups": histogram.n_groups,
        "detected": int(problem.detected),
        "counting": ", ".join(f"{label(k)} {v}" for k, v in counting.items() if v is not None),
    }


def _scaled(problem: FitProblem, whole: Field, model: Measured) -> dict[str, Any]:
    return _fields(problem, problem.scale(problem.field(model)) * whole(model), model)


def _fields(problem: FitProblem, contour: np.ndarray, model: Measured) -> dict[str, Any]:
    """The fields of a `Comparison`, from the contours' part on the whole grid."""
    grid = problem.grid
    density = grid.field(problem.density, "density")
    contour = contour.reshape(grid.shape)
    if model.decay < LEAST_DECAY and problem.background != "none":
        contour = contour - contour.min()
    return {
        "density": density,
        "weights": grid.field(problem.weights, "weights"),
        "contour": grid.field(contour, "contour"),
        "background": background_under(density, contour, problem.bins),
        "measured": model,
        "pixel_size": problem.histogram.pixel_size,
    }


def background_under(density: xr.DataArray, contour: np.ndarray, bins: Bins) -> xr.DataArray:
    """The best background. For the figures, slices that are not fitted get a level too."""
    levels, rings = bins.background_parts(bins.fold(density.values - contour))
    pixels = np.unique(bins.flat // len(levels))
    rest = (density.values - contour - rings[..., None]).reshape(-1, len(levels))[pixels]
    seen = np.isfinite(rest)
    means = np.sum(rest, axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
    levels = np.where(np.isnan(levels), means, levels)
    if rings.any():
        return density.copy(data=levels + rings[..., None]).rename("background")
    return xr.DataArray(levels, {"theta": density["theta"]}, name="background")


def _mixture(problem: FitProblem, whole: Field, model: Measured) -> Mixture:
    shared, sigmas, scales = fit_mixture(problem, model)
    parts = (c * whole(replace(shared, sigma=s)) for s, c in zip(sigmas, scales, strict=True) if c)
    summed = sum(parts, 0 * whole(shared))
    return Mixture(
        **_fields(problem, summed, shared), scales=_over_sigma(problem, sigmas, scales, "scale")
    )


def _rivals(problem: FitProblem, whole: Field, model: Measured) -> Iterator[tuple[str, Comparison]]:
    if not {"sigma", "alpha"} <= problem.bounds.keys():
        return
    others = {name: ends for name, ends in problem.bounds.items() if name != "alpha"}
    gaussian = Space(replace(model, alpha=2.0), others)
    for name, space in (("paper", gaussian.holding(PAPER_SIGMA)), ("mumford", gaussian)):
        found = descend(problem.misfit, space, first_guess(problem.misfit, space), 10 * _REFIT_TOL)
        yield name, Comparison(**_scaled(problem, whole, found.model))


def _variations(problem: FitProblem, best: Minimum) -> Iterator[Variation]:
    lengths = Lengths(problem.histogram.pixel_size)
    farthest = radii(problem.grid).ravel()[problem.bins.flat // problem.grid.angles].max()
    rings = {problem.inner_radius, *(r for r in _INNER_RADII if r < farthest / 2)}
    choices: list[tuple[str, Any]] = [("inner_radius", radius) for radius in sorted(rings)]
    choices += [("outer_radius", float(round(farthest / 2)))]
    choices += [("background", background) for background in BACKGROUNDS]
    for setting, value in choices:
        other, found = problem, best
        if value != getattr(problem, setting):
            try:
                other = problem.varied(**{setting: value})
            except InputError:  # this choice does not go with the user's own
                continue
            far = value == "none" or problem.background == "none" or problem.family is not None
            start = first_guess(other.misfit, other.space) if far else best.model
            found = descend(other.misfit, other.space, start, _REFIT_TOL)
        status, _ = verdict(other, found)
        text = (
            value
            if isinstance(value, str)
            else f"{lengths.convert(setting, value):g} {lengths.unit}"
        )
        numbers = {n: lengths.convert(n, reported(found.model, status, n)) for n in HEADLINE}
        error = math.sqrt(found.cost + other.floor)
        yield Variation(setting, text, relative_error=error, status=status, **numbers)


def _over_sigma(
    problem: FitProblem, sigmas: np.ndarray, values: np.ndarray, name: str
) -> xr.DataArray:
    lengths = Lengths(problem.histogram.pixel_size)
    axis = "sigma", lengths.convert("sigma", sigmas), {"units": f"rad/sqrt({lengths.unit})"}
    return xr.DataArray(values, {"sigma": axis}, "sigma", name)
