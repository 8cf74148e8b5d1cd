"""What to count: finding the images and edge lists among the things that users pass."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.files.images import IMAGE_SUFFIXES, pixel_count
from rototrans.files.pixels import is_image
from rototrans.files.tables import TABLE_SUFFIXES, names_columns, starts_with_numbers
from rototrans.histogram.edges import Edges
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, on_root

OVERLAY_SUFFIX = ".edges.png"  # our own drawings of detected edges are never inputs
_THUMBNAILS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")  # folders that systems keep for themselves
_UNSUPPORTED = (".heic", ".heif", ".jxl", ".exr", ".hdr", ".dng", ".cr2", ".cr3", ".nef", ".arw")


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
        files = _chosen(list(_walk(Path(path), set())))
        if not files:
            raise InputError(
                f"{path}: no images or edge lists in this folder; looked for "
                f"{', '.join(IMAGE_SUFFIXES)} and tables of x, y, theta"
            )
        return files
    if os.path.exists(path):
        raise InputError(f"{path}: neither a plain file nor a folder")
    if matches := sorted(glob.glob(path, recursive=True)):
        if wanted := _chosen(list(filter(os.path.isfile, matches))):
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


def _chosen(files: list[str]) -> list[str]:
    """Images and edge lists. Beside images, a table is one only if its header says so."""
    if others := [file for file in files if file.lower().endswith(_UNSUPPORTED)]:
        warnings.warn(
            f"passed over {len(others)} images in formats that are not read, such as "
            f"{printable(others[0])}; convert them to TIFF or PNG to count them",
            stacklevel=2,
        )
    images = {
        file
        for file in files
        if file.lower().endswith(IMAGE_SUFFIXES) and not file.endswith(OVERLAY_SUFFIX)
    }
    tables = [file for file in files if is_table(file)]
    lists = {file for file in tables if _is_edge_list(file, bool(images))}
    if lists and not images and (others := [f for f in tables if f not in lists and _is_csv(f)]):
        warnings.warn(
            f"passed over {len(others)} tables with no columns x and y, such as "
            f"{printable(others[0])}",
            stacklevel=2,
        )
    return [file for file in files if file in images or file in lists]


def _is_csv(file: str) -> bool:
    return file.lower().endswith((".csv", ".tsv"))


def _is_edge_list(file: str, beside_images: bool) -> bool:
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as text:
            head = text.read(20_000)
    except OSError:
        head = ""
    if beside_images:
        return names_columns(head, "x", "y", "theta")
    if _is_csv(file) and (not head or "\0" in head or names_columns(head, "x", "y")):
        return True  # the reader will say what it lacks
    return names_columns(head, "x", "y", "theta") or starts_with_numbers(head)


def largest(items: list[Any]) -> int:
    """Roughly the pixels of the largest image."""
    pixels = [item.size for item in items if isinstance(item, np.ndarray)]
    if files := {item for item in items if isinstance(item, str) and os.path.isfile(item)}:
        pixels.append(pixel_count(max(files, key=os.path.getsize)))
    return max(pixels, default=0)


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
