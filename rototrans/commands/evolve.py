"""`rototrans evolve`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import rototrans as rt
from rototrans.commands.common import progress_display, say, writing_file, writing_folder
from rototrans.commands.options import PATH, grid_options, model_options, option, output_options
from rototrans.commands.solve import degree_option, memory_option, source_options, take_problem
from rototrans.model.parameters import DEFAULT_TOL
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator

_SERIES = "density.pvd"


@click.command("evolve")
@click.argument("times", nargs=-1, required=True, type=float)
@output_options
@model_options
@option("tol", "Relative l2 error allowed on the grid, at each time.", DEFAULT_TOL)
@grid_options
@degree_option
@memory_option
@source_options
@option("paraview", f"Also write {_SERIES}, and a file for each time, in this folder.", kind=PATH)
def command(
    times: tuple[float, ...],
    output: Path | None,
    overwrite: bool,
    paraview: Path | None,
    **given: Any,
) -> None:
    """Solve the time-dependent equation after each of TIMES, in px of travel."""
    from rototrans.solvers.transient import series_names

    if paraview and given["method"] != "fem":
        raise InputError("--paraview needs --method fem")
    with ExitStack() as stack:
        path = stack.enter_context(writing_file("transient.nc"))
        if paraview:
            names = [_SERIES, *series_names(_SERIES, len(times))]
            paraview = stack.enter_context(writing_folder(names, option="paraview"))
        with progress_display() as progress:
            result = rt.evolve(times=times, **take_problem(given), progress=progress)
        result.save(path, communicator())
        say(f"Estimated error {result.error_estimate:.2g}. Wrote {path}")
        if paraview:
            result.export(paraview / _SERIES)
            say(f"Wrote {paraview / _SERIES}")
