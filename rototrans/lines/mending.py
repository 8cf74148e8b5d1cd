"""`close_gaps`, and its result."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from rototrans.files.images import as_picture
from rototrans.files.pixels import Picture
from rototrans.files.storage import Stored, model_from
from rototrans.histogram.detect import masked
from rototrans.lines.ends import rows
from rototrans.lines.joining import PROBABILITY, Bridge, draw, find_links
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError, LimitError, require_positive
from rototrans.spectral.convolution import require_ending

if TYPE_CHECKING:
    import xarray as xr

COLUMNS = ("x0", "y0", "x1", "y1", "length", "width", "probability", "to_side")
MAX_GAP = 2000.0  # px


@dataclass(frozen=True, eq=False, repr=False)
class Mended(Stored):
    """A mask with its gaps closed.

    Attributes:
        image: True on the lines and the links, [row, column].
        mask: The same before the links were drawn.
        links: A table with a row for each link, the likeliest first: its ends (x0, y0) and
            (x1, y1), with y up from the bottom row; its `length` between the lines and its
            `width`, in px; its `probability`; and whether it goes `to_side` of a line or link.
        curves: For each link, rows (x, y) along it.
        model: The model that chose and shaped the links.
    """

    kind: ClassVar[str] = "mended mask"

    image: np.ndarray
    mask: np.ndarray
    links: pd.DataFrame
    curves: list[np.ndarray]
    model: Model

    def __repr__(self) -> str:
        return f"<Mended: {len(self.curves)} links added {self.added.sum():,} px to the mask>"

    @property
    def added(self) -> np.ndarray:
        """True at the pixels that the links added."""
        return self.image & ~self.mask

    def to_csv(self, path: PathLike) -> None:
        """Write the table of links."""
        with atomic(path) as draft:
            self.links.to_csv(draft, float_format="%.6g")

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        pixels = {"row": np.arange(len(self.mask)), "column": np.arange(self.mask.shape[1])}
        points = np.concatenate([np.empty((0, 2)), *self.curves])
        return xr.Dataset(
            {name: ("link", self.links[name].to_numpy()) for name in COLUMNS}
            | {name: (tuple(pixels), getattr(self, name)) for name in ("image", "mask")}
            | {"points": ("link", np.array([len(curve) for curve in self.curves], int))}
            | {"curve_x": ("point", points[:, 0]), "curve_y": ("point", points[:, 1])},
            pixels,
            asdict(self.model),
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        points = np.column_stack([dataset["curve_x"], dataset["curve_y"]])
        curves = np.split(points, np.cumsum(dataset["points"].values))[:-1]
        image, mask = (dataset[name].values.astype(bool) for name in ("image", "mask"))
        links = _table(np.column_stack([dataset[name] for name in COLUMNS]))
        return cls(image, mask, links, curves, model_from(dataset.attrs))


def close_gaps(
    mask: Any,
    threshold: float | None = None,
    *,
    dark: bool | None = None,
    model: Model | None = None,
    max_gap: float | None = None,
    probability: float = PROBABILITY,
    within: Any = None,
    channel: int | str | None = None,
    frame: int | None = None,
) -> Mended:
    """Join the ends of a mask's lines to each other, or to the sides of lines, where they fit.

    Args:
        mask: A file or an array with two values, or a grey image if `threshold` is given.
        threshold: The grey that parts lines from background, where white is 1 as in `read_image`.
        dark: Whether the lines are the darker part. By default they are the True pixels of a
            boolean array, and otherwise the smaller part.
        model: How the lines run, in px; its decay is the inverse of a gap's typical length. By
            default it follows the lines' width.
        max_gap: The longest link, in px. By default 48, or 19 line widths if that is more.
        probability: Less likely links are left out.
        within: A mask, as a file or array. Pixels at which it is 0 count as background.
        channel, frame: As for `read_image`.
    """
    if require_positive("probability", probability) > 1:
        raise InputError(f"probability must be above 0 and at most 1; got {probability}")
    if max_gap is not None and require_positive("max_gap", max_gap) > MAX_GAP:
        raise LimitError(f"max_gap is limited to {MAX_GAP:,.0f} px; got {max_gap:g}")
    if model is not None:
        require_ending(model)
        model.refuse("close_gaps", "curvature", "tangent_diffusion", "normal_diffusion")
        if model.speed == 0:
            raise InputError("close_gaps cannot take speed = 0, at which no contour travels")
    if dark is None and getattr(mask, "dtype", None) == np.dtype(bool):
        dark = False
    lines = _lines(masked(as_picture(mask, channel=channel, frame=frame), within), threshold, dark)
    upright = lines[::-1]
    links, model = find_links(upright, model, max_gap, probability)
    links.sort(key=lambda link: -link.probability)
    table = _table(np.reshape([_row(link, upright) for link in links], (-1, len(COLUMNS))))
    return Mended(draw(upright, links)[::-1], lines, table, [rows(k.z) for k in links], model)


def _lines(picture: Picture, threshold: float | None, dark: bool | None) -> np.ndarray:
    """True on the lines, [row, column]."""
    values, shown = picture.values, True if picture.hidden is None else ~picture.hidden
    seen = values if picture.hidden is None else values[shown]
    if not seen.size:
        return np.zeros(values.shape, bool)
    low, high = seen.min(), seen.max()
    if threshold is None:
        if ((seen != low) & (seen != high)).any():
            raise InputError("a mask has two values, and this image has more; give a threshold")
        if low == high and picture.hidden is not None and picture.hidden.mean() > 0.5:
            return ~picture.hidden  # ink on a transparent sheet
        bright = values > (low if low < high else 0)
    elif not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"threshold must be a finite number; got {threshold}")
    elif threshold > 1 and picture.white > 1:
        raise InputError(
            f"threshold is {threshold:g}, but this image's white counts as 1; divide by its white, "
            "such as 255"
        )
    else:
        bright = values > threshold * picture.white
    if dark is None:
        dark = bool(2 * np.count_nonzero(bright & shown) > seen.size)
    return (bright != dark) & shown


def _row(link: Bridge, mask: np.ndarray) -> list[float]:
    z = link.span(mask)
    shape = [abs(np.diff(z)).sum(), link.width.mean(), link.probability, link.to_side]
    return [*rows(z[[0, -1]]).ravel(), *shape]


def _table(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=COLUMNS).rename_axis("link").astype({"to_side": bool})
