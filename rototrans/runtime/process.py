"""Settings for a process that runs one command and nothing else."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from rototrans.runtime.cores import available_cores

# Importing the libraries makes a few hundred thousand objects and hardly any garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_START_UP = 3.0  # s, after which garbage that holds large arrays must not wait
_RETRY = 0.01  # s


def take_over_process() -> None:
    """Call this before any numerical library is imported."""
    os.environ.setdefault("OMP_NUM_THREADS", str(available_cores()))  # BLAS knows no quota or rank
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    sys.unraisablehook = _interrupt_again
    _later(_START_UP, gc.set_threshold, *gc.get_threshold())
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the interpreter takes every module apart before it ends


def _interrupt_again(lost: Any) -> None:
    """An interrupt that lands in a destructor or a C library's callback is dropped by Python."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        _later(_RETRY, os.kill, os.getpid(), signal.SIGTERM)
    else:
        sys.__unraisablehook__(lost)


def _later(seconds: float, call: Callable[..., None], *arguments: int) -> None:
    timer = threading.Timer(seconds, call, arguments)
    timer.daemon = True
    timer.start()
