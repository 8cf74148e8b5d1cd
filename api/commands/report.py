"""rototrans report."""

from pathlib import Path
from typing import Annotated

import typer

import rototrans
from rototrans.commands.common import Output, Overwrite, output_file, progress_display, say
from rototrans.fitting.options import RESULT_FILES
from rototrans.model.errors import InputError, MissingDependencyError
from rototrans.model.parallel import communicator, on_root
from rototrans.model.parameters import BOUNDARIES, DEFAULT_BOUNDARY


def command(
    fit: Annotated[Path, typer.Argument(help="A fit's file, or a folder of results.")],
    output: Output = None,
    overwrite: Overwrite = False,
    mesh: Annotated[
        bool, typer.Option(help="Solve the fitted model by finite elements, to show the mesh.")
    ] = True,
) -> None:
    """Write a fit's numbers and figures as one HTML page that opens offline."""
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
