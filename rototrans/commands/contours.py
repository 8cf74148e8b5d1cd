"""rototrans contours"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import rototrans
from rototrans.commands.common import output_folder, progress_display, say
from rototrans.commands.complete import degrees_option, describe, save_figure
from rototrans.commands.options import (
    PATH,
    option,
    output_options,
    suited_model_options,
    switch,
    take_model,
)
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator, on_root

_LISTED = 20  # contours in the printed summary


@click.command("contours")
@click.argument("spots", type=PATH)
@output_options
@click.option(
    "--edges/--spots",
    default=None,
    help="Detect the edges of a photograph, or take the image as spots. "
    "Default: spots, if it has only small marks on one shade.",
)
@suited_model_options
@option("cutoff", "Shorter paths do not count.", kind=float)
@option("resolution", "Closer spots count as one.", kind=float)
@option("max_contours", "Default: all beyond chance.", kind=int)
@switch("lattice", "Expand even round spots on a lattice of Gaussians.")
@degrees_option
def command(
    spots: Path,
    output: Path | None,
    overwrite: bool,
    edges: bool | None,
    cutoff: float | None,
    resolution: float | None,
    max_contours: int | None,
    lattice: bool,
    degrees: bool,
    **given: Any,
) -> None:
    """Find the salient closed contours among spots, or in a photograph.

    SPOTS is a table of x, y and, if known, theta and weight; or an image. The model's parameters
    default to values that suit the spots.
    """
    stored, table, picture = names = ["contours.nc", "contours.csv", "contours.png"]
    folder = output_folder(output, names, overwrite)

    def work() -> None:
        items, weights, image = _read(spots, degrees, edges)
        values = take_model(given)
        options = {"weights": weights, "resolution": resolution, "lattice": lattice}
        try:
            model = None
            if values:
                suited = rototrans.closed_contours(items, max_contours=1, **options).model
                model = replace(suited, **values)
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

    from rototrans.files.tables import TABLE_SUFFIXES, read_points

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
