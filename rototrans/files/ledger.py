"""The list of the pictures and tables that commands wrote, so that they are not taken for data."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rototrans.runtime.atomic import PathLike

LEDGER = ".rototrans-results"
"""In a folder, a line "size digest" for each picture and table that a command wrote there."""


def record(file: Path, folder: Path) -> None:
    """List the content of `file` as a result in `folder`, under whatever name."""
    with open(folder / LEDGER, "a") as ledger:
        ledger.write(f"{file.stat().st_size} {_digest(file)}\n")


def own_results(files: Iterable[str]) -> set[str]:
    """Those of `files` that a command wrote, and that have not changed or left their folder."""
    ledgers: dict[str, dict[str, set[str]]] = {}
    found = set()
    for file in files:
        if (folder := os.path.dirname(file)) not in ledgers:
            ledgers[folder] = {}
            with suppress(OSError):
                for line in Path(folder, LEDGER).read_text(errors="replace").splitlines():
                    size, _, digest = line.partition(" ")
                    ledgers[folder].setdefault(size, set()).add(digest)
        with suppress(OSError):
            digests = ledgers[folder] and ledgers[folder].get(str(os.path.getsize(file)))
            if digests and _digest(file) in digests:
                found.add(file)
    return found


def _digest(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
