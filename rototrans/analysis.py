"""The main job: from images to a fitted model, its finite-element solution and a report."""

import hashlib
import os
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.figures.mesh import mesh_cut
from rototrans.figures.report import input_edges, write_report
from rototrans.files.outputs import Outputs, output_folder
from rototrans.files.units import as_pixel_size
from rototrans.fitting.control import pictures, scrambled_histogram
from rototrans.fitting.estimate import fit
from rototrans.fitting.intervals import check_bootstrap
from rototrans.fitting.objective import DryRun
from rototrans.fitting.options import BOOTSTRAP, PROBLEM_OPTIONS, RESULT_FILES
from rototrans.fitting.result import Fit
from rototrans.fitting.solved import solve_fitted
from rototrans.fitting.thresholds import other_thresholds
from rototrans.histogram.checkpoint import checkpoint_beside
from rototrans.histogram.collect import cooccurrence
from rototrans.histogram.inputs import Item, gather, named, signature, with_masks
from rototrans.histogram.result import Histogram
from rototrans.histogram.sample import sample_images
from rototrans.histogram.settings import Settings
from rototrans.model.grid import Grid
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.cache import code_digest
from rototrans.runtime.errors import InputError, MissingDependencyError, RototransError
from rototrans.runtime.parallel import Comm, communicator, on_root
from rototrans.runtime.progress import Progress, silent
from rototrans.solvers.request import start_finite_elements
from rototrans.solvers.solution import Solution

_NO_RESULT = ("threads", "checkpoint")  # options that change no result


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` found.

    Attributes:
        solution: The finite-element solution at `fit.model`; None if the fit found no model.
        times: The seconds that each stage took.
        control: The fit to phase-scrambled copies of the images; None if there are no images.
        folder: Where the results were written.
    """

    histogram: Histogram
    fit: Fit
    solution: Solution | None
    times: dict[str, float]
    control: Fit | None = None
    folder: Path | None = None

    def __repr__(self) -> str:
        times = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in self.times.items())
        control = f"Phase-scrambled copies: {self.control.status}\n" if self.control else ""
        return f"{self.histogram}\n{self.fit}\n{control}Time: {times}"

    def _repr_html_(self) -> str:
        return self.fit._repr_html_()


def analyze(
    items: Any = None,
    output: PathLike | bool | None = None,
    *,
    overwrite: bool = False,
    vary_threshold: bool = False,
    control: bool = True,
    bootstrap: int = BOOTSTRAP,
    sensitivity: bool = True,
    mixture: bool = False,
    rng: int | np.random.Generator | None = 0,
    comm: Comm = None,
    progress: Progress = silent,
    **options: Any,
) -> Analysis:
    """Count co-occurrences, fit the model, and solve it by finite elements. Collective.

    Args:
        items: As for `cooccurrence`, or a finished histogram or its file. By default the built-in
            sample photographs.
        output: A folder for the results, each written as soon as its stage ends; True for a new
            one here. A run that was cut short goes on from there when it is started again with
            the same inputs and options. Other results are replaced only with `overwrite`.
        vary_threshold: Count and fit again at other thresholds, for `Fit.sensitivity`.
        control: Count and fit phase-scrambled copies of a few of the images too.
        options: Those of `cooccurrence` and of `fit`. `boundary` and `tol` apply to the solve too.
    """
    comm = communicator(comm)
    fitting = {name: options.pop(name) for name in PROBLEM_OPTIONS if name in options}
    extras = {"bootstrap": bootstrap, "sensitivity": sensitivity, "mixture": mixture, "rng": rng}
    run = _Run(options, fitting, extras, vary_threshold, comm, progress)
    with run.stage("checks"):  # hours of counting must not end in a refusal
        run.take(sample_images() if items is None else items)
    with run.writing(output, overwrite, control):
        with run.stage("histogram"):
            histogram = run.histogram()
        with run.stage("fit"):
            found = run.fit(histogram)
        with run.stage("control"):
            scrambled = run.control() if control else None
        with run.stage("solve"):
            solution, found = run.solve(found)
        if run.outputs:
            with run.stage("report"):
                run.report(found, histogram, solution, scrambled)
    folder = run.outputs.folder if run.outputs else None
    return Analysis(histogram, found, solution, run.times, scrambled, folder)


@dataclass
class _Run:
    """The stages of one job. Each is collective, and loads what the same job has written before.

    Attributes:
        counting, fitting, extras: The options of `cooccurrence`, of `FitProblem` and of `fit`.
        entries: The inputs, as `gather` lists them; none if the histogram is `finished`.
    """

    counting: dict[str, Any]
    fitting: dict[str, Any]
    extras: dict[str, Any]
    vary_threshold: bool
    comm: Comm
    progress: Progress
    entries: list[Any] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    finished: Histogram | None = None
    source: Path | None = None  # of the finished histogram
    outputs: Outputs | None = None
    times: dict[str, float] = field(default_factory=dict)

    @property
    def shared(self) -> dict[str, Any]:
        return {"comm": self.comm, "progress": self.progress}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.times[name] = time.perf_counter() - start

    def take(self, given: Any) -> None:
        """Check the options, and find the inputs."""
        try:
            start_finite_elements(self.comm)
        except MissingDependencyError as error:
            raise MissingDependencyError(f"{error}, through histogram, fit and report") from None
        check_bootstrap(self.extras["bootstrap"])
        one = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
        if isinstance(one, str | os.PathLike) and Path(one).suffix.lower() == ".nc":
            self.source = path = Path(one)
            one = on_root(self.comm, lambda: Histogram.load(path))
        if isinstance(one, Histogram):
            self.finished = _as_finished(one, self.counting, self.vary_threshold)
        DryRun(self.finished or _flat(self.counting), **self.fitting, **self.shared)
        if self.finished is None:
            self.entries = gather(given, self.comm)
            self.items = with_masks(named(self.entries), self.counting.get("within"), self.comm)

    @contextmanager
    def writing(
        self, output: PathLike | bool | None, overwrite: bool, control: bool
    ) -> Iterator[None]:
        """Write into `output` within the block, by the rules of `files.outputs`."""
        if not output:
            yield
            return
        folder = None if isinstance(output, bool) else output
        names = dict(RESULT_FILES)
        if (
            folder
            and self.source
            and self.source.resolve() == Path(folder, names["histogram"]).resolve()
        ):
            del names["histogram"]
        rules: dict[str, Any] = {
            "overwrite": overwrite,
            "inputs": [self.source, *(part for item in self.items for part in item[1:])],
            "job": on_root(self.comm, lambda: self._key(control)),
        }
        with output_folder(folder, list(names.values()), **rules, comm=self.comm) as self.outputs:
            yield

    def histogram(self) -> Histogram:
        if self._has("histogram"):
            return self._load(Histogram, "histogram")
        if not self.outputs:
            return self.finished or cooccurrence(self.entries, **self.counting, **self.shared)
        path = self._path("histogram")
        with nullcontext() if self.finished else checkpoint_beside(path, self.comm) as checkpoint:
            resuming: dict[str, Any] = {"checkpoint": checkpoint} | self.counting
            histogram = self.finished or cooccurrence(self.entries, **resuming, **self.shared)
            on_root(self.comm, self._remove_older)
            if path in self.outputs.paths:
                histogram.save(path, self.comm)
        return histogram

    def fit(self, histogram: Histogram) -> Fit:
        if self._has("fit"):
            found = self._load(Fit, "fit")
        else:
            fitting = self.fitting | self.shared
            found = fit(histogram, **self.extras, **fitting)
            if self.vary_threshold and histogram.settings:
                counting = self.counting | self.shared
                rows = other_thresholds(self.entries, histogram.settings, found, counting, fitting)
                found = replace(found, sensitivity=(*found.sensitivity, *rows))
            self._save("fit", found.save)
        self._save("json", found.save_json)
        return found

    def control(self) -> Fit | None:
        if self._has("control"):
            return self._load(Fit, "control")
        try:
            if (counted := scrambled_histogram(self.items, self.counting, **self.shared)) is None:
                return None
            scrambled = fit(counted, bootstrap=0, sensitivity=False, **self.fitting, **self.shared)
        except InputError:  # the copies have no edges above an absolute threshold
            return None
        self._save("control", scrambled.save)
        return scrambled

    def solve(self, found: Fit) -> tuple[Solution | None, Fit]:
        if self._has("model"):
            return self._load(Solution, "model"), found
        if not found.has_model:
            return None, found
        solving = {name: self.fitting[name] for name in ("boundary", "tol") if name in self.fitting}
        try:
            solution, found = solve_fitted(found, **solving, **self.shared)
        except RototransError as error:
            kept = (
                f"; the histogram and the fit are in {self.outputs.folder}" if self.outputs else ""
            )
            raise type(error)(f"solving at the fitted model: {error}{kept}") from None
        if self.outputs:
            mesh = mesh_cut(solution)
            self._save("mesh", lambda path: _save_picture(mesh, path))
        self._save("fit", found.save)
        self._save("json", found.save_json)
        self._save("model", solution.save)  # last, since it marks the stage as done
        return solution, found

    def report(
        self, found: Fit, histogram: Histogram, solution: Solution | None, control: Fit | None
    ) -> None:
        def draw_edges(path: Path) -> None:
            for name, picture in pictures(self.items, self.counting, 1):
                _save_picture(input_edges(picture, histogram, name), path)

        if not self._has("edges"):
            self._save("edges", draw_edges)
        drawn = {role: self._path(role) for role in ("edges", "mesh") if self._has(role)}
        parts: dict[str, Any] = {"solution": solution, "histogram": histogram, "control": control}
        write_report(found, self._path("report"), **parts, drawn=drawn, **self.shared)

    def _key(self, control: bool) -> str:
        """All that the results depend on."""
        digest = hashlib.sha256(code_digest(Path(__file__)).encode())
        inputs = [self.finished.observed, self.finished.exposure] if self.finished else self.items
        for part in (part for entry in inputs for part in signature(entry)):
            digest.update(part)
        options = self.counting | self.fitting | self.extras | {"within": None}
        options |= {"vary_threshold": self.vary_threshold, "control": control}
        for name in sorted(options.keys() - _NO_RESULT):
            digest.update(pickle.dumps((name, options[name])))
        return digest.hexdigest()

    def _path(self, role: str) -> Path:
        assert self.outputs is not None
        return self.outputs.folder / RESULT_FILES[role]

    def _has(self, role: str) -> bool:
        outputs = self.outputs
        return outputs is not None and on_root(self.comm, lambda: outputs.has(RESULT_FILES[role]))

    def _load(self, kind: Any, role: str) -> Any:
        return on_root(self.comm, lambda: kind.load(self._path(role)))

    def _save(self, role: str, save: Callable[[Path], None]) -> None:
        if self.outputs:
            on_root(self.comm, lambda: save(self._path(role)))

    def _remove_older(self) -> None:
        """So that a run which stops halfway leaves no mix of its results and an earlier run's."""
        assert self.outputs is not None
        for path in self.outputs.paths if self.outputs.overwrite else ():
            if path.name != RESULT_FILES["histogram"] and not self.outputs.has(path.name):
                path.unlink(missing_ok=True)


def _as_finished(histogram: Histogram, counting: dict[str, Any], vary_threshold: bool) -> Histogram:
    """Refuse the options that need the images."""
    stated = counting.keys() - {*_NO_RESULT, "pixel_size"} | (
        {"vary_threshold"} if vary_threshold else set()
    )
    if stated:
        raise InputError(
            f"the histogram is counted already, so {min(stated)} cannot apply; give the images"
        )
    size = as_pixel_size(counting.get("pixel_size"))
    return replace(histogram, pixel_size=size) if size else histogram


def _flat(counting: dict[str, Any]) -> Histogram:
    """A histogram with no structure on the grid that these options give."""
    settings = Settings(**{k: counting[k] for k in ("radius", "angles") if k in counting})
    grid = Grid.centred(settings.radius, settings.angles)
    x, y, _ = grid.axes
    seen = np.hypot(x[:, None], y) <= settings.radius
    return Histogram(grid, np.ones((1, *grid.shape)), 1, 1.0 * seen[None], settings=settings)


def _save_picture(figure: Any, path: Path) -> None:
    picture = figure._repr_png_()
    with atomic(path) as draft:
        draft.write_bytes(picture)
