"""`rototrans solve`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import rototrans as rt
from rototrans.commands.common import progress_display, say, writing_file
from rototrans.commands.options import (
    PATH,
    accuracy_options,
    grid_options,
    group,
    model_options,
    option,
    output_options,
    take,
    take_model,
)
from rototrans.commands.reading import TABLE_OPTIONS, table_options
from rototrans.model.parameters import DEFAULT_DEGREE, DEFAULT_METHOD, METHODS, Model
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator

degree_option = option("degree", "Of the finite elements, 1 to 4.", DEFAULT_DEGREE)
memory_option = option("max_memory", "GB for all ranks. Default: 3/4 of what is free.", kind=float)
source_options = group(
    option("method", "The solver.", DEFAULT_METHOD, metavar="|".join(METHODS)),
    option("sources", "A table of x, y, theta and, if wanted, weight.", kind=PATH),
    table_options,
)
solver_options = group(
    model_options,
    accuracy_options,
    grid_options,
    degree_option,
    option("margin", "From the grid to the walls, in px. Default: too far to show.", kind=float),
    memory_option,
)


def take_problem(given: dict[str, Any]) -> dict[str, Any]:
    """The library's keywords: `given`, with its model, grid and sources put together."""
    given = dict(given)
    given["model"] = Model(**take_model(given))
    given["grid"] = rt.Grid.centred(**take(given, ("radius", "angles", "step")))
    if "sources" in given:
        from rototrans.files.point_tables import read_sources

        table, reading = given.pop("sources"), take(given, TABLE_OPTIONS)
        given["source"] = table and read_sources(table, **reading)
    return given


def solved(given: dict[str, Any], **more: Any) -> rt.Solution:
    """The solution that `solver_options` ask for."""
    with progress_display() as progress:
        return rt.solve(**take_problem(given), **more, progress=progress)


@click.command("solve")
@output_options
@solver_options
@source_options
@option("mesh", "Solve on this .msh, .xdmf or .vtu.", kind=PATH)
@option("paraview", "Also write the forward field to this .vtu file.", kind=PATH)
@option("petsc", "A PETSc option; repeatable.", metavar="NAME=VALUE", multiple=True)
def command(
    output: Path | None,
    overwrite: bool,
    method: str,
    mesh: Path | None,
    paraview: Path | None,
    petsc: tuple[str, ...],
    **given: Any,
) -> None:
    """Solve the forward and backward stationary equations."""
    export = writing_file("model.vtu", option="paraview") if paraview else nullcontext()
    with writing_file("model.nc") as path, export as paraview:
        if paraview and (method != "fem" or paraview.suffix.lower() != ".vtu"):
            raise InputError(f"{paraview}: --paraview needs --method fem and a .vtu file")
        options = {
            name: value or None for name, _, value in (o.partition("=") for o in petsc or [])
        }
        solution = solved(given, method=method, mesh=mesh, petsc_options=options)
        solution.save(path, communicator())
        size = f" with {solution.fem.unknowns:,} unknowns" if method == "fem" else ""
        say(f"Solved{size}; estimated error {solution.error_estimate:.2g}. Wrote {path}")
        if solution.error_estimate > solution.tol:
            say(f"warning: {mesh} is too coarse for tol = {solution.tol:g}; refine it", error=True)
        if paraview:
            solution.fem.export(paraview)
            say(f"Wrote {paraview}")
