"""What the commands share: the output's place, printing and progress."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from rototrans.files import outputs
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import communicator
from rototrans.runtime.progress import Progress, silent


@contextmanager
def writing_file(
    name: str, *, option: str = "output", inputs: Sequence[Any] = (), resumable: bool = False
) -> Iterator[Path]:
    """Yield the file that the command is to write, by the rules of `files.outputs`. Collective.

    The place comes from the command's `option`, and `name` is the default. Every other path on the
    command line counts as an input, as do `inputs`. If `resumable`, the same command line gets
    the same name again after it was cut short.
    """
    output, rules = _asked(option, inputs, resumable)
    with outputs.output_file(output, name, **rules) as chosen:
        yield chosen.path


@contextmanager
def writing_folder(
    names: Sequence[str], *, option: str = "output", inputs: Sequence[Any] = ()
) -> Iterator[Path]:
    """As `writing_file`, and yield the folder in which to write the files `names`."""
    output, rules = _asked(option, inputs, resumable=False)
    with outputs.output_folder(output, names, **rules) as chosen:
        yield chosen.folder


def _asked(option: str, inputs: Sequence[Any], resumable: bool) -> tuple[Any, dict[str, Any]]:
    given = dict(click.get_current_context().params)
    output, overwrite = given.pop(option), given.pop("overwrite")
    given.pop("threads", None)  # they change no result
    values = (v for value in given.values() for v in (value if type(value) is tuple else [value]))
    paths = [*inputs, *(value for value in values if isinstance(value, Path))]
    job = repr(sorted(given.items())) if resumable else None
    return output, {"overwrite": overwrite, "inputs": paths, "job": job}


def say(text: str, *, error: bool = False) -> None:
    """Print on rank 0 only."""
    if communicator().rank != 0:
        return
    stream = sys.stderr if error else sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError as failure:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or it fails again at exit
        # A reader that has left, or a log that is full, is no reason to lose the job.
        if not error and not isinstance(failure, BrokenPipeError):
            raise InputError(f"cannot write the standard output: {failure.strerror}") from None


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Progress on standard error: bars on a terminal, a line now and then in a log."""
    if communicator().rank != 0:
        yield silent
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress as Bars
        from rich.progress import TaskID

        tasks: dict[str, TaskID] = {}
        with Bars(console=Console(stderr=True), transient=True) as bars:

            def draw(stage: str, done: int, total: int) -> None:
                if stage not in tasks:
                    tasks[stage] = bars.add_task(escape(stage))
                bars.update(tasks[stage], completed=done, total=total)

            yield draw
    else:
        printed = time.monotonic()

        def log(stage: str, done: int, total: int) -> None:
            nonlocal printed
            if time.monotonic() - printed > 3:
                printed = time.monotonic()
                say(f"{stage}: {done}/{total}", error=True)

        yield log
