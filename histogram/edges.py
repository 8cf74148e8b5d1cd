"""Lists of oriented edges, and their place on the lattice of pixels and angles."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rototrans.files.images import read_image
from rototrans.files.names import naming
from rototrans.files.point_tables import Conventions, as_points
from rototrans.files.tables import Table
from rototrans.files.units import PixelSize, PixelSizeLike, as_pixel_size
from rototrans.histogram.settings import PIXEL_CENTRE
from rototrans.runtime.errors import InputError, LimitError, require_count

MAX_SIDE = 1_000_000  # px
_NUDGE = 1e-6  # px: a position that rounding has put just below a pixel's border is on it


class Sites(NamedTuple):
    """Edges sorted by y, in the rectangle where they could be found; its corner is (0, 0)."""

    x: np.ndarray
    y: np.ndarray
    angle: np.ndarray  # in steps of 2π/angles from 0
    width: int
    height: int
    hidden: np.ndarray | None  # [y, x]
    curve: np.ndarray | None = None


@dataclass(frozen=True, eq=False, init=False)
class Edges:
    """The oriented edges of one image.

    Attributes:
        x, y: Positions in px from the bottom left, y up.
        theta: The tangent's direction, in rad anticlockwise from +x.
        shape: The image's (height, width).
        mask: True at the pixels [row, column] where no edge could have been found.
        margin: The width of the border in which none could have been found, in px.
        pixel_centre: The x and y of the first pixel's centre. With 0.5, positions fill
            [0, width] × [0, height]; with 0, as in NumPy, they start at -0.5; MATLAB's is 1.
        polarity: If off, the angles are orientations: θ and θ + π mean the same.
        curve: For each edge, the number of its contour, if that is known.
        pixel_size: Such as "3 nm".
        kurtosis: Of the gradients of the image in which they were detected; 3 for Gaussian noise.

    Args:
        y_down, clockwise, unit: What the given numbers mean, as for tables.
    """

    x: np.ndarray
    y: np.ndarray
    theta: np.ndarray
    shape: tuple[int, int]
    _: KW_ONLY
    mask: np.ndarray | None
    margin: int
    pixel_centre: float
    polarity: bool
    curve: np.ndarray | None
    pixel_size: PixelSize | None
    kurtosis: float

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        theta: ArrayLike,
        shape: tuple[int, int],
        *,
        mask: Any = None,
        margin: int = 0,
        pixel_centre: float = PIXEL_CENTRE,
        polarity: bool = True,
        curve: ArrayLike | None = None,
        pixel_size: PixelSizeLike = None,
        kurtosis: float = math.nan,
        y_down: bool = False,
        clockwise: bool | None = None,
        unit: str | None = None,
    ) -> None:
        shape, start = checked_shape(shape), checked_centre(pixel_centre) - 0.5
        columns = {"x": _column("x", x), "y": _column("y", y), "theta": _column("theta", theta)}
        if len(set(lengths := [len(column) for column in columns.values()])) > 1:
            raise InputError(f"x, y and theta must have one length; got {lengths}")
        if y_down or clockwise or unit:
            stated = Conventions(False, y_down, clockwise, unit, pixel_size)
            columns = stated.apply(Table(columns, {}), _mirror(shape, pixel_centre))
        for name, side in zip("yx", shape, strict=True):
            low, high = columns[name].min(initial=start), columns[name].max(initial=start)
            if low < start - 1e-3 or high > start + side + 1e-3:
                outside = low if low < start - 1e-3 else high
                outside = side + 2 * start - outside if y_down and name == "y" else outside
                raise InputError(
                    f"an edge at {name} = {outside:g} is outside an image of shape {shape}; the "
                    f"shape is (height, width), and with pixel_centre {pixel_centre:g} positions "
                    f"start at {start:g}"
                )
        mask = read_image(mask) != 0 if isinstance(mask, str | os.PathLike) else mask
        hidden = None if mask is None else np.asarray(mask, dtype=bool)
        if hidden is not None and hidden.shape != shape:
            raise InputError(f"the mask has shape {hidden.shape}, but the image has {shape}")
        if 2 * require_count("margin", margin, 0) >= min(shape):
            raise InputError(f"a margin of {margin} px leaves nothing of the shape {shape}")
        if curve is not None and np.shape(curve) != columns["x"].shape:
            raise InputError(f"curve needs one label for each of the {lengths[0]} edges")
        vars(self).update(
            columns,
            shape=shape,
            mask=hidden,
            margin=int(margin),
            pixel_centre=float(pixel_centre),
            polarity=bool(polarity),
            curve=None if curve is None else np.unique(curve, return_inverse=True)[1],
            pixel_size=as_pixel_size(pixel_size),
            kurtosis=float(kurtosis),
        )

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Edges: {len(self):,} in an image of shape {self.shape}>"

    @classmethod
    def read(
        cls,
        path: Any,
        shape: tuple[int, int] | None = None,
        degrees: bool = False,
        *,
        pixel_centre: float = PIXEL_CENTRE,
        **conventions: Any,
    ) -> Edges:
        """Read a table or DataFrame of x, y and theta.

        With no `shape`, the image is the box round the edges. `conventions` are y_down, clockwise,
        unit and pixel_size.
        """
        lists = read_edge_lists(path, shape, pixel_centre, Conventions(degrees, **conventions))
        if len(lists) > 1:
            raise InputError(f"{path}: it lists {len(lists)} images; pass it to cooccurrence")
        return next(iter(lists.values()))

    def sites(self, angles: int) -> Sites:
        """Each edge's pixel and nearest angle. Those under the mask or margin are dropped."""
        margin, shift = self.margin, 0.5 + _NUDGE - self.pixel_centre
        y, x = (
            np.minimum((position + shift).astype(np.int32), side - 1) - margin
            for position, side in zip((self.y, self.x), self.shape, strict=True)
        )
        height, width = (side - 2 * margin for side in self.shape)
        # The nudge sends an angle halfway between two bins the same way after any quarter turn.
        steps = np.floor(self.theta * (angles / (2 * np.pi)) + (0.5 + 1e-9))
        angle = (steps - angles * np.floor(steps / angles)).astype(np.int32)
        kept = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        hidden, curve = None, self.curve
        if self.mask is not None:
            hidden = self.mask[::-1][margin : margin + height, margin : margin + width].copy()
            kept[kept] = ~hidden[y[kept], x[kept]]
        if not kept.all() or (y[1:] < y[:-1]).any():
            order = np.flatnonzero(kept)[np.argsort(y[kept])]
            x, y, angle = x[order], y[order], angle[order]
            curve = None if curve is None else curve[order]
        return Sites(x, y, angle, width, height, hidden, curve)


def read_edge_lists(
    source: Any, shape: tuple[int, int] | None, pixel_centre: float, stated: Conventions
) -> dict[Any, Edges]:
    """The edges of each image that a table's image column names; else of its one image, ""."""
    height = shape and _mirror(checked_shape(shape), checked_centre(pixel_centre))
    table = as_points(source, height=height, labels=True, or_empty=True, **vars(stated))
    with naming(source if isinstance(source, str | os.PathLike) else "the table"):
        if "theta" not in table:
            raise InputError("an edge list needs a column theta or curve beside x and y")
        lists = {}
        for image, rows in rows_by_label(table.get("image")).items():
            x, y, box = table["x"][rows], table["y"][rows], shape
            if box is None:
                x, y = x - x.min(initial=np.inf), y - y.min(initial=np.inf)
                box = (int(y.max(initial=0) + _NUDGE) + 1, int(x.max(initial=0) + _NUDGE) + 1)
            lists[image] = Edges(
                *(x, y, table["theta"][rows], box),
                pixel_centre=pixel_centre if shape else PIXEL_CENTRE,
                curve=table["curve"][rows] if "curve" in table else None,
                pixel_size=stated.pixel_size,
            )
        return lists


def rows_by_label(labels: np.ndarray | None) -> dict[str, np.ndarray | slice]:
    """The rows of each label, in the order of first appearance; all rows if there are none."""
    if labels is None or not len(labels):
        return {"": slice(None)}
    names, first, numbers = np.unique(labels, return_index=True, return_inverse=True)
    rows = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])
    return {str(names[at]): rows[at] for at in np.argsort(first)}


def _mirror(shape: tuple[int, int], pixel_centre: float) -> float:
    """The height by which y is turned upward. A y on a pixel's border stays with that pixel."""
    return shape[0] + 2 * pixel_centre - 2 * _NUDGE


def checked_centre(pixel_centre: float) -> float:
    if pixel_centre not in (0, 0.5, 1):
        raise InputError(f"pixel_centre must be 0, 0.5 or 1; got {pixel_centre!r}")
    return pixel_centre


def checked_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """`shape` as two whole numbers within the limit."""
    try:
        height, width = (float(side) for side in shape)
    except TypeError, ValueError:
        height = width = 0.0
    if not (height.is_integer() and width.is_integer() and min(height, width) >= 1):
        raise InputError(f"shape must be (height, width) in whole px; got {shape}")
    if max(height, width) > MAX_SIDE:
        raise LimitError(f"the shape {shape} is over the limit of {MAX_SIDE:,} px a side")
    return int(height), int(width)


def _column(name: str, values: ArrayLike) -> np.ndarray:
    try:
        column = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"the edges' {name} must be numbers: {error}") from None
    if column.ndim != 1:
        raise InputError(f"the edges' {name} must be a flat list; got shape {column.shape}")
    if not (finite := np.isfinite(column)).all():
        raise InputError(f"edge {np.argmin(finite)} has a {name} that is not finite")
    return column
