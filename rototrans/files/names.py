"""How messages and stored results call the files that they come from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from rototrans.runtime.errors import InputError


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of `source` before the message of an `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def short_names(files: list[str]) -> list[str]:
    """The shortest ends of the paths that tell the files apart. They say nothing of the machine."""
    parts = [Path(os.path.abspath(file)).parts[1:] for file in files]
    distinct, depth = len(set(parts)), 1
    while len({path[-depth:] for path in parts}) < distinct:
        depth += 1
    return [printable("/".join(path[-depth:])) for path in parts]


def without_root(name: str) -> str:
    """A name from a table, which may be an absolute path: then its folder and file."""
    path = PureWindowsPath(name)
    return printable("/".join(path.parts[1:][-2:]) if path.root else name)


def printable(text: str) -> str:
    """`text` on one line, with escapes for the bytes of a file name that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
