"""Ctrl-C and SIGTERM, at moments when a library cannot take them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block ends, and then deliver them.

    HDF5 calls back into Python, where an interrupt would be swallowed or would crash it.
    """
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda caught, _: held.append(caught))
        for number in ENDINGS
        if signal.getsignal(number) is not None  # else set outside Python, and not restorable
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
