"""Keeping the process's locale and environment from libraries that change them as they start."""

import ctypes
import itertools
import locale
import os
from collections.abc import Iterator
from contextlib import contextmanager


def c_environment() -> dict[bytes, bytes]:
    """The environment that child processes inherit. `os.environ` misses what C code sets."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    lines = itertools.takewhile(bool, (entries[i] for i in itertools.count()))
    return dict(line.partition(b"=")[::2] for line in lines)


@contextmanager
def settings_kept() -> Iterator[None]:
    """Undo what the block does to the locale and to the environment."""
    language, before = locale.setlocale(locale.LC_ALL), c_environment()
    try:
        yield
    finally:
        locale.setlocale(locale.LC_ALL, language)
        after = c_environment()
        for name in after.keys() - before.keys():
            os.environb.pop(name, None)
            os.unsetenv(name)
        for name, value in before.items() - after.items():
            os.putenv(name, value)
