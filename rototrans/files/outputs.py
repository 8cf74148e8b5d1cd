"""Where a job writes. Every command keeps to these rules by writing inside one of two blocks.

- Without `overwrite` nothing is replaced. This is checked before the work, and again as each file
  is published; a file that has appeared meanwhile stays, and the result gets a name beside it.
- An output is never an input.
- Jobs that choose their own names get different ones, and never take those of a killed job.
- Pictures and tables are listed as results, so that they are not later taken for data.

Inside the block, anything that writes through `atomic` obeys.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rototrans.files.folders import reach
from rototrans.files.ledger import own_results, record
from rototrans.runtime.atomic import PathLike, atomic, publishers, writing
from rototrans.runtime.errors import InputError
from rototrans.runtime.locks import locked
from rototrans.runtime.parallel import Comm, communicator, on_root

_NEVER_DATA = (".nc", ".json", ".html", ".msh", ".xdmf", ".vtu")  # no folder is searched for these


@dataclass
class Outputs:
    """The files that one job may write.

    Attributes:
        paths: One for each of the job's names, in their order.
        overwrite: Whether they may replace what is there.
        job: What identifies the job, if it can resume.
    """

    paths: list[Path]
    overwrite: bool
    job: str | None = None
    _written: dict[str, list[int]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        """The first file, which for `output_file` is the only one."""
        return self.paths[0]

    @property
    def folder(self) -> Path:
        """The folder that holds the files."""
        return self.path.parent

    def has(self, name: str) -> bool:
        """Whether this job has written the file `name`, now or in a run that was cut short."""
        path = self.folder / name
        return path.exists() and self._written.get(name) == _stamp(path)

    @property
    def _note(self) -> Path:
        """Exists while a job that can resume is unfinished, and says what it has written."""
        return self.folder / f".{self.path.name}.unfinished"

    def _resume(self) -> bool:
        with suppress(OSError, ValueError, TypeError):
            job, written = json.loads(self._note.read_text())
            if job == self.job:
                self._written = written
                return True
        return False

    def _write_note(self) -> None:
        if self.job is not None:
            with atomic(self._note) as draft:
                draft.write_text(json.dumps([self.job, self._written]))

    def _traces(self) -> bool:
        """Whether there is a result or a checkpoint under these names."""
        return any(
            os.path.lexists(f"{path}{end}") for path in self.paths for end in ("", ".checkpoint")
        )

    def _publish(self, draft: Path, path: Path) -> None:
        replace = self.overwrite or self.has(path.name)
        # Both records come first, so that a kill leaves no file that they lack.
        if path.suffix.lower() not in _NEVER_DATA:
            record(draft, self.folder)
        self._written[path.name] = _stamp(draft)
        self._write_note()
        if replace:
            draft.replace(path)
        elif (free := next(p for p in _numbered(path) if _move_if_free(draft, p))) != path:
            raise InputError(
                f"{path} exists: it appeared while this job ran, and was left as it is; "
                f"this job's is {free}"
            )


def output_file(
    output: PathLike | None,
    name: str,
    *,
    overwrite: bool,
    inputs: Iterable[Any],
    job: str | None = None,
    comm: Comm = None,
) -> AbstractContextManager[Outputs]:
    """A block that writes one file. Entering it is collective.

    Args:
        output: The file. A folder, or a name with no suffix, gets `name` in it. With None, the
            first of `name`, `name`-2 and so on that is free.
        inputs: The files, folders and patterns that the job reads. Other things are ignored.
        job: For a job that can resume: a text that spells out all that its results depend on. A
            run with the same text takes up the names and the files of one that was cut short.
    """
    if output is not None and (os.path.isdir(output) or not Path(output).suffix):
        output = Path(output, name)
    return _outputs(output, Path(name), lambda path: [path], overwrite, inputs, job, comm)


def output_folder(
    output: PathLike | None,
    names: Sequence[str],
    *,
    overwrite: bool,
    inputs: Iterable[Any],
    job: str | None = None,
    comm: Comm = None,
) -> AbstractContextManager[Outputs]:
    """As `output_file`, for the files `names` in one folder: by default results, results-2, ..."""

    def files(folder: Path) -> list[Path]:
        return [folder / name for name in names]

    return _outputs(output, Path("results"), files, overwrite, inputs, job, comm)


@contextmanager
def _outputs(
    output: PathLike | None,
    default: Path,
    files: Callable[[Path], list[Path]],
    overwrite: bool,
    inputs: Iterable[Any],
    job: str | None,
    comm: Comm,
) -> Iterator[Outputs]:
    comm = communicator(comm)
    job = job and hashlib.sha256(job.encode(errors="backslashreplace")).hexdigest()

    def choose() -> Outputs:
        if output is None:
            chosen = _first_free(default, lambda place: Outputs(files(place), False, job), stack)
        else:
            chosen = Outputs(files(Path(output)), overwrite, job)
            _check(chosen, inputs)
        made = [folder for folder in (chosen.folder, *chosen.folder.parents) if not folder.exists()]
        stack.push(lambda failure, *_: _tidy(chosen, made, failure is None))
        chosen._write_note()
        return chosen

    with ExitStack() as stack:
        outputs = on_root(comm, choose)
        for path in map(os.path.abspath, outputs.paths):
            publishers[path] = outputs._publish
            stack.callback(publishers.pop, path, None)
        yield outputs


def _first_free(default: Path, at: Callable[[Path], Outputs], stack: ExitStack) -> Outputs:
    """The first name that no job holds or has used, unless this job was cut short under one."""

    def usable(place: Path) -> Outputs | None:
        outputs = at(place)
        empty = place != outputs.path and place.is_dir() and not os.listdir(place)
        used = outputs._traces() or (os.path.lexists(place) and not empty)
        return outputs if (outputs.job and outputs._resume()) or not used else None

    places = _numbered(default)
    while True:
        with writing(place := next(places)), ExitStack() as attempt:
            lock = locked(Path(f".{place}.lock"), wait=False)
            if usable(place) and attempt.enter_context(lock) and (outputs := usable(place)):
                stack.push(attempt.pop_all())
                return outputs


def _check(outputs: Outputs, inputs: Iterable[Any]) -> None:
    """Refuse before the work what would fail, or destroy something, after it."""
    if len(set(outputs.paths)) < len(outputs.paths):
        twice = next(path for path in outputs.paths if outputs.paths.count(path) > 1)
        raise InputError(f"{twice}: two results would get this name")
    nearest = next(folder for folder in outputs.path.absolute().parents if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"{outputs.path}: cannot write it, because {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{outputs.path}: cannot write it, because {nearest} is read-only")
    resumed = outputs.job is not None and outputs._resume()
    taken = [path for path in outputs.paths if os.path.lexists(path) and not outputs.has(path.name)]
    if path := _an_input(taken, inputs):
        raise InputError(
            f"{path} is an input of this job, and is never replaced; choose another -o"
        )
    if path := next(filter(os.path.isdir, taken), None):
        raise InputError(f"{path}: cannot write it, because it is a folder")
    if outputs.overwrite:
        return
    if taken:
        raise InputError(f"{taken[0]} exists; choose another -o, or add --overwrite")
    if not resumed and outputs._note.exists() and outputs._traces():
        raise InputError(
            f"{outputs.path} belongs to an unfinished job with other inputs or options; repeat "
            "that job to finish it, choose another -o, or add --overwrite"
        )


def _an_input(paths: list[Path], inputs: Iterable[Any]) -> Path | None:
    """One of `paths` that is among the inputs, or that a search of them would take for data."""
    if not (present := [str(path) for path in paths if path.exists()]):
        return None
    given = [os.path.expanduser(item) for item in inputs if isinstance(item, str | os.PathLike)]
    data = {path for path in present if not path.lower().endswith(_NEVER_DATA)}
    data -= own_results(data)
    named = {_identity(item) for item in given if os.path.exists(item)}
    searched = (file for item in given if data and not os.path.isfile(item) for file in reach(item))
    reached = {_identity(file) for file in searched if os.path.exists(file)}
    for path in present:
        if _identity(path) in named or (path in data and _identity(path) in reached):
            return Path(path)
    return None


def _tidy(outputs: Outputs, made: list[Path], finished: bool) -> None:
    with suppress(OSError):
        if finished or not outputs._traces():
            outputs._note.unlink(missing_ok=True)
        for folder in made:
            folder.rmdir()  # only if nothing was written


def _move_if_free(draft: Path, path: Path) -> bool:
    try:
        os.link(draft, path)  # fails if the name is taken, in one step
    except FileExistsError:
        return False
    except OSError:  # no hard links, as on FAT and some network shares: reserve the name
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        draft.replace(path)
    return True


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
