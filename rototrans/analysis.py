"""The main job: from images to a fitted sigma, its finite-element model and a report."""

from __future__ import annotations

import inspect
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import rototrans as rt
from rototrans.fitting.estimate import check_bootstrap
from rototrans.fitting.options import BOOTSTRAP, BOUNDS, ESTIMATE, RESULT_FILES
from rototrans.fitting.problem import DryRun
from rototrans.fitting.result import Fit, Variation
from rototrans.histogram.checkpoint import checkpoint_beside
from rototrans.histogram.result import Histogram
from rototrans.histogram.sample import sample_images
from rototrans.histogram.settings import Settings
from rototrans.model.grid import Grid
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import (
    InputError,
    LimitError,
    MissingDependencyError,
    RototransError,
    SolverError,
)
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.solution import Solution
from rototrans.solvers.stationary import finite_elements

_KEPT_FACTORS = (2.0, 0.5, 0.2)  # on the share of pixels that a quantile keeps
_THRESHOLD_FACTORS = (0.5, 2.0)
_SWEPT_FACTOR = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` found.

    Attributes:
        solution: The finite-element solution at `fit.model`.
        times: The seconds that each stage took.
    """

    histogram: Histogram
    fit: Fit
    solution: Solution
    times: dict[str, float]

    def __repr__(self) -> str:
        times = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in self.times.items())
        return f"{self.histogram}\n{self.fit}\nTime: {times}"

    def _repr_html_(self) -> str:
        return self.fit._repr_html_()


def analyze(
    items: Any = None,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    vary_threshold: bool = False,
    bootstrap: int = BOOTSTRAP,
    sensitivity: bool = True,
    mixture: bool = False,
    rng: int | np.random.Generator | None = 0,
    comm: Comm = None,
    progress: Progress = silent,
    **options: Any,
) -> Analysis:
    """Count co-occurrences, fit the model, and solve it by finite elements. Collective.

    With `sensitivity`, sigma is then fitted again with the finite elements' own fields.

    Args:
        items: As for `cooccurrence`. By default the built-in sample photographs.
        output: A folder for histogram.nc, fit.nc, fit.json, model.nc and report.html, each written
            as soon as its stage ends. Earlier results there are replaced only with `overwrite`.
        vary_threshold: Count and fit again at other thresholds, for `Fit.sensitivity`.
        options: Those of `cooccurrence` and of `fit`. `boundary` and `tol` apply to the solve too.
    """
    comm = communicator(comm)
    items = sample_images() if items is None else items
    items = list(items) if vary_threshold and isinstance(items, Iterator) else items
    counting = {
        n: options.pop(n) for n in inspect.signature(rt.cooccurrence).parameters if n in options
    }
    solving = {name: options[name] for name in ("boundary", "tol") if name in options}
    shared: dict[str, Any] = {"comm": comm, "progress": progress}
    times: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        times[name] = times.get(name, 0.0) + time.perf_counter() - start

    with stage("checks"):  # hours of counting must not end in a refusal
        paths = None if output is None else on_root(comm, lambda: _paths(Path(output), overwrite))
        try:
            finite_elements("stationary", comm)
        except MissingDependencyError as error:
            raise MissingDependencyError(f"{error}, through histogram, fit and report") from None
        check_bootstrap(bootstrap)
        DryRun(_flat(counting), **options, **shared)
    with stage("histogram"):
        if paths:
            with checkpoint_beside(paths["histogram"], comm) as checkpoint:
                resuming: dict[str, Any] = {"checkpoint": checkpoint} | counting
                histogram = rt.cooccurrence(items, **resuming, **shared)
                # Another job may have written to the folder while this one counted.
                on_root(comm, lambda: _remove(_paths(checkpoint.parent, overwrite)))
                histogram.save(paths["histogram"], comm)
        else:
            histogram = rt.cooccurrence(items, **counting, **shared)
    with stage("fit"):
        extras: dict[str, Any] = {
            "bootstrap": bootstrap,
            "sensitivity": sensitivity,
            "mixture": mixture,
            "rng": rng,
        }
        fit = rt.fit(histogram, **extras, **options, **shared)
    if vary_threshold:
        with stage("thresholds"):
            rows = _thresholds(items, histogram, fit, counting | shared, options | shared)
            fit = replace(fit, sensitivity=(*fit.sensitivity, *rows))

    def save_fit() -> None:
        if paths:
            fit.save(paths["fit"], comm)
            on_root(comm, lambda: fit.save_json(paths["json"]))

    with stage("fit"):
        save_fit()
    try:
        with stage("solve"):
            solution = rt.solve(fit.model, grid=histogram.grid, **solving, **shared)
            if paths:
                solution.save(paths["model"], comm)
        if sensitivity and fit.status == ESTIMATE and fit.settings["method"] != "fem":
            with stage("sweep"):
                row = _by_elements(histogram, fit, options | shared)
                fit = replace(fit, sensitivity=(*fit.sensitivity, row))
                save_fit()
    except RototransError as error:
        kept = f"; the histogram and the fit are in {output}" if paths else ""
        raise type(error)(f"solving at the fitted model: {error}{kept}") from None
    if paths:
        with stage("report"):
            rt.write_report(fit, paths["report"], solution=solution, histogram=histogram, **shared)
    return Analysis(histogram, fit, solution, times)


def _paths(folder: Path, overwrite: bool) -> dict[str, Path]:
    paths = {role: folder / name for role, name in RESULT_FILES.items()}
    if not overwrite and (found := [path for path in paths.values() if path.exists()]):
        raise InputError(f"{found[0]} exists; choose another output folder, or pass overwrite=True")
    return paths


def _remove(paths: dict[str, Path]) -> None:
    """So that a run which stops halfway leaves no mix of its results and an earlier run's."""
    for role, path in paths.items():
        if role != "histogram" and path.is_file():
            path.unlink()


def _flat(counting: dict[str, Any]) -> Histogram:
    """A histogram with no structure on the grid that these options give."""
    settings = Settings(
        **{k: counting[k] for k in ("radius", "angles", "polarity") if k in counting}
    )
    grid = Grid.centred(settings.radius, settings.angles)
    x, y, _ = grid.axes
    seen = np.hypot(x[:, None], y) <= settings.radius
    return Histogram(grid, np.ones((1, *grid.shape)), 1, 1.0 * seen[None], settings=settings)


def _by_elements(histogram: Histogram, fit: Fit, options: dict[str, Any]) -> Variation:
    """Sigma again, from a finite-element sweep round the estimate at the other fitted values."""
    others, (low, high) = {name: getattr(fit.model, name) for name in BOUNDS}, fit.bounds["sigma"]
    sigma = others.pop("sigma")
    near = max(low, sigma / _SWEPT_FACTOR), min(high, sigma * _SWEPT_FACTOR)
    changes: dict[str, Any] = {"fixed": others, "free": None, "bounds": {"sigma": near}}
    changes |= {"method": "fem", "family": None, "bootstrap": 0, "sensitivity": False}
    try:
        again = rt.fit(histogram, **options | changes)
    except (LimitError, SolverError) as error:  # the estimate stands without this check
        return Variation("method", "finite elements", math.nan, math.nan, f"failed: {error}")
    return Variation("method", "finite elements", again.sigma, again.relative_error, again.status)


def _thresholds(
    items: Any, histogram: Histogram, fit: Fit, counting: dict[str, Any], fitting: dict[str, Any]
) -> Iterator[Variation]:
    settings = histogram.settings
    assert settings is not None
    if settings.quantile is None:
        name, own = "threshold", settings.threshold or 0.0
        values = {own * factor for factor in _THRESHOLD_FACTORS}
    else:
        name, own = "quantile", settings.quantile
        values = {round(max(1 - (1 - own) * factor, 0), 9) for factor in _KEPT_FACTORS}
    for value in sorted({own, *values}):
        other = fit
        if value != own:
            try:
                change: dict[str, Any] = {name: value}
                again = rt.cooccurrence(items, **counting | change)
                other = rt.fit(again, bootstrap=0, sensitivity=False, **fitting)
            except InputError:
                yield Variation(name, f"{value:g}", math.nan, math.nan, "too few edges")
                continue
        yield Variation(name, f"{value:g}", other.sigma, other.relative_error, other.status)
