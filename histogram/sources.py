"""What to count: finding the images and edge lists among the things that users pass."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.histogram.edges import Edges
from rototrans.histogram.images import IMAGE_SUFFIXES
from rototrans.histogram.pixels import is_image
from rototrans.model.errors import InputError
from rototrans.model.parallel import Comm, on_root
from rototrans.model.tables import TABLE_SUFFIXES, names_columns

OVERLAY_SUFFIX = ".edges.png"  # our own drawings of detected edges are never inputs
_THUMBNAILS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")  # folders that systems keep for themselves


def gather(items: Any, comm: Comm) -> list[Any]:
    """One entry for each image: a path as a string, an array or `Edges`. Collective."""
    alone = isinstance(items, str | os.PathLike | Edges) or not isinstance(items, Iterable)
    if alone or (hasattr(items, "ndim") and is_image(items)):
        items = [items]
    listed = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    if not listed:
        raise InputError("no images were given")
    paths = dict.fromkeys(item for item in listed if isinstance(item, str))
    found = on_root(comm, lambda: {path: _files(path) for path in paths})
    return [one for item in listed for one in (found[item] if isinstance(item, str) else [item])]


def name_of(item: Any, index: int) -> str:
    """How messages and results call an item."""
    if isinstance(item, str):
        return printable(item)
    return f"{'edge list' if isinstance(item, Edges) else 'image'} {index}"


def printable(text: str) -> str:
    """`text` on one line, with escapes for the bytes of a file name that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def is_table(item: Any) -> bool:
    """Whether the item is the path of an edge list."""
    return isinstance(item, str) and item.lower().endswith(TABLE_SUFFIXES)


def _files(path: str) -> list[str]:
    if os.path.isfile(path := os.path.expanduser(path)):
        return [path]
    if os.path.isdir(path):
        files = list(_walk(Path(path), set()))
        # With nothing else to go by, tables with no header are edge lists too.
        files = [file for file in files if _wanted(file)] or [
            file for file in files if file.lower().endswith((".csv", ".tsv"))
        ]
        if not files:
            raise InputError(
                f"{path}: no images or edge lists in this folder; looked for "
                f"{', '.join(IMAGE_SUFFIXES)} and tables of x, y, theta"
            )
        return files
    if os.path.exists(path):
        raise InputError(f"{path}: neither a plain file nor a folder")
    if matches := sorted(glob.glob(path, recursive=True)):
        if wanted := [file for file in matches if _wanted(file) and os.path.isfile(file)]:
            return wanted
        raise InputError(f"{path}: this pattern matches no images or edge lists")
    raise InputError(f"{path}: no such file or folder")


def _walk(folder: Path, visited: set[Path]) -> Iterator[str]:
    """The files under `folder` in order of name, following links, each folder once."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot list this folder: {error.strerror}") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name in (*_THUMBNAILS, "lost+found"):
            continue
        if os.path.isdir(entry):
            yield from _walk(Path(entry), visited)
        elif os.path.isfile(entry) or not os.path.exists(entry):  # a broken link is reported
            yield entry.path


def _wanted(file: str) -> bool:
    if is_table(file):
        with suppress(OSError):
            return names_columns(file, "x", "y", "theta")
    return file.lower().endswith(IMAGE_SUFFIXES) and not file.endswith(OVERLAY_SUFFIX)


def signature(item: Any) -> Iterator[bytes]:
    """Bytes that change when the item does."""
    if isinstance(item, str):
        yield os.fsencode(os.path.abspath(item))
        with suppress(OSError):
            status = os.stat(item)
            yield f"{status.st_size} {status.st_mtime_ns}".encode()
        return
    parts = vars(item).values() if isinstance(item, Edges) else [item, getattr(item, "mask", None)]
    for part in parts:
        with suppress(ValueError):  # not an array: it will fail when it is counted
            array = np.asarray(part)
            yield f"{array.dtype} {array.shape}".encode()
            yield b"" if array.dtype == object else array.tobytes()
