"""rototrans analyze."""

from pathlib import Path
from typing import Any

import click

import rototrans
from rototrans.commands.common import progress_display, say
from rototrans.commands.fit import fit_options, stated, take_fit_options
from rototrans.commands.histogram import (
    histogram_options,
    images_argument,
    name_skipped,
    plain_warnings,
)
from rototrans.commands.options import option, output_options
from rototrans.fitting.options import RESULT_FILES


@click.command("analyze")
@images_argument
@output_options
@option("vary_threshold", "Count and fit again at other thresholds, to see how sigma moves.", False)
@option("control", "Analyse phase-scrambled copies of a few of the images too.", True)
@histogram_options
@fit_options
@plain_warnings()
def command(images: tuple[Path, ...], output: Path | None, overwrite: bool, **options: Any) -> None:
    """From images to a fitted model, its finite-element solution and a report.

    IMAGES may be a finished histogram (.nc). Writes histogram.nc, fit.nc, fit.json, control.nc,
    model.nc, report.html and two of its pictures into the output folder. A run that was killed goes
    on when it is started again. The exit status is 3 if some files could not be read.
    """
    choices = take_fit_options(options)
    if not images:
        say("no images were given, so this is the built-in sample", error=True)
    with progress_display() as progress:
        analysis = rototrans.analyze(
            list(images) or None,
            output or True,
            overwrite=overwrite,
            progress=progress,
            **stated(options),
            **choices,
        )
    status, folder = name_skipped(analysis.histogram), analysis.folder or Path()
    written = [name for name in RESULT_FILES.values() if (folder / name).exists()]
    say(f"{analysis}\nwrote {', '.join(written)} in {folder}")
    click.get_current_context().exit(status)
