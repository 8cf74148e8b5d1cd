"""rototrans report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rototrans
from rototrans.commands.common import progress_display, say, writing_file
from rototrans.commands.options import PATH, option, output_options
from rototrans.fitting.options import RESULT_FILES
from rototrans.model.parameters import BOUNDARIES, DEFAULT_BOUNDARY
from rototrans.runtime.errors import MissingDependencyError
from rototrans.runtime.parallel import communicator, on_root

if TYPE_CHECKING:
    from rototrans.fitting.result import Fit


@click.command("report")
@click.argument("fit", type=PATH)
@output_options
@option("mesh", "Solve the fitted model by finite elements, to compare it and show the mesh.", True)
def command(fit: Path, mesh: bool, **_: Any) -> None:
    """Write a fit's numbers and figures as one HTML page that opens offline.

    FIT is a fit's file, or a folder of results.
    """
    from rototrans.fitting.solved import solve_fitted

    comm = communicator()
    source = fit / RESULT_FILES["fit"] if fit.is_dir() else fit
    with writing_file(RESULT_FILES["report"], inputs=[source]) as target, progress_display() as bar:
        result = on_root(comm, lambda: rototrans.Fit.load(source))
        parts = on_root(comm, lambda: _beside(fit, result, mesh))
        if mesh and result.has_model and "solution" not in parts:
            walls = result.settings["boundary"]
            walls = walls if walls in BOUNDARIES else DEFAULT_BOUNDARY
            try:
                parts["solution"], result = solve_fitted(result, boundary=walls, progress=bar)
            except MissingDependencyError as error:
                say(f"note: the report shows no mesh, because {error}", error=True)
        rototrans.write_report(result, target, **parts, progress=bar)
    say(f"wrote {target}")


def _beside(folder: Path, fit: Fit, mesh: bool) -> dict[str, Any]:
    """The arguments of `write_report` that the folder holds, as far as they belong to this fit."""
    found = {role: path for role, name in RESULT_FILES.items() if (path := folder / name).is_file()}
    if "histogram" not in found:
        return {}
    if not (histogram := rototrans.Histogram.load(found["histogram"])).density.equals(fit.density):
        return {}
    parts: dict[str, Any] = {"histogram": histogram, "drawn": {}}
    if "edges" in found:
        parts["drawn"]["edges"] = found["edges"]
    if "control" in found:
        parts["control"] = rototrans.Fit.load(found["control"])
    if mesh and {"model", "mesh"} <= found.keys():
        solution = rototrans.Solution.load(found["model"])
        if solution.model == fit.model:
            parts["solution"], parts["drawn"]["mesh"] = solution, found["mesh"]
    return parts
