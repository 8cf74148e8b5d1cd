"""The command line: its commands, and how a failure ends every rank."""

import os
import signal
import sys
import time
import traceback
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import rototrans
from rototrans.model.errors import RototransError
from rototrans.model.parallel import Serial, communicator, launched

COMMANDS = ("analyze", "histogram", "solve", "mesh", "fit", "report", "complete", "contours")
_INTERRUPTED = 128 + signal.SIGINT  # the status that Typer returns then
_PATIENCE = 5.0  # s, for the other ranks to fail too

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command(_name)(import_module(f"rototrans.commands.{_name}").command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """The Fokker-Planck equation of contours on positions and orientations."""
    if version or context.invoked_subcommand is None:
        print(f"rototrans {rototrans.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    if launched():  # the ranks have the cores; NumPy reads this when it is first imported
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    try:
        status = typer.main.get_command(app).main(prog_name="rototrans", standalone_mode=False)
    except RototransError as error:
        _fail(f"error: {' '.join(str(error).split())}")
    except typer.TyperException as error:
        _fail(f"error: {error.format_message()} See --help.", status=2)
    except MemoryError as error:
        _fail(f"error: out of memory. {error}")
    except Exception:
        _fail(traceback.format_exc())
    if status == _INTERRUPTED:
        _fail("interrupted", status)
    sys.exit(status)


def _fail(message: str, status: int = 1) -> NoReturn:
    """Print once and exit, if every rank has failed; abort the job if some are still at work."""
    for second_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(second_signal, signal.SIG_IGN)
    try:
        comm = communicator()
    except RototransError:
        comm = Serial()
    arrived = True
    if comm.size > 1:
        barrier, deadline = comm.Ibarrier(), time.monotonic() + _PATIENCE
        while not (arrived := barrier.Test()) and time.monotonic() < deadline:
            time.sleep(0.01)
    if comm.rank == 0 or not arrived:
        print(message, file=sys.stderr, flush=True)
    if not arrived:
        comm.Abort(status)
    sys.exit(status)
