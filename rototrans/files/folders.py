"""The files that a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from rototrans.files.ledger import own_results
from rototrans.runtime.errors import InputError

OVERLAY_SUFFIX = ".edges.png"  # of drawings of detected edges, also those saved from Python
PICTURE_SUFFIX = ".before-after.png"  # of the pictures that lie beside enhanced and mended images
_SYSTEMS = (
    "__MACOSX",
    "@eaDir",
    "$RECYCLE.BIN",
    "lost+found",
)  # folders of thumbnails and the like


def files_under(path: str) -> list[str]:
    """The files of a folder and those within it, or the matches of a pattern, in order of name.

    What rototrans itself wrote is passed over, unless there is nothing else.
    """
    if not os.path.isdir(path):
        if os.path.exists(path):
            raise InputError(f"{path}: neither a plain file nor a folder")
        if not any(glob.iglob(path, recursive=True)):
            raise InputError(f"{path}: no such file or folder")
    files = [file for file in reach(path) if not file.endswith(PICTURE_SUFFIX)]
    ours = own_results(files) | {file for file in files if file.endswith(OVERLAY_SUFFIX)}
    if theirs := [file for file in files if file not in ours]:
        return theirs
    # Such as a folder of enhanced images, which the user has named. One further down is not named.
    named = os.path.normpath(path) if os.path.isdir(path) else None
    return [file for file in files if named in (None, os.path.dirname(file) or ".")]


def reach(path: str) -> Iterator[str]:
    """Every file that the search of a folder or a pattern meets, results included."""
    if os.path.isdir(path):
        return _walk(Path(path), set())
    return filter(os.path.isfile, sorted(glob.glob(path, recursive=True)))


def _walk(folder: Path, visited: set[Path]) -> Iterator[str]:
    """Links are followed, and each folder is entered once."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot list this folder: {error.strerror}") from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEMS:
            continue
        if os.path.isdir(entry):
            yield from _walk(Path(entry), visited)
        elif os.path.isfile(entry) or not os.path.exists(entry):  # a broken link is reported
            yield entry.path
