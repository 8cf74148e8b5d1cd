"""Writing files so that they appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rototrans.runtime.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    draft = path.parent / f".partial-{uuid.uuid4().hex[:12]}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from None
