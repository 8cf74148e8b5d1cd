"""The counts so far, on disk, so that a killed run can go on."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.histogram.inputs import Item, signature
from rototrans.histogram.tally import Outcome, Tally
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.cache import code_digest
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, on_root

_MARK = b"rototrans checkpoint\n"


@contextmanager
def checkpoint_beside(result: Path, comm: Comm) -> Iterator[Path]:
    """Where to keep the counts while the block computes and saves `result`. Collective."""
    checkpoint = result.with_name(f"{result.name}.checkpoint")
    yield checkpoint
    on_root(comm, lambda: checkpoint.unlink(missing_ok=True))


class Checkpoint:
    """A file that belongs to one list of items, one choice of options and one release."""

    def __init__(self, path: PathLike, items: list[Item], options: object) -> None:
        self.path = Path(path)
        inputs = hashlib.sha256()
        for item in items:
            for part in signature(item):
                inputs.update(part)
        self._origin = {
            "the inputs have": inputs.hexdigest(),
            "the settings have": repr(options),
            "rototrans has": code_digest(Path(__file__).parent),
        }

    def load(self) -> Tally | None:
        """The saved counts, if there are any and they belong to this job."""
        if not self.path.exists():
            return None
        try:
            with open(self.path, "rb") as file:
                if file.read(len(_MARK)) == _MARK:
                    return self._read(file)
            cause = "it is not a checkpoint"
        except OSError as error:
            cause = str(error.strerror)
        raise InputError(f"{self.path}: {cause}; remove it, or keep the checkpoint elsewhere")

    def _read(self, file: Any) -> Tally | None:
        try:
            with np.load(file) as saved:
                origin, outcomes = json.loads(saved["index"].tobytes())
                changed = [what for what, value in self._origin.items() if origin[what] != value]
                if not changed:
                    done = {int(index): Outcome(*one) for index, one in outcomes.items()}
                    return Tally(saved["pairs"], saved["observed"], saved["exposure"], done)
            cause = f"{changed[0]} changed since it was written"
        except Exception:  # zip members carry a checksum
            cause = "it is damaged"
        warnings.warn(f"{self.path}: {cause}; counting from the start", stacklevel=2)
        return None

    def save(self, tally: Tally) -> None:
        """Write the counts. Items that failed are left out, so that they are tried again."""
        outcomes = {i: one for i, one in tally.outcomes.items() if one.status != "failed"}
        index = np.frombuffer(json.dumps([self._origin, outcomes]).encode(), np.uint8)
        arrays: dict[str, Any] = {
            "pairs": tally.pairs,
            "observed": tally.observed,
            "exposure": tally.exposure,
        }
        try:
            with atomic(self.path) as draft, open(draft, "wb") as file:
                file.write(_MARK)
                np.savez(file, index=index, **arrays)
        except InputError as error:  # a full disk must not end the job
            warnings.warn(f"{error}; going on without a checkpoint", stacklevel=2)
