"""TIFF files: stacks, channels, colour tables and colour spaces."""

import logging
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rototrans.files.pixels import Choice, Planes, require_size, white_of
from rototrans.runtime.errors import InputError

_INSTRUMENTS = {"imagej", "ome", "lsm", "fluoview", "micromanager", "stk", "scanimage", "nih"}
_RAMP = (32, 3 / 255)  # a display table has this many colours or more, and bends by at most this

Frame = list[tuple[Any, int]]  # for each channel that is a page: the page, and the slice of it

_decoding = ContextVar("decoding", default=False)


def _refuse_padding(record: logging.LogRecord) -> bool:
    """tifffile fills the pixels that a damaged strip lacks with black, and only logs that."""
    if _decoding.get() and record.levelno >= logging.ERROR:
        raise InputError(
            f"damaged: {record.getMessage().partition('> ')[2].removesuffix(' padded')}"
        )
    return True


logging.getLogger("tifffile").addFilter(_refuse_padding)


class _Unlisted(NamedTuple):
    """A page of a stack over 4 GB, of which ImageJ lists only the first."""

    keyframe: Any
    values: np.ndarray
    dataoffsets: tuple[int, ...] = ()
    databytecounts: tuple[int, ...] = ()

    def asarray(self, **_: Any) -> np.ndarray:
        return np.array(self.values)


def read_tiff(path: Path, choice: Choice) -> tuple[Planes, int]:
    """The chosen frame, and its orientation tag."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        if not (frames := _frames(file)):
            raise InputError("a TIFF file with no image in it; it may be truncated")
        frame = frames[choice.frame_of(len(frames))]
        parts = [_planes(file, page, depth) for page, depth in frame]
        planes = parts[0]
        if len(parts) > 1:
            planes = planes._replace(values=np.dstack([p.values for p in parts]), colour=False)
        return planes._replace(frames=len(frames)), frame[0][0].keyframe.tags.valueof(274, 1)


def _frames(file: Any) -> list[Frame]:
    """Times, depths and further pictures are all frames. Thumbnails are not."""
    if not file.flags & (_INSTRUMENTS | {"shaped"}):
        pages = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not page.is_reduced] or pages
        return [[(page, depth)] for page in pages for depth in range(page.imagedepth)]
    if 1 < len(file.pages) < (file.imagej_metadata or {}).get("images", 0):
        raise InputError("truncated: the stack has fewer pages than its description says")
    frames: list[Frame] = []
    for series in [s for s in file.series if not s.keyframe.is_reduced] or file.series:
        pages, key = list(series.pages), series.keyframe
        if series.is_truncated:
            kind, path = file.byteorder + series.dtype.char, file.filehandle.path
            stored = np.memmap(path, kind, "r", series.dataoffset, series.size)
            pages = [_Unlisted(key, values) for values in stored.reshape(-1, *key.shaped)]
        stack = {
            axis: size
            for axis, size in zip(series.axes, series.shape, strict=True)
            if axis not in "YXS"
        }
        numbers = np.arange(len(pages))[:, None]
        if "C" in stack and np.prod(list(stack.values())) == len(pages):
            numbers = np.moveaxis(numbers.reshape([*stack.values()]), [*stack].index("C"), -1)
            numbers = numbers.reshape(-1, stack["C"])
        frames += [
            [(pages[number], depth) for number in channels]
            for channels in numbers
            for depth in range(key.imagedepth)
        ]
    return frames


def _planes(file: Any, page: Any, depth: int) -> Planes:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    key, kind = page.keyframe, page.keyframe.photometric
    require_size(key.imagelength * key.imagedepth, key.imagewidth)
    pieces = zip(page.dataoffsets, page.databytecounts, strict=True)
    if any(start + size > file.filehandle.size for start, size in pieces):
        raise InputError("truncated: its pixels lie beyond its end")
    if kind == PHOTOMETRIC.YCBCR and key.compression != 7:  # JPEG's own decoder gives RGB
        return Planes(_from_ycbcr(file, page), 255)
    with _decoding.set(True):
        # Its axes are separate samples, depth, rows, columns and interleaved samples.
        values = page.asarray(maxworkers=1, squeeze=False)[:, depth]
    values = values[0] if len(values) == 1 else np.moveaxis(values[..., 0], 0, 2)
    white = full = white_of(values.dtype)
    if values.dtype.kind == "u" and isinstance(key.bitspersample, int):
        full = 2.0**key.bitspersample - 1
        white = full if key.bitspersample <= 16 else 1.0
    colours = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}.get(kind, 1)
    measured = bool(file.flags & _INSTRUMENTS)
    has_alpha = bool(key.extrasamples) and key.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
    if colours == 1 and values.shape[2] > 1 + has_alpha and kind == PHOTOMETRIC.MINISBLACK:
        return Planes(values, white, colour=False)
    values, extras = np.split(values, [colours], axis=2)
    if kind == PHOTOMETRIC.PALETTE:
        if not measured and not _is_display_table(table := np.asarray(key.colormap).T, values):
            # Some writers put 8-bit colours into the table's 16 bits.
            values, white = table[values[..., 0].astype(np.intp)], _white_of_table(table)
    elif kind == PHOTOMETRIC.MINISWHITE:
        values = values if measured else full - values  # ImageJ's way to store an inverted table
    elif kind == PHOTOMETRIC.SEPARATED:
        values = (full - values[..., :3]) * (1 - values[..., 3:] / full)
    elif kind == PHOTOMETRIC.CIELAB:  # the lightness
        return Planes(values, white)
    elif colours == 1 and kind != PHOTOMETRIC.MINISBLACK:
        raise InputError(f"its colours are {getattr(kind, 'name', kind)}; save it as grey or RGB")
    if has_alpha:
        alpha = extras[..., :1]
        if key.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:  # premultiplied
            values = values * (full / np.where(alpha > 0, alpha, full))
        values = np.dstack([values, alpha])
    return Planes(values, white)


def _white_of_table(table: np.ndarray) -> int:
    return 65535 if table.max() > 255 else 255


def _is_display_table(table: np.ndarray, values: np.ndarray) -> bool:
    """A table that shows measured values is a smooth ramp; a palette of colours is not."""
    if values.itemsize > 1:
        return True
    used = table[: int(values.max()) + 1] / _white_of_table(table)
    ramp = used if len(used) >= _RAMP[0] else table / _white_of_table(table)
    if len(np.unique(ramp, axis=0)) < _RAMP[0]:
        return False
    return bool(np.quantile(np.abs(np.diff(ramp, 2, axis=0)).max(1), 0.9) <= _RAMP[1])


def _from_ycbcr(file: Any, page: Any) -> np.ndarray:
    """libtiff undoes the subsampling. It also mirrors as the orientation says, which we undo."""
    import imagecodecs

    data = Path(file.filehandle.path).read_bytes()
    values = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    return np.flip(values, [(), (1,), (0, 1), (0,)][(page.keyframe.tags.valueof(274, 1) - 1) % 4])
