"""rototrans enhance"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rototrans.commands.each_image import Product, batch_options, for_each_image
from rototrans.commands.options import option, suited_model_options, take_model
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import Comm
from rototrans.runtime.progress import Progress

if TYPE_CHECKING:
    from rototrans.files.pixels import Picture


@click.command("enhance")
@batch_options
@click.option("--dark/--bright", default=True, help="How the lines stand out. Default: dark.")
@option(
    "width",
    "Of a typical line, in px; may be repeated. Default: measured.",
    kind=float,
    multiple=True,
)
@suited_model_options
def command(dark: bool, width: tuple[float, ...], **given: Any) -> None:
    """Bring out faint lines, such as vessels, fibres and cracks, in images or folders.

    Each result is a float TIFF of the image's size. With 8 or 16 bits its largest value becomes
    white. The model's parameters default to values that suit the lines. The exit status is 3 if
    some images could not be used.
    """
    from rototrans.files.image_writer import write_image
    from rototrans.lines.enhancement import enhanced
    from rototrans.lines.planes import read_plane

    Model(**(values := take_model(given)))  # refuses a bad value before any image is read

    def work(picture: Picture, comm: Comm, progress: Progress) -> Product:
        plane = read_plane(picture, dark)
        lines, widths = enhanced(
            plane, width or None, lambda m: replace(m, **values), comm, progress
        )
        top = float(lines.max())

        def write(path: Path, bits: int) -> None:
            write_image(path, lines / top if bits < 32 and top else lines, bits)

        sizes = ", ".join(f"{size:.1f}" for size in widths)
        return Product(lines, f"lines {sizes} px wide, largest value {top:.4g}", write)

    for_each_image(work, given, "enhanced", ".tif")
