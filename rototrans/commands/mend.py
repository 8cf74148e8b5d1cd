"""rototrans mend"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rototrans
from rototrans.commands.each_image import Product, batch_options, for_each_image
from rototrans.commands.options import option, suited_model_options, take, take_model
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import Comm, on_root
from rototrans.runtime.progress import Progress

if TYPE_CHECKING:
    from rototrans.files.pixels import Picture

_TABLE = ".links.csv"


@click.command("mend")
@batch_options
@option("threshold", "The grey that parts lines from background, where white is 1.", kind=float)
@click.option("--dark/--bright", default=None, help="Which part is lines. Default: the smaller.")
@option("max_gap", "The longest link, in px. Default: 48, or 19 line widths.", kind=float)
@option("probability", "Less likely links are left out. Default: as close_gaps.", kind=float)
@suited_model_options
def command(**given: Any) -> None:
    """Close the gaps in the lines of masks, or of grey images with a --threshold.

    Each result is a PNG of the image's size, white on the lines, with a table of the links. The
    model's parameters default to values that suit the lines. The exit status is 3 if some images
    could not be used.
    """
    from rototrans.files.image_writer import write_image

    options = take(given, ("threshold", "dark", "max_gap", "probability"))
    options = {name: value for name, value in options.items() if value is not None}
    Model(**(values := take_model(given)))  # refuses a bad value before any image is read

    def mend(picture: Picture) -> rototrans.Mended:
        found = rototrans.close_gaps(picture, **options)
        if values:
            found = rototrans.close_gaps(picture, model=replace(found.model, **values), **options)
        return found

    def work(picture: Picture, comm: Comm, progress: Progress) -> Product:
        found = on_root(comm, lambda: mend(picture))

        def write(path: Path, bits: int) -> None:
            write_image(path, found.image, bits)
            found.to_csv(path.with_name(path.stem + _TABLE))

        return Product(found, f"{len(found.curves):,} links, {found.added.sum():,} px added", write)

    for_each_image(work, given, "mended", ".png", [_TABLE])
