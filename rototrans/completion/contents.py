"""Reading an input as spots. An image is read by what it holds."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from rototrans.completion.marks import INK, line_samples, oriented_marks
from rototrans.completion.options import EDGE_FILTER, READINGS
from rototrans.completion.spot_finding import peak_level, round_spots
from rototrans.completion.spots import Spots, checked_spots, merge
from rototrans.files.images import read_image
from rototrans.files.point_tables import as_points
from rototrans.files.tables import COLUMNS, TABLE_SUFFIXES
from rototrans.histogram.detect import detect_edges
from rototrans.histogram.edges import Edges
from rototrans.runtime.errors import InputError, LimitError, require_choice

MAX_PIXELS = 25_000_000
MOST_EDGES = 6000  # edges and samples of lines are thinned to about this many, or fewer
PLAIN = 0.06  # of the ink's height: a ground that varies by more is a photograph's
_APART = {"lines": 3.0, "edges": 4.0}  # px between samples; lines are located between pixels
_ORIENTED = 0.45  # marks less oriented than this are round
_EXPECTED = "spots must be rows of (x, y) or (x, y, theta), Edges, an image, or a file of either"


@dataclass(frozen=True, eq=False)
class Contents:
    """An input, as spots.

    Attributes:
        spots: All of them, with duplicates.
        reading: "points", or one of `READINGS`.
        shape: The (height, width) of the image that they come from, if any.
        relief: That image's distance from its ground, as [x, y].
        width: Of round spots, in px, as the w of exp(-r²/w²).
    """

    spots: Spots
    reading: str
    shape: tuple[int, int] | None = None
    relief: np.ndarray | None = None
    width: float = 0.0

    @property
    def sampled(self) -> bool:
        """Whether the spots are pixels along continuous curves, not elements of a display."""
        return self.reading in ("lines", "edges")

    def distinct(self, resolution: float | None) -> tuple[np.ndarray, np.ndarray]:
        """As `merge`. Neighbouring pixels say little about a direction, so they are thinned."""
        if resolution is None and self.sampled:
            resolution = _APART[self.reading]
            while len(np.unique(self.spots.xy // resolution @ [1, 1j])) > 1.5 * MOST_EDGES:
                resolution *= 1.25
        return merge(self.spots, resolution)

    def joined(self, owner: np.ndarray) -> np.ndarray | None:
        """The pairs of distinct spots whose pixels touch, given each pixel's `owner`."""
        if not self.sampled:
            return None
        pairs = np.sort(owner[KDTree(self.spots.xy).query_pairs(1.9, output_type="ndarray")])
        return np.unique(pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] < pairs[:, 1])], axis=0)


def is_table(path: str | os.PathLike) -> bool:
    return Path(path).suffix.lower() in (*TABLE_SUFFIXES, "")


def contents_of(source: Any, weights: ArrayLike | None = None) -> Contents:
    """Read anything that the calls for contours take."""
    if isinstance(source, Edges):
        rows = np.column_stack([source.x, source.y, source.theta])
        return Contents(checked_spots(rows, weights, limited=False), "edges", source.shape)
    is_path = isinstance(source, str | os.PathLike)
    if is_table(source) if is_path else hasattr(source, "keys"):
        table = as_points(source)
        rows = np.column_stack([table[name] for name in COLUMNS[:3] if name in table])
        spots = checked_spots(rows, weights)
        weight = checked_spots(rows, table.get("weight")).weight
        return Contents(replace(spots, weight=spots.weight * weight), "points")
    if not (is_path or isinstance(source, Contents) or hasattr(source, "getbands")):
        try:
            rows = np.asarray(source, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{_EXPECTED}: {error}") from None
        if rows.size == 0:
            raise InputError("a contour needs at least 3 distinct spots; got 0")
        if rows.ndim not in (2, 3) or rows.shape[1] < 2:
            raise InputError(f"{_EXPECTED}; got shape {rows.shape}")
        if rows.ndim == 2 and rows.shape[1] <= 4:
            return Contents(checked_spots(rows, weights), "points")
        if len(rows) <= 4:
            raise InputError(
                f"{_EXPECTED}; got shape {rows.shape}: transpose it if it holds points"
            )
        _require_size(rows.shape)
    if weights is not None:
        raise InputError("weights apply to points and edges; an image's values are its weights")
    return source if isinstance(source, Contents) else read_spots(source)


def read_spots(image: Any, read_as: str | None = None, **detector: Any) -> Contents:
    """The spots of an image file or array, for `closed_contours`, `open_contours` and `saliency`.

    Args:
        read_as: "spots" for round marks, "marks" for dashes or Gabor patches, "lines" for a
            drawing, or "edges" for solid shapes and photographs. By default, what the image holds.
        detector: Options of `detect_edges`. With any of them the image is read as edges.
    """
    if read_as is not None:
        require_choice("read_as", read_as, READINGS)
        if detector and read_as != "edges":
            raise InputError(f"{next(iter(detector))} applies to edges, and not to {read_as}")
    pixels = read_image(image)
    relief, striped = relief_of(pixels)
    shape = pixels.shape[0], pixels.shape[1]
    if read_as is None and (detector or not is_drawn(relief, striped) or is_solid(relief)):
        read_as = "edges"
    if read_as in (None, "marks"):
        spots, share, oriented = oriented_marks(relief, striped)
        if read_as or (share > 0.7 and oriented > _ORIENTED):
            return Contents(spots, "marks", shape, np.abs(relief))
    if read_as in (None, "spots"):
        spots, width, share = round_spots(relief)
        if read_as or share > 0.7:
            return Contents(spots, "spots", shape, np.maximum(relief, 0), width)
    if read_as == "lines" or not (read_as or striped):
        return Contents(line_samples(relief), "lines", shape, np.maximum(relief, 0))
    return contents_of(detect_edges(pixels, **EDGE_FILTER | detector))


def _require_size(shape: tuple[int, ...]) -> None:
    if (size := math.prod(shape[:2])) > MAX_PIXELS:
        raise LimitError(f"the image has {size:,} pixels, over the limit of {MAX_PIXELS:,}")


def relief_of(pixels: np.ndarray) -> tuple[np.ndarray, bool]:
    """How far an image stands out from its ground, as [x, y], and whether it does so both ways.

    Ink counts as positive, be it light, dark or merely opaque, and its greatest height is 1.
    """
    _require_size(pixels.shape)
    if (clear := np.isnan(pixels)).all():
        raise InputError("the image is transparent everywhere, so it has no spots")
    relief = 1.0 - clear if clear.mean() > 0.5 else np.nan_to_num(pixels - np.nanmedian(pixels))
    if not relief.any():
        raise InputError(f"the image is {np.nanmax(pixels):g} everywhere, so it has no spots")
    relief = np.ascontiguousarray(relief[::-1].T / np.abs(relief).max())
    light, dark = np.sum(np.maximum(relief, 0) ** 4), np.sum(np.minimum(relief, 0) ** 4)
    return relief if light >= dark else -relief, min(light, dark) > 0.01 * max(light, dark)


def is_drawn(relief: np.ndarray, striped: bool) -> bool:
    """Whether the image is ink on a plain ground. Grain may lie on it, but no shading."""
    height = np.abs(ndimage.gaussian_filter(relief, 1))
    level = peak_level(height)[1]
    ground = ~ndimage.maximum_filter(height > INK * level, 9 if striped else 5)
    shading = np.abs(ndimage.gaussian_filter(relief * ground, 2))[ground]
    return ground.mean() > 0.15 and np.quantile(shading, 0.95) < PLAIN * level


def is_solid(relief: np.ndarray) -> bool:
    """Whether some of the ink is too thick for a mark or a line."""
    thickness = max(max(relief.shape) // 14, 9)
    return bool(ndimage.minimum_filter(np.abs(relief) > 0.5, thickness, mode="constant").any())
