"""rototrans contours"""

from pathlib import Path
from typing import Annotated, Any

import typer

import rototrans
from rototrans.commands.common import Output, Overwrite, output_folder, progress_display, say
from rototrans.commands.complete import (
    Decay,
    Degrees,
    Sigma,
    SourceAngle,
    SourceWidth,
    describe,
    overridden,
    save_figure,
)
from rototrans.model.errors import InputError
from rototrans.model.parallel import communicator, on_root

_LISTED = 20  # contours in the printed summary


def command(
    spots: Annotated[
        Path, typer.Argument(help="A table of x, y and, if known, theta and weight; or an image.")
    ],
    output: Output = None,
    edges: Annotated[
        bool | None,
        typer.Option(
            "--edges/--spots",
            help="Detect the edges of a photograph, or take the image as spots. "
            "Default: spots, if it has only small marks on one shade.",
        ),
    ] = None,
    sigma: Sigma = None,
    decay: Decay = None,
    source_width: SourceWidth = None,
    source_angle: SourceAngle = None,
    cutoff: Annotated[float | None, typer.Option(help="Shorter paths do not count.")] = None,
    resolution: Annotated[float | None, typer.Option(help="Closer spots count as one.")] = None,
    max_contours: Annotated[int | None, typer.Option(help="Default: all beyond chance.")] = None,
    lattice: Annotated[
        bool, typer.Option("--lattice", help="Expand even round spots on a lattice of Gaussians.")
    ] = False,
    degrees: Degrees = False,
    overwrite: Overwrite = False,
) -> None:
    """Find the salient closed contours among spots, or in a photograph."""
    stored, table, picture = names = ["contours.nc", "contours.csv", "contours.png"]
    folder = output_folder(output, names, overwrite)

    def work() -> None:
        items, weights, image = _read(spots, degrees, edges)
        values = (sigma, decay, source_width, source_angle)
        options = {"weights": weights, "resolution": resolution, "lattice": lattice}
        try:
            model = None
            if any(value is not None for value in values):
                suited = rototrans.closed_contours(items, max_contours=1, **options).model
                model = overridden(suited, *values)
            with progress_display() as progress:
                found = rototrans.closed_contours(
                    items,
                    model,
                    cutoff=cutoff,
                    max_contours=max_contours,
                    progress=progress,
                    **options,
                )
        except InputError as error:
            raise type(error)(f"{spots}: {error}") from None
        found.save(folder / stored)
        found.to_csv(folder / table)
        save_figure(rototrans.figures.contours_overlay(found, image), folder / picture)
        say(f"{len(found.spots):,} spots; {describe(found.model)}, cutoff {found.cutoff:.4g}")
        say(f"leading eigenvalue {found.eigenvalue:.6g}")
        for number, contour in enumerate(found.contours[:_LISTED]):
            doubt = "" if found.significant[number] else " (could be chance)"
            evidence = found.evidence[number]
            say(f"contour {number}: {len(contour)} spots, evidence {evidence:.1f}{doubt}")
        say(f"wrote {len(found.contours)} contour(s) to {', '.join(names)} in {folder}")

    on_root(communicator(), work)


def _read(path: Path, degrees: bool, edges: bool | None) -> tuple[Any, Any, Any]:
    """What `closed_contours` takes, its weights, and the image to draw behind the result."""
    import numpy as np
    from scipy.ndimage import minimum_filter

    from rototrans.model.tables import TABLE_SUFFIXES, read_points

    if path.suffix.lower() in (*TABLE_SUFFIXES, ""):
        table = read_points(path, degrees)
        columns = [table[name] for name in ("x", "y", "theta") if name in table]
        return np.column_stack(columns), table.get("weight"), None
    image = rototrans.read_image(path)
    if np.isnan(image).all():
        raise InputError(f"{path}: the image is transparent everywhere, so it has no spots")
    # Spots are whatever stands out from the background, be they light, dark or merely opaque.
    if np.isnan(image).mean() > 0.5:
        b = np.isfinite(image).astype(float)
    else:
        b = np.abs(np.nan_to_num(image - np.nanmedian(image)))
    if edges is None:
        solid = minimum_filter(b > 0.5 * b.max(), max(max(b.shape) // 14, 9), mode="constant")
        edges = bool(np.mean(b > 0.1 * b.max()) > 0.3 or solid.any())
    if not edges:
        return b, None, image
    say("taking the image as a photograph, and detecting its edges")
    return rototrans.detect_edges(image, thin=True, filter_width=1.5), None, image
