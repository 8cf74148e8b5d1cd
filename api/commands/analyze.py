"""rototrans analyze."""

from typing import Annotated, Any

import typer

import rototrans
from rototrans.commands.common import Output, Overwrite, output_folder, progress_display, say
from rototrans.commands.fit import fit_options
from rototrans.commands.histogram import Images, histogram_options, name_skipped
from rototrans.fitting.options import RESULT_FILES


@histogram_options
@fit_options
def command(
    images: Images = None,
    output: Output = None,
    overwrite: Overwrite = False,
    vary_threshold: Annotated[
        bool, typer.Option(help="Count and fit again at other thresholds, to see how sigma moves.")
    ] = False,
    *,
    options: dict[str, Any],
    choices: dict[str, Any],
) -> None:
    """From images to a fitted sigma, its finite-element model and a report.

    Writes histogram.nc, fit.nc, fit.json, model.nc and report.html into the output folder. The
    exit status is 3 if they were written without some files that could not be read.
    """
    folder = output_folder(output, list(RESULT_FILES.values()), overwrite)
    if not images:
        say("no images were given, so this is the built-in sample", error=True)
    with progress_display() as progress:
        analysis = rototrans.analyze(
            images or None,
            folder,
            overwrite=overwrite,
            vary_threshold=vary_threshold,
            progress=progress,
            **options,
            **choices,
        )
    status = name_skipped(analysis.histogram)
    say(f"{analysis}\nwrote {', '.join(RESULT_FILES.values())} in {folder}")
    raise typer.Exit(status)
