"""rototrans analyze."""

from pathlib import Path
from typing import Any

import click

import rototrans
from rototrans.commands.common import output_folder, progress_display, say
from rototrans.commands.fit import fit_options, take_fit_options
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
@histogram_options
@fit_options
@plain_warnings()
def command(
    images: tuple[Path, ...],
    output: Path | None,
    overwrite: bool,
    vary_threshold: bool,
    **options: Any,
) -> None:
    """From images to a fitted sigma, its finite-element model and a report.

    Writes histogram.nc, fit.nc, fit.json, model.nc and report.html into the output folder. The
    exit status is 3 if they were written without some files that could not be read.
    """
    choices = take_fit_options(options)
    folder = output_folder(output, list(RESULT_FILES.values()), overwrite)
    if not images:
        say("no images were given, so this is the built-in sample", error=True)
    with progress_display() as progress:
        analysis = rototrans.analyze(
            list(images) or None,
            folder,
            overwrite=overwrite,
            vary_threshold=vary_threshold,
            progress=progress,
            **options,
            **choices,
        )
    status = name_skipped(analysis.histogram)
    say(f"{analysis}\nwrote {', '.join(RESULT_FILES.values())} in {folder}")
    click.get_current_context().exit(status)
