"""Writing files so that they appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rototrans.model.errors import InputError, require_choice

PathLike = str | os.PathLike[str]


def mesh_suffix(path: PathLike) -> str:
    """The suffix, in lower case, if it is that of a mesh format."""
    suffix = Path(path).suffix.lower()
    require_choice(f"{path}: a mesh file's suffix", suffix, (".msh", ".xdmf", ".vtu"))
    return suffix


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
