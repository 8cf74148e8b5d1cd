"""Traced contours, each with the image that it is from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rototrans.files.point_tables import Conventions
from rototrans.files.tables import Table
from rototrans.files.units import PixelSize, PixelSizeLike, as_pixel_size, shared_pixel_size
from rototrans.histogram.curve_files import Traced, from_labels, from_table, read_curves
from rototrans.histogram.edges import Edges, checked_shape
from rototrans.runtime.errors import InputError, LimitError, require_positive

PIXEL_SMOOTHING = 1.5  # px: it leaves a digital straight line's direction within a few degrees
MAX_SMOOTHING = 100.0  # px
MAX_LENGTH = 100_000_000  # px, of all curves together
_SLACK = 1.5  # px by which a curve may leave its image, whichever way its pixels are numbered


@dataclass(frozen=True, eq=False, init=False)
class Curves:
    """Traced contours: each is a line through its points, in order, and has no polarity.

    Args:
        points: For each curve, its rows of (x, y). A closed curve ends with its first point.
        image: For each curve, the name or number of its image. By default all are from one.
        drawing: For each curve, which tracing of its image it belongs to, if there are several.
            Curves of different drawings are never paired.
        shape: The (height, width) in px of every image, or a dict of them by image. By default
            an image is the box round its curves.
        smoothing: The width in px of a Gaussian along each curve, applied before directions are
            taken. By default 1.5 if the curves are chains of pixels, and otherwise 0.
        y_down, unit, pixel_size: What the positions mean, as for tables.

    Attributes:
        points: In px, with y up.
        image: For each curve, an index into `names` and `shapes`.
    """

    points: tuple[np.ndarray, ...]
    image: np.ndarray
    drawing: np.ndarray
    names: tuple[str, ...]
    shapes: tuple[tuple[int, int] | None, ...]
    smoothing: float
    pixel_size: PixelSize | None

    def __init__(
        self,
        points: Iterable[ArrayLike],
        image: Sequence[Any] | None = None,
        *,
        drawing: Sequence[Any] | None = None,
        shape: tuple[int, int] | dict[Any, Any] | None = None,
        smoothing: float | None = None,
        y_down: bool = False,
        unit: str | None = None,
        pixel_size: PixelSizeLike = None,
    ) -> None:
        if isinstance(points, str | os.PathLike) or not isinstance(points, Iterable):
            raise InputError("Curves takes a list of arrays of (x, y); Curves.read takes files")
        given = [_checked(index, curve) for index, curve in enumerate(points)]
        if not given:
            raise InputError("no curves were given")
        numbers, names = _numbered("image", image, len(given))
        sizes = [shape.get(name) if isinstance(shape, dict) else shape for name in names]
        shapes = tuple(None if size is None else checked_shape(size) for size in sizes)
        stated = Conventions(y_down=y_down, unit=unit, pixel_size=pixel_size)
        curves = tuple(
            _placed(index, curve, stated, shapes[numbers[index]])
            for index, curve in enumerate(given)
        )
        if smoothing is None:
            smoothing = PIXEL_SMOOTHING if all(map(_is_chain, curves)) else 0.0
        if require_positive("smoothing", smoothing, or_zero=True) > MAX_SMOOTHING:
            raise LimitError(f"smoothing {smoothing} is over the limit of {MAX_SMOOTHING:g} px")
        vars(self).update(
            points=curves,
            image=numbers,
            drawing=_numbered("drawing", drawing, len(given))[0],
            names=tuple(map(str, names)),
            shapes=shapes,
            smoothing=float(smoothing),
            pixel_size=as_pixel_size(pixel_size),
        )
        if not (length := self.lengths.sum()) <= MAX_LENGTH:
            raise LimitError(
                f"the curves are {length:.3g} px long, over the limit of {MAX_LENGTH:,}; "
                "state their unit and a larger pixel_size"
            )

    @classmethod
    def read(
        cls,
        source: Any,
        *,
        trace: str | None = None,
        variable: str | None = None,
        shape: tuple[int, int] | None = None,
        smoothing: float | None = None,
        y_down: bool = False,
        unit: str | None = None,
        pixel_size: PixelSizeLike = None,
    ) -> Curves:
        """The curves of a file, folder, pattern, DataFrame, or list of files.

        A table has the columns x, y, curve and perhaps image. A picture is read as by
        `from_labels`. A MATLAB file holds the outlines of BSDS500, or else a cell or struct array
        of curves, each of which is taken to be from an image of its own.

        Args:
            trace: For pictures; see `from_labels`.
            variable: Which variable of a MATLAB file holds the curves.
            shape, y_down, unit: For tables and arrays of positions.
        """
        stated = Conventions(y_down=y_down, unit=unit, pixel_size=pixel_size)
        if hasattr(source, "keys"):
            return cls._of(from_table(source, "image 0", shape, stated), smoothing, pixel_size)
        return cls._of(read_curves(source, trace, variable, shape, stated), smoothing, pixel_size)

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        *,
        trace: str | None = None,
        smoothing: float | None = None,
        pixel_size: PixelSizeLike = None,
    ) -> Curves:
        """The curves of a label image or mask: an array [row, column], or a file.

        At a junction a curve goes on along the straightest branch, if that turns by under 60°.

        Args:
            trace: "outlines" for the borders between regions, or "centres" for the middles of the
                lines that are drawn on the commonest label. By default, "centres" if those lines
                are 1 or 2 px wide.
        """
        name = os.path.basename(labels) if isinstance(labels, str | os.PathLike) else "image 0"
        return cls._of(from_labels(labels, name, trace), smoothing, pixel_size)

    @classmethod
    def _of(cls, found: Iterable[Traced], smoothing: float | None, size: PixelSizeLike) -> Curves:
        if not (traced := list(found)):
            raise InputError("no curves were found")
        points, image, drawing, shapes = zip(*traced, strict=True)
        shape = dict(zip(image, shapes, strict=True))
        return cls(
            points, image, drawing=drawing, shape=shape, smoothing=smoothing, pixel_size=size
        )

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.points)

    def __repr__(self) -> str:
        images = f"{self.n_images:,} image{'s' * (self.n_images != 1)}"
        return f"<Curves: {len(self):,} in {images}, {self.lengths.sum():,.0f} px long>"

    def __add__(self, other: Curves) -> Curves:
        """The curves of both, whose images stay apart."""
        if not isinstance(other, Curves):
            return NotImplemented
        return self._with(
            points=self.points + other.points,
            image=np.r_[self.image, other.image + self.n_images],
            drawing=np.r_[self.drawing, other.drawing],
            names=self.names + other.names,
            shapes=self.shapes + other.shapes,
            smoothing=max(self.smoothing, other.smoothing),
            pixel_size=shared_pixel_size({"one": self.pixel_size, "the other": other.pixel_size}),
        )

    def _with(self, **changes: Any) -> Curves:
        changed = object.__new__(Curves)
        vars(changed).update(vars(self), **changes)
        return changed

    @property
    def n_images(self) -> int:
        return len(self.names)

    @property
    def closed(self) -> np.ndarray:
        """Whether each curve ends where it starts."""
        return np.array([_is_closed(curve) for curve in self.points])

    @property
    def lengths(self) -> np.ndarray:
        """Of each line through the points, unsmoothed, in px."""
        return np.array([_arc(curve)[-1] for curve in self.points])

    def by_image(self) -> list[Curves]:
        """The curves of each image."""
        return [
            self._with(
                points=tuple(self.points[i] for i in members),
                image=np.zeros(len(members), int),
                drawing=self.drawing[members],
                names=(name,),
                shapes=(shape,),
            )
            for name, shape, members in zip(self.names, self.shapes, _runs(self.image), strict=True)
        ]

    def tangents(self, step: float = 1.0) -> list[np.ndarray]:
        """For each curve, rows of (x, y, theta) that are `step` px apart along it.

        theta is the direction of the chord of one step, and is unwrapped along the curve.
        """
        if self.lengths.sum() / require_positive("step", step) > 2 * MAX_LENGTH:
            raise LimitError(f"a step of {step} px gives over {2 * MAX_LENGTH:,} points")
        return [_tangents(_smoothed(curve, self.smoothing), step) for curve in self.points]

    def edges(self) -> list[Edges]:
        """One list for each drawing of each image, with an edge for each px of curve."""
        lists = []
        for one in self.by_image():
            tangents, shape, corner = one.tangents(), one.shapes[0], np.zeros(2)
            if shape is None:
                every = np.concatenate(one.points)
                corner = np.rint(every.min(0))
                shape = checked_shape(tuple(np.rint(every.max(0) - corner)[::-1] + 1))
            for members in _runs(one.drawing):
                x, y, theta = np.concatenate([tangents[i] for i in members]).T
                lists.append(
                    Edges(
                        np.clip(x - corner[0], -0.5, shape[1] - 0.5),
                        np.clip(y - corner[1], -0.5, shape[0] - 0.5),
                        theta,
                        shape,
                        curve=np.repeat(members, [len(tangents[i]) for i in members]),
                        polarity=False,
                        pixel_centre=0,
                        pixel_size=self.pixel_size,
                    )
                )
        return lists


def as_curves(source: Any, **options: Any) -> Curves:
    """`Curves` as they are, or from what `Curves`, `Curves.read` or `Curves.from_labels` takes."""
    if isinstance(source, Curves):
        if stated := [name for name, value in options.items() if value]:
            raise InputError(f"{stated[0]} must be stated when the Curves are made")
        return source
    if isinstance(source, np.ndarray) and source.ndim == 2:
        is_curve = source.shape[1] == 2
        return Curves([source], **options) if is_curve else Curves.from_labels(source, **options)
    if isinstance(source, list | tuple) and source and all(isinstance(c, Curves) for c in source):
        return as_curves(sum(source[1:], source[0]), **options)
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, str | os.PathLike) or hasattr(source, "keys"):
        return Curves.read(source, **options)
    return Curves(source, **options)


def _checked(index: int, curve: ArrayLike) -> np.ndarray:
    expected = f"curve {index} must be rows of (x, y)"
    try:
        points = np.array(curve, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from None
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(f"{expected}; got shape {points.shape}")
    if not np.isfinite(points).all():
        raise InputError(f"curve {index} has a position that is not finite")
    return points


def _placed(
    index: int, curve: np.ndarray, stated: Conventions, shape: tuple[int, int] | None
) -> np.ndarray:
    table = stated.apply(Table({"x": curve[:, 0], "y": curve[:, 1]}, {}), shape and shape[0])
    points = np.column_stack([table["x"], table["y"]])
    if shape and ((points < -_SLACK) | (points > np.add(shape[::-1], _SLACK - 1))).any():
        raise InputError(f"curve {index} leaves its image, whose (height, width) is {shape}")
    return points


def _numbered(name: str, labels: Sequence[Any] | None, count: int) -> tuple[np.ndarray, list[Any]]:
    """Each label's number in the order of first appearance, and the labels in that order."""
    if labels is None or isinstance(labels, str):
        return np.zeros(count, int), [labels or f"{name} 0"]
    if np.shape(labels) != (count,):
        raise InputError(f"{name} needs one entry for each of the {count} curves")
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels]), list(numbers)


def _runs(numbers: np.ndarray) -> list[np.ndarray]:
    """The indices at which each value stands."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def _is_chain(curve: np.ndarray) -> bool:
    steps = np.abs(np.diff(curve, axis=0))
    return bool((np.minimum(steps, np.abs(steps - 1)) < 1e-6).all())


def _is_closed(curve: np.ndarray) -> bool:
    return len(curve) > 3 and bool(np.abs(curve[0] - curve[-1]).max() < 1e-9)


def _arc(curve: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.hypot(*(curve[1:] - curve[:-1]).T).cumsum()])


def _at(curve: np.ndarray, arc: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(lengths, arc, values) for values in curve.T])


def _smoothed(curve: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian along the curve. An open curve keeps its ends, and its directions there."""
    if not width or not (arc := _arc(curve))[-1]:
        return curve
    count = int(np.ceil(arc[-1] / 0.5))
    even = _at(curve, arc, np.linspace(0, arc[-1], count + 1))
    reach = min(int(4 * width * count / arc[-1]), count)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) * arc[-1] / count / width) ** 2)
    if _is_closed(curve):
        padded = even[np.arange(-reach, count + reach + 1) % count]
    else:
        before, after = even[reach:0:-1], even[::-1][1 : reach + 1]
        padded = np.concatenate([2 * even[0] - before, even, 2 * even[-1] - after])
    return np.column_stack([np.convolve(v, taps / taps.sum(), "valid") for v in padded.T])


def _tangents(curve: np.ndarray, step: float) -> np.ndarray:
    arc = _arc(curve)
    count = int(arc[-1] / step + 1e-9)
    ends = _at(curve, arc, (arc[-1] - count * step) / 2 + step * np.arange(count + 1))
    dx, dy = (ends[1:] - ends[:-1]).T
    return np.column_stack([(ends[1:] + ends[:-1]) / 2, np.unwrap(np.arctan2(dy, dx))])
