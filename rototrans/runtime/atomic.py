"""Writing files so that they appear whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rototrans.runtime.errors import InputError
from rototrans.runtime.signals import uninterrupted

PathLike = str | os.PathLike[str]

publishers: dict[str, Callable[[Path, Path], None]] = {}
"""For absolute paths that are a running job's outputs: what moves a draft there."""


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block succeeds.

    It replaces what is there, unless `files.outputs` guards the path. An interrupt waits for the
    block to end, so the block should do nothing but write.
    """
    path = Path(path)
    draft = path.parent / f".partial-{os.urandom(6).hex()}{path.suffix}"
    with uninterrupted(), writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            publishers.get(os.path.abspath(path), os.replace)(draft, path)
        finally:
            if draft.exists():
                draft.unlink()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's errors, such as a full disk, into one line that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from None
