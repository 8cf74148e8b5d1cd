"""rototrans compare."""

from pathlib import Path
from typing import Any

import click

import rototrans
from rototrans.commands.common import progress_display, say
from rototrans.commands.fit import fit_options, stated, take_fit_options
from rototrans.commands.histogram import plain_warnings
from rototrans.commands.options import PATH, switch

_KEYWORDS = {"fix": "fixed", "bound": "bounds", "seed": "rng"}


@click.command("compare")
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@switch("json", "Print JSON in place of the text.")
@fit_options
@plain_warnings()
def command(first: Path, second: Path, json: bool, **options: Any) -> None:
    """Whether two sets of images differ in correlation length, sigma or alpha.

    FIRST and SECOND are each a fit, a histogram, a folder of results, or a folder of images. Images
    are counted with the default options; for others, run histogram first.
    """
    given = {_KEYWORDS.get(name, name) for name in stated(options)}
    choices = {name: value for name, value in take_fit_options(options).items() if name in given}
    with progress_display() as progress:
        found = rototrans.compare(first, second, **choices, progress=progress)
    say(found.to_json() if json else str(found))
