"""Tables of points in the package's conventions: px, y up, and rad anticlockwise from +x."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from rototrans.files.names import naming
from rototrans.files.tables import COLUMNS, LABELS, Table, column_named, read_table
from rototrans.files.units import PixelSizeLike, as_pixel_size, pixels_per, unit_named
from rototrans.model.points import oriented_points
from rototrans.runtime.errors import InputError

_PROBES, _AROUND = 64, 512  # edges whose nearest neighbour is found, and among how many
_AGREES, _GAIN = 0.7, 0.4  # mean cos 2Δ that shows a clear mismatch, and its lead over the stated


@dataclass(frozen=True)
class Conventions:
    """What a table's numbers mean.

    Attributes:
        degrees: The angles are in degrees. A header can say so too.
        y_down: y runs down the picture, as rows do.
        clockwise: The angles turn clockwise, as the picture is seen. By default they turn from +x
            toward +y, which is clockwise if y runs down.
        unit: Of the positions, if that is not px. A header can state it too.
        pixel_size: Such as "3 nm". Positions in a unit of length are divided by it.
    """

    degrees: bool = False
    y_down: bool = False
    clockwise: bool | None = None
    unit: str | None = None
    pixel_size: PixelSizeLike = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "pixel_size", as_pixel_size(self.pixel_size))
        pixels_per(self.unit, as_pixel_size(self.pixel_size))

    def apply(self, table: Table, height: float | None = None) -> dict[str, np.ndarray]:
        """The columns, converted. A y that runs down becomes `height` - 1 - y, or else -y."""
        points = dict(table.columns)
        for name in "xy":
            stated = unit_named(table.units.get(name, ""))
            if stated and self.unit and stated != (unit_named(self.unit) or self.unit):
                raise InputError(f"its header says that {name} is in {stated}, not in {self.unit}")
            # "x (nm), y" states the unit once.
            unit = stated or self.unit or unit_named(table.units.get("xy".strip(name), ""))
            points[name] = points[name] * pixels_per(unit, as_pixel_size(self.pixel_size))
        if self.y_down:
            points["y"] = (0 if height is None else height - 1) - points["y"]
        if "theta" in points:
            clockwise = self.y_down if self.clockwise is None else self.clockwise
            theta = self._radians(points["theta"], table.units.get("theta"))
            points["theta"] = -theta if clockwise else theta
        return points

    def _radians(self, theta: np.ndarray, unit: str | None) -> np.ndarray:
        """`unit` is None for an array, which has no header to state one."""
        said = unit or ""
        if self.degrees and "rad" in said:
            raise InputError("its header says radians; leave out the degrees option")
        if self.degrees or "deg" in said or "°" in said:
            return np.radians(theta)
        if (
            unit is not None
            and "rad" not in said
            and (most := np.abs(theta).max(initial=0)) > 4 * np.pi
        ):
            raise InputError(
                f"an angle of {most:g} looks like degrees; "
                "name the column theta_deg if so, and theta_rad if not"
            )
        return theta


def as_points(
    source: Any,
    degrees: bool = False,
    *,
    height: float | None = None,
    labels: bool = False,
    or_empty: bool = False,
    **conventions: Any,
) -> dict[str, np.ndarray]:
    """The columns "x", "y" and, where present, "theta" and "weight"; in px and rad, with y up.

    Args:
        source: A text table's path, a DataFrame or dict of columns, or rows in the order above.
        degrees, conventions: See `Conventions`.
        height: Of the picture, in px. With `y_down`, y becomes height - 1 - y, or else -y.
        labels: Also give the columns "curve" and "image", where present.
        or_empty: A header alone is a table.
    """
    stated, is_file = Conventions(degrees, **conventions), isinstance(source, str | os.PathLike)
    table = read_table(source, labels) if is_file else None
    with naming(source if is_file else "the table"):
        points = stated.apply(table or _in_memory(source, labels), height)
        if not (or_empty or len(points["x"])):
            raise InputError("it has a header but no rows" if is_file else "it has no rows")
        if is_file and "theta" in points:
            refuse_mirrored(points["x"], points["y"], points["theta"])
    return points | {name: _filled(points[name]) for name in LABELS if name in points}


def _filled(labels: np.ndarray) -> np.ndarray:
    """As text. A spreadsheet may give a label only in the first row that has it."""
    text = labels.astype(str)
    given = ~np.isin(text, ("", "nan", "None", "<NA>"))
    return text[np.maximum.accumulate(given * np.arange(len(text)))]


def read_sources(source: Any, degrees: bool = False, **options: Any) -> np.ndarray:
    """`oriented_points` from anything that `as_points` takes, with its options."""
    table = as_points(source, degrees, **options)
    name = str(source) if isinstance(source, str | os.PathLike) else "the table"
    if "theta" not in table:
        raise InputError(f"{name}: oriented points need a column theta beside x and y")
    return oriented_points(np.column_stack([table[c] for c in COLUMNS if c in table]), name)


def _in_memory(source: Any, labels: bool) -> Table:
    try:
        if not hasattr(source, "keys"):
            rows = np.array(source, float, ndmin=2)
            if rows.ndim != 2 or not 2 <= rows.shape[1] <= len(COLUMNS):
                raise ValueError(f"got shape {rows.shape}")
            table = Table(dict(zip(COLUMNS, rows.T.copy(), strict=False)), {})
        else:
            table = Table({}, {})
            for heading in source:
                name, unit = column_named(str(heading))
                if name in table.columns:
                    raise ValueError(f"two columns are {name}")
                if name in COLUMNS or (labels and name in LABELS):
                    kind = float if name in COLUMNS else object
                    table.columns[name] = np.array(source[heading], kind, ndmin=1)
                    table.units[name] = unit
            if (
                not {"x", "y"} <= set(table.columns)
                or len(set(map(len, table.columns.values()))) > 1
            ):
                raise ValueError("x or y is missing, or the lengths differ")
    except (TypeError, ValueError) as error:
        raise InputError(f"it needs columns x, y and perhaps theta and weight: {error}") from None
    for name in COLUMNS:
        if name in table.columns and not (finite := np.isfinite(table.columns[name])).all():
            raise InputError(f"row {np.argmin(finite)} has a {name} that is not finite")
    return table


def refuse_mirrored(x: np.ndarray, y: np.ndarray, theta: np.ndarray) -> None:
    """Refuse points that lie along curves, if their angles are those of the mirrored curves."""
    if len(x) < 12:
        return
    place = x + 1j * y
    if len(x) > _AROUND:
        near = np.argpartition(np.abs(place - place[len(x) // 2]), _AROUND)[:_AROUND]
        place, theta = place[near], theta[near]
    probes = np.arange(0, len(place), -(-len(place) // _PROBES))
    steps = place - place[probes, None]
    distance = np.where(steps == 0, np.inf, np.abs(steps))
    nearest = distance <= 1.01 * distance.min(1, keepdims=True)  # on a lattice, all four
    probe, other = np.nonzero(nearest & (steps != 0))
    if not len(probe):
        return
    along, angle = np.angle(steps[probe, other]), theta[probes][probe]
    stated, mirrored = (np.cos(2 * (along - sign * angle)).mean() for sign in (1, -1))
    if mirrored > max(_AGREES, stated + _GAIN):
        raise InputError(
            "its angles are the mirror image of the directions in which its points line up; if y "
            "runs down, state y_down (--y-down), and state whether the angles turn clockwise as "
            "the picture is seen (--clockwise or --no-clockwise)"
        )
