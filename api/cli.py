"""The command line: its commands, and how a failure ends every rank."""

import sys
import time
import traceback
from importlib import import_module
from importlib.util import find_spec

import typer

from rototrans.model.errors import RototransError
from rototrans.model.parallel import communicator

COMMANDS = ("analyze", "histogram", "solve", "mesh", "fit", "report", "complete", "contours")

app = typer.Typer(
    help="The Fokker-Planck equation of contours on positions and orientations.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    if find_spec(f"rototrans.commands.{_name}"):
        app.command(_name)(import_module(f"rototrans.commands.{_name}").command)


def main() -> None:
    try:
        sys.exit(typer.main.get_command(app).main(prog_name="rototrans"))
    except RototransError as error:
        _fail(f"error: {' '.join(str(error).split())}")
    except Exception:
        _fail(traceback.format_exc())


def _fail(message: str) -> None:
    """Print once and exit, if every rank has failed; abort the job if some are still at work."""
    comm = communicator()
    arrived = True
    if comm.size > 1:
        barrier, deadline = comm.Ibarrier(), time.monotonic() + 5
        while not (arrived := barrier.Test()) and time.monotonic() < deadline:
            time.sleep(0.01)
    if comm.rank == 0 or not arrived:
        print(message, file=sys.stderr, flush=True)
    if not arrived:
        comm.Abort(1)
    sys.exit(1)
