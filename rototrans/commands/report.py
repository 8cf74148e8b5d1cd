"""rototrans report."""

from pathlib import Path

import click

import rototrans
from rototrans.commands.common import output_file, progress_display, say
from rototrans.commands.options import PATH, option, output_options
from rototrans.fitting.options import RESULT_FILES
from rototrans.model.parameters import BOUNDARIES, DEFAULT_BOUNDARY
from rototrans.runtime.errors import InputError, MissingDependencyError
from rototrans.runtime.parallel import communicator, on_root


@click.command("report")
@click.argument("fit", type=PATH)
@output_options
@option("mesh", "Solve the fitted model by finite elements, to show the mesh.", True)
def command(fit: Path, output: Path | None, overwrite: bool, mesh: bool) -> None:
    """Write a fit's numbers and figures as one HTML page that opens offline.

    FIT is a fit's file, or a folder of results.
    """
    comm = communicator()
    target = output_file(output, RESULT_FILES["report"], overwrite)
    source = fit / RESULT_FILES["fit"] if fit.is_dir() else fit
    if target.resolve() == source.resolve():
        raise InputError(f"{target} is the fit itself; choose another -o")
    result = on_root(comm, lambda: rototrans.Fit.load(source))
    histogram = solution = None
    if (beside := fit / RESULT_FILES["histogram"]).is_file():
        found = on_root(comm, lambda: rototrans.Histogram.load(beside))
        histogram = found if found.density.equals(result.density) else None
    with progress_display() as progress:
        if mesh:
            walls = result.settings["boundary"]
            try:
                solution = rototrans.solve(
                    result.model,
                    boundary=walls if walls in BOUNDARIES else DEFAULT_BOUNDARY,
                    grid=result.grid,
                    progress=progress,
                )
            except MissingDependencyError as error:
                say(f"note: the report shows no mesh, because {error}", error=True)
        rototrans.write_report(
            result, target, solution=solution, histogram=histogram, progress=progress
        )
    say(f"wrote {target}")
