"""The totals and means that spreadsheets and ImageJ put under a table: they are not points."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError

_WORDS = ("total", "sum", "mean", "average", "avg", "median", "std", "count")
_SUMMARY = re.compile(rf"(.* |sub)?({'|'.join(_WORDS)})(s|mary|ev)?( .*|:)?", re.IGNORECASE)
_LAST = 6  # rows among which one with no such label is looked for
_ROUNDING = 2e-3  # of a total, or of the values' range for a mean, as a spreadsheet displays them

Row = tuple[int, list[str]]


def may_hold_summaries(path: PathLike, first_line: int) -> bool:
    """A quick look, which spares most tables the reading of each cell."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        next(islice(file, first_line - 1, None), None)
        while block := (file.read(1 << 20) + file.readline()).lower():
            if any(word in block for word in _WORDS):
                return True
    return False


def without_summaries(path: PathLike, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows above the first that is labelled as a summary. All below it must be summaries."""
    rows = iter(rows)
    ordinary: set[int] | None = None  # columns whose first cell has such a word: "method: mean"
    for number, cells in rows:
        labelled = {at for at, cell in enumerate(cells) if _SUMMARY.fullmatch(cell)}
        ordinary = labelled if ordinary is None else ordinary
        if labelled - ordinary:
            at = min(labelled - ordinary)
            for _, below in rows:
                label = "".join(below[at : at + 1])
                if not (_SUMMARY.fullmatch(label) or _is_spread(label)):
                    raise InputError(
                        f"{path}: line {number}, {cells[at][:40]!r}, looks like a summary of other "
                        "rows; remove it, or rename it if it is a point"
                    )
            return
        yield number, cells


def _is_spread(label: str) -> bool:
    return bool(re.fullmatch(r"sd|sem?|n|(min|max)(imum)?|\d+%", label.rstrip(":").lower()))


def refuse_totals(path: PathLike, table: np.ndarray, line_of: Callable[[int], int]) -> None:
    """Refuse a table that ends with the sum or the mean of its rows, under any label or none."""
    first = max(3, len(table) - _LAST)
    with np.errstate(over="ignore", invalid="ignore"):
        for at in range(first, len(table)):
            above, row = table[:at], table[at]
            total, spread = above.sum(0), np.ptp(above, axis=0)
            # A row of a regular pattern, such as 0, 1, 2, 3 or a ring's centre, can do the same.
            stands_out = (np.abs(row) > np.abs(above).max(0) + spread / 2).any()
            is_sum = stands_out and np.allclose(row, total, _ROUNDING, 0)
            near = np.isclose(row, total / at, 1e-9, _ROUNDING * spread).all()
            is_mean = near and row.all() and np.count_nonzero(spread) > 2
            if is_sum or is_mean:
                raise InputError(
                    f"{path}: line {line_of(at)} is the {'sum' if is_sum else 'mean'} of the rows "
                    "above it; remove it, or move it to the top if it is a point"
                )
