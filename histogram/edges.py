"""Lists of oriented edges, and their place on the lattice of pixels and angles."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rototrans.files.tables import read_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError, require_count

MAX_SIDE = 1_000_000  # px


class Sites(NamedTuple):
    """Edges sorted by y, in the rectangle where they could be found; its corner is (0, 0)."""

    x: np.ndarray
    y: np.ndarray
    angle: np.ndarray  # in steps of 2π/angles from 0
    width: int
    height: int
    hidden: np.ndarray | None  # [y, x]


@dataclass(frozen=True, eq=False, init=False)
class Edges:
    """The oriented edges of one image.

    Attributes:
        x, y: Positions in px from the bottom left, y up: the pixel [row, column] is at
            x = column, y = height - 1 - row. Real positions fill [0, width] × [0, height],
            give or take half a pixel.
        theta: The tangent's direction, in rad anticlockwise from +x.
        shape: The image's (height, width).
        mask: True at the pixels [row, column] where no edge could have been found.
        margin: The width of the border in which none could have been found, in px.
    """

    x: np.ndarray
    y: np.ndarray
    theta: np.ndarray
    shape: tuple[int, int]
    _: KW_ONLY
    mask: np.ndarray | None
    margin: int

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        theta: ArrayLike,
        shape: tuple[int, int],
        *,
        mask: ArrayLike | None = None,
        margin: int = 0,
    ) -> None:
        shape = checked_shape(shape)
        columns = {"x": _column("x", x), "y": _column("y", y), "theta": _column("theta", theta)}
        if len(set(lengths := [len(column) for column in columns.values()])) > 1:
            raise InputError(f"x, y and theta must have one length; got {lengths}")
        for name, side in zip("yx", shape, strict=True):
            low, high = columns[name].min(initial=0), columns[name].max(initial=0)
            if low < -0.5 or high > side + 0.5:
                raise InputError(
                    f"an edge at {name} = {low if low < -0.5 else high:g} is outside an image of "
                    f"shape {shape}; the shape is (height, width), and positions start at 0"
                )
        hidden = None if mask is None else np.asarray(mask, dtype=bool)
        if hidden is not None and hidden.shape != shape:
            raise InputError(f"the mask has shape {hidden.shape}, but the image has {shape}")
        if 2 * require_count("margin", margin, 0) >= min(shape):
            raise InputError(f"a margin of {margin} px leaves nothing of the shape {shape}")
        vars(self).update(columns, shape=shape, mask=hidden, margin=int(margin))

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Edges: {len(self):,} in an image of shape {self.shape}>"

    @classmethod
    def read(
        cls, path: PathLike, shape: tuple[int, int] | None = None, degrees: bool = False
    ) -> Edges:
        """Read a table of x, y and theta. With no `shape`, the image is the box round the edges."""
        table = read_points(path, degrees, or_empty=True)
        if "theta" not in table:
            raise InputError(f"{path}: an edge list needs a column theta beside x and y")
        x, y = table["x"], table["y"]
        if shape is None:
            x, y = x - x.min(initial=np.inf), y - y.min(initial=np.inf)
            shape = (int(y.max(initial=0)) + 1, int(x.max(initial=0)) + 1)
        try:
            return cls(x, y, table["theta"], shape)
        except InputError as error:
            raise type(error)(f"{path}: {error}") from None

    def sites(self, angles: int) -> Sites:
        """Each edge's pixel and nearest angle. Those under the mask or margin are dropped."""
        margin = self.margin
        (y, height), (x, width) = map(_pixels, (self.y, self.x), self.shape)
        x, y, width, height = x - margin, y - margin, width - 2 * margin, height - 2 * margin
        # The nudge sends an angle halfway between two bins the same way after any quarter turn.
        steps = np.floor(self.theta * (angles / (2 * np.pi)) + (0.5 + 1e-9))
        angle = (steps - angles * np.floor(steps / angles)).astype(np.int32)
        kept = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        hidden = None
        if self.mask is not None:
            hidden = self.mask[::-1][margin : margin + height, margin : margin + width].copy()
            kept[kept] = ~hidden[y[kept], x[kept]]
        if not kept.all() or (y[1:] < y[:-1]).any():
            order = np.flatnonzero(kept)[np.argsort(y[kept])]
            x, y, angle = x[order], y[order], angle[order]
        return Sites(x, y, angle, width, height, hidden)


def checked_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """`shape` as two whole numbers within the limit."""
    try:
        height, width = (float(side) for side in shape)
    except (TypeError, ValueError):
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


def _pixels(position: np.ndarray, side: int) -> tuple[np.ndarray, int]:
    """The pixels along one axis, and their number.

    Pixel i covers [i, i + 1), unless the positions show that they follow another convention.
    """
    low, high = (position.min(), position.max()) if len(position) else (0, 0)
    if low < 0:  # pixels are centred on 0, 1, ...
        position = position + 0.5
    elif low >= 0.5 and high >= side:  # or on 1, 2, ...
        position = position - 0.5
    elif low < 1 and side - 2 < high < side - 1 and len(position) > 5 * side:
        side -= 1  # too many to have missed the last pixel by chance: they stop at its centre
    return np.minimum(position.astype(np.int32), side - 1), side
