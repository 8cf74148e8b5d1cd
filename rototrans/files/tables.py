"""Finding the columns of points in a text table, however it was saved."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rototrans.files.summary_rows import Row, may_hold_summaries, refuse_totals, without_summaries
from rototrans.files.units import LENGTH_UNITS
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
MAX_TABLE_BYTES = 500_000_000
COLUMNS = ("x", "y", "theta", "weight")
LABELS = ("curve", "image")  # columns of text

_SYNONYMS = {
    **dict.fromkeys(("θ", "angle", "orientation", "direction", "phi"), "theta"),
    **dict.fromkeys(("w", "weights"), "weight"),
}
_LABELS = {
    "curve": re.compile(r"(curve|contour|trace|track)[\s_]*(id|no\.?|number|index|name)?"),
    "image": re.compile(r"(image|file)[\s_]*(id|no\.?|number|index|name)?"),
}
_SEPARATORS = ("\t", ";", ",", None)  # None is any run of spaces
_HEAD = 100  # lines within which the table must start
_UNIT = rf"rad|radians?|{LENGTH_UNITS}"
_NAME = re.compile(r"(\w+?)(?:[\s_]*[(\[](.*)[)\]]|(?:[\s_/]+(?:in[\s_])?)(" + _UNIT + "))?")
_RUN_TOGETHER = re.compile(r"(x|y|theta|angle|phi)(px|[nuµμm]m|rad|deg|°)")
_NUMBER = re.compile(r"[-+−(]?[.,]?\d[\d.,]*(e[-+]?\d+)?[-)]?|[-+]?(nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A|#+[,;\t]))")  # but not a spreadsheet's #VALUE!
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Line = tuple[int, str]
Cell = tuple[int, str, str]  # its line's number, its column's name and its text


class Table(NamedTuple):
    """The columns that were found, and the unit that the header gives each, in lower case."""

    columns: dict[str, np.ndarray]
    units: dict[str, str]


def read_table(path: PathLike, labels: bool = False) -> Table:
    """The `COLUMNS` of a UTF-8 table, as they are written; with `labels`, the `LABELS` too.

    Cells are separated by tabs, semicolons, commas or spaces. A header names the columns, in any
    order and among others; without one they come in the order of `COLUMNS`.
    """
    try:
        if (size := Path(path).stat().st_size) > MAX_TABLE_BYTES:
            raise LimitError(f"{path}: {size:,} bytes, over the limit of {MAX_TABLE_BYTES:,}")
        return _read(path, labels)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


def column_named(heading: str) -> tuple[str, str]:
    """The column that a heading such as "Angle (°)" stands for, and its unit."""
    heading = heading.strip().lower()
    for name, pattern in _LABELS.items():
        if pattern.fullmatch(heading):
            return name, ""
    if not (match := _RUN_TOGETHER.fullmatch(heading) or _NAME.fullmatch(heading)):
        return "", ""
    name, *units = match.groups("")
    return _SYNONYMS.get(name, name), "".join(units)


def head_of(path: PathLike) -> str:
    """The start of a table, or nothing if it cannot be opened."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(20_000)
    except OSError:
        return ""


def names_columns(text: str, *wanted: str) -> bool:
    """Whether a header near the top of `text` names all the `wanted` columns, x among them."""
    head = [line for line in text.splitlines()[:_HEAD] if "x" in line.lower()]
    return any(set(wanted) <= set(_names(cells)) for line in head for _, cells in _splits(line))


def starts_with_numbers(text: str) -> bool:
    """Whether the first line of `text`, comments aside, is a row of numbers."""
    rows = (line for line in text.splitlines() if line.strip() and not _COMMENT.match(line))
    return any(_are_numbers(cells) for _, cells in _splits(next(rows, "")))


def _read(path: PathLike, labels: bool) -> Table:
    separator, names, units, start = _layout(path, list(islice(_lines(path), _HEAD)))
    wanted = {name: names.index(name) for name in COLUMNS if name in names}

    def body() -> Iterator[Line]:
        return (line for line in islice(_lines(path), start, None) if not _COMMENT.match(line[1]))

    first = next(body(), None)
    summarised = first is not None and may_hold_summaries(path, first[0])

    def rows() -> Iterator[Row]:
        split = ((number, _split(text, separator)) for number, text in body())
        return without_summaries(path, split) if summarised else split

    table = None
    if first and not summarised:
        table = _plain(path, first[0] - 1, separator, len(names), list(wanted.values()))
    if table is not None and separator == ";" and np.array_equal(table, table.round(3)):
        table = None  # its points may mark thousands
    if table is None:
        table = _numbers(path, lambda: _cells(path, rows(), len(names), wanted), separator)
    table = table.reshape(-1, len(wanted))
    refuse_totals(path, table, lambda row: next(islice(body(), row, None))[0])
    columns = dict(zip(wanted, table.T.copy(), strict=True))
    for name in LABELS if labels else ():
        if name in names:
            cells = _cells(path, rows(), len(names), {name: names.index(name)})
            columns[name] = np.array([text for _, _, text in cells], object)
    return Table(columns, dict(zip(names, units, strict=False)))


def _lines(path: PathLike) -> Iterator[Line]:
    """The lines that hold anything, with their numbers."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise InputError(f"{path}: not UTF-8 text; save it as CSV in UTF-8")
            if line.strip(' \t\n\xa0,;"`') and line[:3] != "```":
                yield number, line.rstrip("\n").replace("−", "-")


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return [cell.strip('"') for cell in re.sub(r"\s+(?=[(\[])", "", line).split()]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of absurd length
        return [line]
    return [cell.strip() for cell in cells]


def _splits(line: str) -> Iterator[tuple[str | None, list[str]]]:
    """Each way of cutting `line` into two cells or more."""
    for separator in _SEPARATORS:
        if len(cells := _split(line.lstrip("#% "), separator)) > 1:
            yield separator, cells


def _names(cells: list[str]) -> list[str]:
    return [column_named(cell)[0] for cell in cells]


def _layout(path: PathLike, head: list[Line]) -> tuple[str | None, list[str], list[str], int]:
    """The separator, the columns' names and units, and the index of the first row."""
    uncommented = [(i, *line) for i, line in enumerate(head) if not _COMMENT.match(line[1])]
    for index, (number, line) in enumerate(head):
        after, _, text = next((one for one in uncommented if one[0] > index), (index, 0, ""))
        for separator, cells in _splits(line):
            names = _names(cells)
            if not {"x", "y"} <= set(names):
                continue
            if separator is None and text:  # a header only if it fits the line below; else a title
                fits = [
                    other
                    for other, below in _splits(text)
                    if len(_trimmed(below)) == len(cells)
                    and (any(map(_NUMBER.fullmatch, below)) or _are_units(below))
                ]
                if not fits:
                    continue
                separator = fits[0]
            if twice := [name for name in COLUMNS if names.count(name) > 1]:
                raise InputError(f"{path}: line {number} has two columns for {twice[0]}; keep one")
            units = [column_named(cell)[1] for cell in cells]
            if text and _are_units(below := _split(text.lstrip("#% "), separator)):
                stated = (cell.lower().strip("([-])") for cell in below + [""] * len(cells))
                units, index = (
                    [own or unit for own, unit in zip(units, stated, strict=False)],
                    after,
                )
            return separator, names, units, index + 1
    return _headerless(path, uncommented)


def _are_units(cells: list[str]) -> bool:
    known = [re.fullmatch(_UNIT, cell.lower().strip("([])")) for cell in cells if cell.strip("-")]
    return not any(map(_NUMBER.fullmatch, cells)) and (any(known) or not known)


def _headerless(
    path: PathLike, head: list[tuple[int, int, str]]
) -> tuple[str | None, list[str], list[str], int]:
    for at, (index, number, line) in enumerate(head):
        for separator, cells in _splits(line):
            if not _are_numbers(cells := _trimmed(cells)):
                continue
            for _, above, text in head[:at]:
                words = _trimmed(_split(text, separator))
                if len(words) == len(cells) or _NUMBER.fullmatch(words[0]):
                    raise InputError(
                        f"{path}: line {above}, {text[:60]!r}, is neither a row of numbers "
                        "nor a header that names the columns x and y"
                    )
            if len(cells) > len(COLUMNS):
                raise InputError(
                    f"{path}: line {number} has {len(cells)} columns; add a header that names "
                    "x, y and, if present, theta and weight"
                )
            return separator, list(COLUMNS[: len(cells)]), [], index
    raise InputError(f"{path}: found no table of points; it needs columns x and y, a point a line")


def _are_numbers(cells: list[str]) -> bool:
    return len(cells := _trimmed(cells)) > 1 and all(map(_NUMBER.fullmatch, cells))


def _trimmed(cells: list[str]) -> list[str]:
    while len(cells) > 1 and not cells[-1]:
        cells = cells[:-1]
    return cells


def _plain(
    path: PathLike, skip: int, separator: str | None, columns: int, wanted: list[int]
) -> np.ndarray | None:
    """The wanted columns at the speed of C, if every row is whole and they are plain numbers."""
    fields = np.dtype([("", float if at in wanted else "U1") for at in range(columns)])
    with suppress(ValueError), open(path, encoding="utf-8-sig", errors="replace") as file:
        rows = np.loadtxt(file, fields, None, separator, skiprows=skip, ndmin=1, quotechar='"')
        if np.isfinite(table := np.column_stack([rows[f"f{at}"] for at in wanted])).all():
            return table
    return None


def _cells(
    path: PathLike, rows: Iterable[Row], columns: int, wanted: dict[str, int]
) -> Iterator[Cell]:
    last = max(wanted.values())
    for number, row in rows:
        if len(_trimmed(row)) > columns or len(row) <= last:
            raise InputError(
                f"{path}: line {number} has {len(row)} cells where the table has {columns} "
                "columns; check its separators and decimal marks"
            )
        for name, at in wanted.items():
            yield number, name, row[at]


def _numbers(
    path: PathLike, cells: Callable[[], Iterator[Cell]], separator: str | None
) -> np.ndarray:
    """The cells' values. A mark that could as well stand between thousands is refused.

    A comma is decimal if no cell has a point, and not all could mark thousands. A point is in doubt
    only between semicolons, where all could mark thousands and other cells are whole numbers.
    """
    kinds = {
        ("." if "." in text else "," if "," in text else "", bool(_THOUSANDS.fullmatch(text)))
        for _, _, text in cells()
    }
    decimal_comma = (",", False) in kinds and not any(mark == "." for mark, _ in kinds)
    doubtful_point = separator == ";" and ("", False) in kinds and (".", False) not in kinds
    values = array("d")
    for number, name, text in cells():
        try:
            value = float(text.replace(",", ".") if decimal_comma else text)
        except ValueError:
            value = math.nan
        if doubtful_point and "." in text and math.isfinite(value):
            raise InputError(
                f"{path}: line {number}: {name} is {text!r}, where the point may mark thousands; "
                "remove such marks, or separate the cells with commas"
            )
        if not math.isfinite(value):
            raise InputError(
                f"{path}: line {number}: {name} is {text[:40]!r}; write a finite number like "
                "-1234.5, with no mark between thousands"
            )
        values.append(value)
    return np.array(values)
