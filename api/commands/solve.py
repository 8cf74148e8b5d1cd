"""`rototrans solve`."""

from pathlib import Path
from typing import Annotated

import typer

import rototrans as rt
from rototrans.commands import common
from rototrans.model.errors import InputError
from rototrans.model.parallel import communicator
from rototrans.model.parameters import (
    ANGLES,
    DEFAULT_BOUNDARY,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    RADIUS,
    STEP,
    Model,
)

Boundary = Annotated[str, typer.Option(help="The walls: neumann or open.")]
Radius = Annotated[float, typer.Option(help="How far the grid reaches, in px.")]
Angles = Annotated[int, typer.Option(help="Angles of the grid.")]
Step = Annotated[float, typer.Option(help="Spacing of the grid, in px.")]
MaxMemory = Annotated[
    float | None, typer.Option(help="GB for all ranks. Default: 3/4 of what is free.")
]


def command(
    output: common.Output = None,
    sigma: common.Sigma = Model.sigma,
    decay: common.Decay = Model.decay,
    source_width: common.SourceWidth = Model.source_width,
    source_angle: common.SourceAngle = Model.source_angle,
    method: Annotated[str, typer.Option(help="fem or spectral.")] = DEFAULT_METHOD,
    boundary: Boundary = DEFAULT_BOUNDARY,
    tol: common.Tol = DEFAULT_TOL,
    radius: Radius = RADIUS,
    angles: Angles = ANGLES,
    step: Step = STEP,
    sources: Annotated[
        Path | None, typer.Option(help="A table of x, y, theta and, if wanted, weight.")
    ] = None,
    degrees: Annotated[bool, typer.Option("--degrees", help="Its angles are in degrees.")] = False,
    mesh: Annotated[Path | None, typer.Option(help="Solve on this .msh, .xdmf or .vtu.")] = None,
    paraview: Annotated[
        Path | None, typer.Option(help="Also write the forward field to this .vtu file.")
    ] = None,
    petsc: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A PETSc option; repeatable.")
    ] = None,
    max_memory: MaxMemory = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Solve the forward and backward stationary equations."""
    model = Model(sigma, decay, source_width, source_angle)
    path = common.output_file(output, "model.nc", overwrite)
    if paraview:
        paraview = common.output_file(paraview, "model.vtu", overwrite)
        if method != "fem" or paraview.suffix.lower() != ".vtu":
            raise InputError(f"{paraview}: --paraview needs --method fem and a .vtu file")
    points = None
    if sources:
        from rototrans.model.source import read_sources

        points = read_sources(sources, degrees)
    options = {name: value or None for name, _, value in (o.partition("=") for o in petsc or [])}
    with common.progress_display() as progress:
        solution = rt.solve(
            model,
            method=method,
            boundary=boundary,
            tol=tol,
            grid=rt.Grid.centred(radius, angles, step),
            source=points,
            mesh=mesh,
            max_memory=max_memory,
            petsc_options=options,
            progress=progress,
        )
    solution.save(path, communicator())
    size = f" with {solution.fem.unknowns:,} unknowns" if method == "fem" else ""
    common.say(f"Solved{size}; estimated error {solution.error_estimate:.2g}. Wrote {path}")
    if solution.error_estimate > tol:
        common.say(f"warning: {mesh} is too coarse for tol = {tol:g}; refine it", error=True)
    if paraview:
        solution.fem.export(paraview)
        common.say(f"Wrote {paraview}")
