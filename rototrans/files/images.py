"""Reading image files at their full depth, the right way up."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.files.names import naming
from rototrans.files.pixels import Choice, Picture, Planes, require_size, white_of
from rototrans.files.tiff import read_tiff
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".lsm", ".webp", ".bmp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".pfm", ".jp2", ".avif", ".iml", ".imc", ".npy"),
)
UNREAD_SUFFIXES = (  # pictures all the same; camera raw files would pass for their thumbnails
    *(".heic", ".heif", ".jxl", ".exr", ".hdr", ".psd", ".czi", ".nd2", ".lif", ".dcm", ".fits"),
    *(".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"),
)
_PILLOW_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "PPM", "JPEG2000")
_VAN_HATEREN = (1024, 1536)
_ORIENTATION = 274  # the tag of EXIF
_NETPBM = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)+(\d{1,10})" * 3 + rb"\s")
_PFM = re.compile(rb"P([fF])\s+(\d{1,10})\s+(\d{1,10})\s+(\S+)\s")


def read_image(
    image: Any, *, channel: int | str | None = None, frame: int | None = None
) -> np.ndarray:
    """The intensities [row, column] of an image file, array or Pillow image, top row first.

    Integers of up to 16 bits are scaled so that white is 1. Colour becomes luma, and transparent
    pixels NaN. A van Hateren image loses its false border, which leaves 1023 × 1532 pixels.

    Args:
        channel: Its number from 0, or "red", "green" or "blue". An array's channels are last.
        frame: The number from 0 of a frame, page or slice. An array's frames are first.
            Where a file has several frames or channels and none is chosen, the first is used,
            with a warning.
    """
    return as_picture(image, channel=channel, frame=frame).scaled()


def as_picture(
    image: Any, *, channel: int | str | None = None, frame: int | None = None
) -> Picture:
    """As `read_image`, but at the stored depth."""
    found = load_picture(image, Choice(channel, frame))
    if found.note and found is not image:
        warnings.warn(f"{image if _is_path(image) else 'the image'}: {found.note}", stacklevel=3)
    return found


def load_picture(image: Any, choice: Choice) -> Picture:
    """As `as_picture`, but a choice made for the user is only noted in the result."""
    if isinstance(image, Picture):
        return image
    if not _is_path(image):
        return choice.picture(_in_memory(image, choice))
    with naming(image):
        return choice.picture(_from_file(Path(image), choice))


def read_labels(image: Any) -> np.ndarray:
    """A number for each pixel [row, column] of a label image: the same where the colour is."""
    if not _is_path(image):
        return _labels(_in_memory(image, Choice()))
    with naming(image):
        if Path(image).suffix.lower() in (".jpg", ".jpeg"):
            raise InputError("JPEG changes the values of pixels; save labels as PNG or TIFF")
        return _labels(_from_file(Path(image), Choice()))


def _labels(planes: Planes) -> np.ndarray:
    values = np.atleast_3d(np.ma.filled(planes.values, 0))
    if planes.frames > 1 or values.ndim > 3 or values.dtype.kind not in "biuf" or not values.size:
        raise InputError("a label image is a single picture, with a number at each pixel")
    labels = np.zeros(values.shape[:2], np.int64)
    for plane in np.moveaxis(np.nan_to_num(values), 2, 0):
        distinct, numbers = np.unique(plane, return_inverse=True)
        labels = labels * len(distinct) + numbers.reshape(labels.shape)
    return labels


def _is_path(image: Any) -> bool:
    return isinstance(image, str | os.PathLike)


def _in_memory(image: Any, choice: Choice) -> Planes:
    if hasattr(image, "getbands"):
        if choice.frame is not None:
            image.seek(choice.frame_of(getattr(image, "n_frames", 1)))
        values = pillow_array(image)
        return Planes(values, white_of(values.dtype))
    try:
        values = np.asanyarray(image)
    except ValueError as error:
        raise InputError(f"not an image: {error}") from None
    if choice.frame is not None and values.ndim > 2:
        return Planes(values[choice.frame_of(len(values))])
    choice.frame_of(1)
    return Planes(values)


def _from_file(path: Path, choice: Choice) -> Planes:
    try:
        return _decode(path, choice)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError("no such file") from None
    except Exception as error:  # each decoder reports damage through types of its own
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or repr(error)
        raise InputError(f"cannot be read as an image: {cause.replace(str(path), 'it')}") from None


def _decode(path: Path, choice: Choice) -> Planes:
    """The format is told by the content; van Hateren's by the suffix."""
    with open(path, "rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError("the file is empty")
    if (suffix := path.suffix.lower()) in UNREAD_SUFFIXES:
        raise InputError(f"{suffix[1:].upper()} files are not read; convert it to TIFF or PNG")
    if head.startswith(b"\x93NUMPY"):
        return _in_memory(np.load(path, mmap_mode="r"), choice)
    if suffix in (".iml", ".imc"):
        planes = _van_hateren(path)
    elif head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return _upright(*read_tiff(path, choice))
    elif head[4:11] == b"ftypavi":
        return _avif(path, head, choice)
    elif header := _NETPBM.match(head):
        planes = _netpbm(path, header)
    elif header := _PFM.match(head):
        planes = _pfm(path, header)
    else:
        return _pillow(path, choice)
    choice.frame_of(1)
    return planes


def _van_hateren(path: Path) -> Planes:
    if (size := path.stat().st_size) != (expected := 2 * _VAN_HATEREN[0] * _VAN_HATEREN[1]):
        raise InputError(
            f"{size:,} bytes, where a van Hateren image has {expected:,}; "
            "it is truncated or of another kind"
        )
    # The top row is dark and two columns on each side are constant: they would be false edges.
    return Planes(np.fromfile(path, ">u2").reshape(_VAN_HATEREN)[1:, 2:-2])


def _netpbm(path: Path, header: re.Match[bytes]) -> Planes:
    """Pillow would round these to its own range, and cut colour to 8 bits."""
    kind, width, height, white = map(int, header.groups())
    require_size(height, width)
    count = height * width * (3 if kind in (3, 6) else 1)
    if kind >= 5:
        values = np.fromfile(path, ">u2" if white > 255 else "u1", count, offset=header.end())
    else:
        text = re.sub(rb"#[^\r\n]*", b"", path.read_bytes()[header.end() :])
        values = np.fromstring(text, np.uint16, sep=" ")[:count]
    return Planes(_whole(values, count).reshape(height, width, -1), white)


def _pfm(path: Path, header: re.Match[bytes]) -> Planes:
    """Pillow reads only the grey kind. The bottom row is stored first."""
    width, height = int(header[2]), int(header[3])
    require_size(height, width)
    count = height * width * (3 if header[1] == b"F" else 1)
    values = np.fromfile(path, "<f4" if float(header[4]) < 0 else ">f4", count, offset=header.end())
    return Planes(_whole(values, count).reshape(height, width, -1)[::-1])


def _whole(values: np.ndarray, count: int) -> np.ndarray:
    if len(values) < count:
        raise InputError(f"truncated: it holds {len(values):,} of {count:,} values")
    return values


def _avif(path: Path, head: bytes, choice: Choice) -> Planes:
    """Not every Pillow reads AVIF. The decoder leaves the header's depth and turns to us."""
    import imagecodecs

    def boxes(name: bytes, size: int) -> list[bytes]:
        header = head.partition(b"mdat")[0]
        return re.findall(size.to_bytes(4, "big") + name + b"(.{%d})" % (size - 8), header, re.S)

    for extent in boxes(b"ispe", 20):
        require_size(int.from_bytes(extent[8:], "big"), int.from_bytes(extent[4:8], "big"))
    values = imagecodecs.avif_decode(path.read_bytes(), numthreads=1)
    frames = values if head[11:12] == b"s" and values.ndim > 2 else values[None]
    values = frames[choice.frame_of(len(frames))]
    for turn in boxes(b"irot", 9)[:1]:
        values = np.rot90(values, turn[0] & 3)
    for mirror in boxes(b"imir", 9)[:1]:
        values = np.flip(values, mirror[0] & 1)
    twelve = any(codec[2] & 0x20 for codec in boxes(b"av1C", 12))
    return Planes(values, 255 if values.itemsize == 1 else 4095 if twelve else 1023, len(frames))


def _pillow(path: Path, choice: Choice) -> Planes:
    from PIL import Image

    try:
        image = Image.open(path, formats=_PILLOW_FORMATS)
    except Image.UnidentifiedImageError:
        raise InputError("not in a known image format, or its header is damaged") from None
    except Image.DecompressionBombError as error:
        raise LimitError(f"{str(error).split(',')[0]}; cut it into tiles") from None
    with image:
        require_size(image.height, image.width)
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if frame := choice.frame_of(frames):
            image.seek(frame)
        if image.format != "PNG" or frame:
            values, orientation = pillow_array(image), image.getexif().get(_ORIENTATION, 1)
        else:
            import imagecodecs  # Pillow cuts colour and alpha to 8 bits

            data = path.read_bytes()
            # Pillow decodes the whole image to look for the tag.
            orientation = image.getexif().get(_ORIENTATION, 1) if b"eXIf" in data else 1
            values = imagecodecs.png_decode(data)
    return _upright(Planes(values, white_of(values.dtype), frames), orientation)


def pillow_array(image: Any) -> np.ndarray:
    """The pixels of a Pillow image as grey or RGB, with alpha if it has any."""
    deep = image.mode == "F" or image.mode.startswith("I")
    if deep or (image.mode in ("L", "RGB") and not image.has_transparency_data):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def pixel_count(path: PathLike) -> int:
    """The pixels of an image, from its header; where that cannot be read, the file's bytes."""
    from PIL import Image

    try:
        if str(path).lower().endswith((".tif", ".tiff")):
            import tifffile

            with tifffile.TiffFile(path) as file:
                return file.pages.first.imagewidth * file.pages.first.imagelength
        with Image.open(path, formats=_PILLOW_FORMATS) as image:
            return image.width * image.height
    except Exception:  # `load_picture` will say what is wrong
        return Path(path).stat().st_size


def _upright(planes: Planes, orientation: Any) -> Planes:
    """Turn the pixels as the orientation tag says."""
    values = planes.values
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return planes._replace(values=values)
