"""The user's cache folder. Anything in it may be deleted, damaged or written concurrently."""

import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from rototrans.runtime.atomic import atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.locks import locked

_ROOM = 20_000_000  # bytes that a compiler may need
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"(?:from|import) rototrans\.?([\w.]*)(?: import (\([^)]*|.*))?")


def cache_folder(name: str) -> Path:
    """A writable folder under $ROTOTRANS_CACHE, the user's cache, or a private temporary one."""
    folder = Path(os.getenv("ROTOTRANS_CACHE") or platformdirs.user_cache_dir("rototrans")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):  # no home folder, or a read-only one
        return scratch_folder(name)
    return folder


def scratch_folder(name: str) -> Path:
    """A folder that lasts as long as this process, for when the cache fails."""
    folder = Path(_scratch().name) / name
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def locked_cache(name: str) -> Iterator[Path]:
    """The sole use of a cache folder; or a scratch folder, if that one is full or unusable."""
    folder = cache_folder(name)
    with ExitStack() as stack:
        try:
            usable = shutil.disk_usage(folder).free > _ROOM
            usable = usable and stack.enter_context(locked(folder / "lock"))
        except OSError:
            usable = False
        yield folder if usable else scratch_folder(name)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="rototrans-")


@cache
def code_digest(*places: Path) -> str:
    """A hash of these source files or folders, and of all that they import from the package.

    With it in its key, an entry dies with the code that made it.
    """
    waiting = [f for place in places for f in (place.glob("*.py") if place.is_dir() else [place])]
    sources: dict[Path, str] = {}
    while waiting:
        if (file := waiting.pop().resolve()) in sources or not file.is_file():
            continue
        sources[file] = file.read_text(encoding="utf-8")
        for module, names in _IMPORT.findall(sources[file]):
            place = _PACKAGE.joinpath(*module.split("."))
            waiting.append(place.with_suffix(".py") if module else place / "__init__.py")
            if place.is_dir():
                waiting += [place / f"{name}.py" for name in re.findall(r"\w+", names)]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()


def recall_bytes(folder: str, key: str) -> bytes | None:
    """What was remembered under `key`, which must spell out all that it depends on."""
    try:
        entry = _entry(folder, key).read_bytes()
    except OSError:
        return None
    return entry[32:] if entry[:32] == _checksum(key, entry[32:]) else None


def remember_bytes(folder: str, key: str, content: bytes) -> None:
    """Store `content` for `recall_bytes`. A full disk costs the entry, not the job."""
    with suppress(InputError, OSError), atomic(_entry(folder, key)) as draft:
        draft.write_bytes(_checksum(key, content) + content)


def recall(key: str) -> dict[str, np.ndarray] | None:
    """As `recall_bytes`, for named arrays."""
    content = recall_bytes("arrays", key)
    return None if content is None else dict(np.load(io.BytesIO(content)))


def remember(key: str, arrays: dict[str, Any]) -> None:
    """As `remember_bytes`, for named arrays."""
    np.savez(content := io.BytesIO(), **arrays)
    remember_bytes("arrays", key, content.getvalue())


def _entry(folder: str, key: str) -> Path:
    return cache_folder(folder) / f"{_checksum(key, b'').hex()[:32]}.entry"


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace") + content).digest()
