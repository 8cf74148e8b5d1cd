"""Arrays of any depth and colour as one plane of intensities."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rototrans.runtime.errors import InputError, LimitError, require_choice, require_count

MAX_PIXELS = 175_000_000
_COLOURS = ("red", "green", "blue")
_LUMA = (299, 587, 114)  # Rec. 601, in thousandths, so that integers stay exact


class Picture(NamedTuple):
    """Intensities [row, column] at their stored depth."""

    values: np.ndarray
    white: float
    hidden: np.ndarray | None = None  # transparent, masked or not finite
    note: str = ""

    def scaled(self) -> np.ndarray:
        """Floats with white at 1, and NaN at the hidden pixels."""
        scaled = np.divide(self.values, self.white, dtype=float)
        if self.hidden is not None:
            scaled[self.hidden] = np.nan
        return scaled


class Planes(NamedTuple):
    """One frame of an image as it is stored, the right way up."""

    values: np.ndarray  # [row, column] or [row, column, channel]
    white: float | None = None
    frames: int = 1
    colour: bool = True  # its channels are grey or RGB, and perhaps alpha; else each is a picture


@dataclass(frozen=True)
class Choice:
    """Which picture of a file or array to use.

    Attributes:
        channel: Its number from 0, or "red", "green" or "blue". By default colour becomes luma,
            and of other channels the first is used.
        frame: The number from 0 of a frame, page or slice. By default the first.
    """

    channel: int | str | None = None
    frame: int | None = None

    def __post_init__(self) -> None:
        if isinstance(channel := self.channel, str):
            channel = int(channel) if channel.isdecimal() else channel.lower()
        if isinstance(channel, str):
            require_choice("channel, if it is not a number,", channel, _COLOURS)
        elif channel is not None:
            channel = require_count("channel", channel, 0)
        object.__setattr__(self, "channel", channel)
        if self.frame is not None:
            require_count("frame", self.frame, 0)

    def frame_of(self, frames: int) -> int:
        if (self.frame or 0) >= frames:
            raise InputError(f"it has no frame {self.frame}; {_counted(frames, 'frame')}")
        return self.frame or 0

    def picture(self, planes: Planes) -> Picture:
        """The chosen channel of a frame, with a note of what was chosen for the user."""
        values, channel, notes = planes.values, self.channel, []
        count = values.shape[2] if values.ndim == 3 else 1
        if planes.frames > 1 and self.frame is None:
            notes.append(f"only the first of its {planes.frames} frames is used; see frame")
        if channel is None and not planes.colour and count > 1:
            channel = 0
            notes.append(f"only the first of its {count} channels is used; see channel")
        has_alpha = planes.colour and count in (2, 4)
        if isinstance(channel, str):
            if not planes.colour and count > 1:
                raise InputError(f"its channels are not colours; {_counted(count, 'channel')}")
            channel = _COLOURS.index(channel) if count > 2 else 0
        if channel is not None and channel >= count:
            raise InputError(f"it has no channel {channel}; {_counted(count, 'channel')}")
        if channel is not None and values.ndim == 3:
            # Of four channels in an array, the last is as likely to be a stain as alpha.
            has_alpha &= channel < count - 1 and planes.white is not None
            values = values[..., [channel, -1] if has_alpha else [channel]]
        return picture(values, planes.white)._replace(note="; ".join(notes))


def _counted(count: int, thing: str) -> str:
    return f"its {thing}s are 0 to {count - 1}" if count > 1 else f"its one {thing} is 0"


def require_size(height: int, width: int) -> None:
    """Refuse an image past the limit."""
    if height * width > MAX_PIXELS:
        raise LimitError(
            f"{width} × {height} pixels are over the limit of {MAX_PIXELS:,}; cut it into tiles"
        )


def white_of(dtype: np.dtype) -> float:
    """Integers of 8 and 16 bits fill their range; other numbers are taken as they are."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" and dtype.itemsize <= 2 else 1.0


def is_image(array: Any) -> bool:
    """Whether the shape is that of grey, grey and alpha, RGB or RGBA pixels."""
    return array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)


def picture(image: Any, white: float | None = None) -> Picture:
    """The luma of an array [row, column] or [row, column, channel], which may be masked."""
    try:
        array = np.asanyarray(image)
    except ValueError as error:
        raise InputError(f"not an image: {error}") from None
    if array.dtype.kind not in "biuf" or not is_image(array):
        remedy = "; for a stack state frame or channel, and for a histogram state axes"
        raise InputError(
            "an image is real numbers of shape (height, width) or (height, width, 1 to 4 "
            f"channels); got {array.dtype} of shape {array.shape}{remedy * (array.ndim == 3)}"
        )
    require_size(*array.shape[:2])
    white = white or white_of(array.dtype)
    hidden = [np.atleast_3d(np.ma.getmaskarray(array)).any(2)] if np.ma.is_masked(array) else []
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    planes = np.moveaxis(np.atleast_3d(np.asarray(array, dtype=dtype)), 2, 0)
    if len(planes) in (2, 4):
        hidden.append(_transparent(planes[-1]))
    values = planes[0]
    if len(planes) >= 3:
        wide = np.int32 if dtype.kind in "iu" and dtype.itemsize <= 2 else float
        values = np.zeros(values.shape, wide)
        with np.errstate(invalid="ignore", over="ignore"):
            for plane, weight in zip(planes, _LUMA, strict=False):
                values += np.multiply(plane, weight, dtype=wide)
        white *= sum(_LUMA)
    if dtype.kind == "f":
        hidden.append(~np.isfinite(values))
    hidden = [mask for mask in hidden if mask.any()]
    return Picture(values, white, np.logical_or.reduce(hidden) if hidden else None)


def grown(mask: np.ndarray) -> np.ndarray:
    """`mask` and its eight neighbours."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def _transparent(alpha: np.ndarray) -> np.ndarray:
    """Clear pixels, and their partly clear fringe, whose colour is often blended with black."""
    clear = ~(alpha > 0)
    return clear | (grown(clear) & (alpha < alpha.max())) if clear.any() else clear
