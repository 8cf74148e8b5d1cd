"""`rototrans mesh`."""

from pathlib import Path
from typing import Any

import click

from rototrans.commands.common import say, writing_file
from rototrans.commands.options import output_options
from rototrans.commands.solve import solved, solver_options
from rototrans.meshes.formats import mesh_suffix


@click.command("mesh")
@output_options
@solver_options
def command(output: Path | None, overwrite: bool, **given: Any) -> None:
    """Write the adapted, periodic mesh for a model as .msh, .xdmf or .vtu."""
    with writing_file("mesh.msh") as path:
        mesh_suffix(path)  # refuse before the solve
        solution = solved(given)
        solution.fem.write_mesh(path)
    cells = len(solution.fem.tetrahedra()[1])
    say(f"{cells:,} cells; estimated error {solution.error_estimate:.2g}. Wrote {path}")
