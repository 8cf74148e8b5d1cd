"""Reading text tables of points: edge lists, spots, sources and sinks."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
MAX_TABLE_BYTES = 500_000_000
COLUMNS = ("x", "y", "theta", "weight")

_SYNONYMS = dict.fromkeys(("θ", "angle", "orientation", "direction", "phi"), "theta") | {
    "w": "weight",
    "weights": "weight",
}
_SEPARATORS = ("\t", ";", ",", None)  # None is any run of spaces
_HEAD = 100  # lines within which the table must start
_UNIT = r"px|pixels?|rad|radians?|deg|degrees?|°"
_NAME = re.compile(rf"(\w+?)[\s_/]*(?:{_UNIT}|[(\[].*[)\]])?")
_NUMBER = re.compile(r"[-+−(]?[.,]?\d[\d.,]*(e[-+]?\d+)?[-)]?|[-+]?(nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A|#+[,;\t]))")  # but not a spreadsheet's #VALUE!
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Line = tuple[int, str]
Cell = tuple[int, str, str]  # its line's number, its column's name and its text


def read_points(
    path: PathLike, degrees: bool = False, *, or_empty: bool = False
) -> dict[str, np.ndarray]:
    """The columns "x", "y" and, where present, "theta" (rad) and "weight" of a UTF-8 table.

    Cells are separated by tabs, semicolons, commas or spaces. A header names the columns, in any
    order and among others; without one they come in the order above. Angles are in degrees if
    `degrees` is set or the header says so. A header alone is a table only with `or_empty`.
    """
    try:
        if (size := Path(path).stat().st_size) > MAX_TABLE_BYTES:
            raise LimitError(f"{path}: {size:,} bytes, over the limit of {MAX_TABLE_BYTES:,}")
        points, unit = _read(path)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if not (or_empty or len(points["x"])):
        raise InputError(f"{path}: the table has a header but no rows")
    if "theta" in points:
        largest = np.abs(points["theta"]).max(initial=0)
        if degrees and "rad" in unit:
            raise InputError(f"{path}: its header says radians; leave out the degrees option")
        if degrees or "deg" in unit or "°" in unit:
            points["theta"] = np.radians(points["theta"])
        elif largest > 4 * np.pi and "rad" not in unit:
            raise InputError(
                f"{path}: an angle of {largest:g} looks like degrees; "
                "name the column theta_deg if so, and theta_rad if not"
            )
    return points


def names_columns(text: str, *wanted: str) -> bool:
    """Whether a header near the top of `text` names all the `wanted` columns."""
    head = text.splitlines()[:_HEAD]
    return any(set(wanted) <= set(_names(cells)) for line in head for _, cells in _splits(line))


def starts_with_numbers(text: str) -> bool:
    """Whether the first line of `text`, comments aside, is a row of numbers."""
    rows = (line for line in text.splitlines() if line.strip() and not _COMMENT.match(line))
    return any(_are_numbers(cells) for _, cells in _splits(next(rows, "")))


def _read(path: PathLike) -> tuple[dict[str, np.ndarray], str]:
    """The columns, and what the header says of the angle's unit."""
    separator, names, unit, start = _layout(path, list(islice(_lines(path), _HEAD)))
    wanted = {name: names.index(name) for name in COLUMNS if name in names}

    def rows() -> Iterator[Line]:
        return (line for line in islice(_lines(path), start, None) if not _COMMENT.match(line[1]))

    table = None
    if first := next(rows(), None):
        table = _plain(path, first[0] - 1, separator, len(names), list(wanted.values()))
    if table is not None and separator == ";" and np.array_equal(table, table.round(3)):
        table = None  # its points may mark thousands
    if table is None:
        table = _numbers(
            path, lambda: _cells(path, rows(), separator, len(names), wanted), separator
        )
    return dict(zip(wanted, table.reshape(-1, len(wanted)).T.copy(), strict=True)), unit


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
    matches = (_NAME.fullmatch(cell.lower()) for cell in cells)
    return [_SYNONYMS.get(match[1], match[1]) if match else "" for match in matches]


def _layout(path: PathLike, head: list[Line]) -> tuple[str | None, list[str], str, int]:
    """The separator, the columns' names, the angle's unit, and the index of the first row."""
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
            units = below if _are_units(below := _split(text, separator)) and text else []
            at = names.index("theta") if "theta" in names else 0
            unit = " ".join([cells[at], *units[at : at + 1]]).lower()
            return separator, names, unit, (after if units else index) + 1
    return _headerless(path, uncommented)


def _are_units(cells: list[str]) -> bool:
    known = [re.fullmatch(_UNIT, cell.lower().strip("([])")) for cell in cells if cell.strip("-")]
    return not any(map(_NUMBER.fullmatch, cells)) and (any(known) or not known)


def _headerless(
    path: PathLike, head: list[tuple[int, int, str]]
) -> tuple[str | None, list[str], str, int]:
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
            return separator, list(COLUMNS[: len(cells)]), "", index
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
    path: PathLike,
    rows: Iterable[Line],
    separator: str | None,
    columns: int,
    wanted: dict[str, int],
) -> Iterator[Cell]:
    last = max(wanted.values())
    for number, text in rows:
        row = _split(text, separator)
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
