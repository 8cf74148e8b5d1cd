"""`rototrans mesh`."""

import rototrans as rt
from rototrans.commands import common
from rototrans.commands.solve import Angles, Boundary, MaxMemory, Radius, Step
from rototrans.model.files import mesh_suffix
from rototrans.model.parameters import (
    ANGLES,
    DEFAULT_BOUNDARY,
    DEFAULT_TOL,
    RADIUS,
    STEP,
    Model,
)


def command(
    output: common.Output = None,
    sigma: common.Sigma = Model.sigma,
    decay: common.Decay = Model.decay,
    source_width: common.SourceWidth = Model.source_width,
    source_angle: common.SourceAngle = Model.source_angle,
    boundary: Boundary = DEFAULT_BOUNDARY,
    tol: common.Tol = DEFAULT_TOL,
    radius: Radius = RADIUS,
    angles: Angles = ANGLES,
    step: Step = STEP,
    max_memory: MaxMemory = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write the adapted, periodic mesh for a model as .msh, .xdmf or .vtu."""
    model = Model(sigma, decay, source_width, source_angle)
    path = common.output_file(output, "mesh.msh", overwrite)
    mesh_suffix(path)  # refuse before the solve
    grid = rt.Grid.centred(radius, angles, step)
    with common.progress_display() as progress:
        solution = rt.solve(
            model, boundary=boundary, tol=tol, grid=grid, max_memory=max_memory, progress=progress
        )
    solution.fem.write_mesh(path)
    cells = len(solution.fem.tetrahedra()[1])
    common.say(f"{cells:,} cells; estimated error {solution.error_estimate:.2g}. Wrote {path}")
