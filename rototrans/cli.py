"""The command line: its commands, and how a failure ends every rank."""

import signal
import sys
import time
import traceback
from typing import NoReturn

import click

import rototrans
from rototrans.commands import (
    analyze,
    compare,
    complete,
    contours,
    enhance,
    evolve,
    fit,
    histogram,
    mend,
    mesh,
    report,
    solve,
)
from rototrans.runtime.errors import RototransError
from rototrans.runtime.parallel import Serial, communicator
from rototrans.runtime.process import take_over_process

_INTERRUPTED = 128 + signal.SIGINT
_PATIENCE = 5.0  # s, for the other ranks to fail too


@click.group(invoke_without_command=True)
@click.version_option(rototrans.__version__, message="rototrans %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """The Fokker-Planck equation of contours on positions and orientations."""
    if context.invoked_subcommand is None:
        print(context.get_help())


for _module in (
    analyze,
    compare,
    histogram,
    solve,
    evolve,
    mesh,
    fit,
    report,
    complete,
    contours,
    enhance,
    mend,
):
    app.add_command(_module.command)


def main() -> None:
    take_over_process()
    try:
        with app.make_context("rototrans", sys.argv[1:]) as context:
            app.invoke(context)
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except KeyboardInterrupt:
        _fail("interrupted", _INTERRUPTED)
    except RototransError as error:
        _fail(f"error: {' '.join(str(error).split())}")
    except click.ClickException as error:
        _fail(f"error: {error.format_message()} See --help.", status=2)
    except MemoryError as error:
        _fail(f"error: out of memory. {error}")
    except Exception:
        _fail(traceback.format_exc())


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
