"""Reading image files at their full depth, the right way up."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from rototrans.files.pixels import Picture, picture, require_size, white_of
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError, LimitError

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".pfm", ".jp2", ".avif", ".iml", ".imc", ".npy"),
)
_PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_VAN_HATEREN = (1024, 1536)
_ORIENTATION = 274  # the tag of EXIF and TIFF
_NETPBM = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)+(\d{1,10})" * 3 + rb"\s")


def read_image(path: PathLike) -> np.ndarray:
    """The intensities [row, column] of an image file, with the top row first.

    Integer formats are scaled so that white is 1. Colour becomes luma, and transparent pixels NaN.
    A van Hateren image loses its false border, which leaves 1023 × 1532 pixels.
    """
    return load_picture(path).scaled()


def load_picture(path: PathLike) -> Picture:
    """Read an image file, whose format is told by its content; van Hateren's by its suffix."""
    try:
        return _decode(Path(path))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except Exception as error:  # each decoder reports damage through types of its own
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or repr(error)
        raise InputError(f"{path}: cannot be read as an image: {cause}") from None


def _decode(path: Path) -> Picture:
    with open(path, "rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError("the file is empty")
    if path.suffix.lower() in (".iml", ".imc"):
        return _van_hateren(path)
    if head.startswith(b"\x93NUMPY"):
        return picture(np.load(path, mmap_mode="r"))
    if head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        return _tiff(path)
    if header := _NETPBM.match(head):
        return _netpbm(path, header)
    return _pillow(path)


def _van_hateren(path: Path) -> Picture:
    if (size := path.stat().st_size) != (expected := 2 * _VAN_HATEREN[0] * _VAN_HATEREN[1]):
        raise InputError(
            f"{size:,} bytes, where a van Hateren image has {expected:,}; "
            "it is truncated or of another kind"
        )
    # The top row is dark and two columns on each side are constant: they would be false edges.
    return picture(np.fromfile(path, ">u2").reshape(_VAN_HATEREN)[1:, 2:-2])


def _netpbm(path: Path, header: re.Match[bytes]) -> Picture:
    """Pillow would round these to its own range, and cut colour to 8 bits."""
    kind, width, height, white = map(int, header.groups())
    require_size(height, width)
    count = height * width * (3 if kind in (3, 6) else 1)
    if kind >= 5:
        values = np.fromfile(path, ">u2" if white > 255 else "u1", count, offset=header.end())
    else:
        text = re.sub(rb"#[^\r\n]*", b"", path.read_bytes()[header.end() :])
        values = np.fromstring(text, np.uint16, sep=" ")[:count]
    if len(values) < count:
        raise InputError(f"truncated: it holds {len(values):,} of {count:,} values")
    return picture(values.reshape(height, width, -1), white)


def _tiff(path: Path) -> Picture:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        full = [page for page in file.pages if not page.aspage().is_reduced]
        if not (pages := full or list(file.pages)):
            raise InputError("a TIFF file with no image in it; it may be truncated")
        page = pages[0].aspage()
        require_size(page.imagelength * page.imagedepth, page.imagewidth)
        grey = page.photometric in (kinds.MINISBLACK, kinds.MINISWHITE, kinds.PALETTE)
        if not grey and page.photometric not in (kinds.RGB, kinds.SEPARATED):
            return _pillow(path)
        if page.samplesperpixel > 5 or page.imagedepth > 1:
            raise InputError(f"a stack of shape {page.shape}; save each plane as an image")
        values = page.asarray(maxworkers=1)
        values = np.moveaxis(values, page.axes.index("S"), 2) if "S" in page.axes else values
        colours = 1 if grey else 3 if page.photometric == kinds.RGB else 4
        values, extras = np.split(np.atleast_3d(values), [colours], axis=2)
        white = opaque = white_of(values.dtype)
        if values.dtype.kind == "u" and isinstance(page.bitspersample, int):
            white = opaque = 2.0**page.bitspersample - 1
        if page.photometric == kinds.PALETTE:
            values, white = np.asarray(page.colormap).T[values[..., 0].astype(np.intp)], 65535
        elif page.photometric == kinds.MINISWHITE:
            values = white - values
        elif page.photometric == kinds.SEPARATED:
            values = (white - values[..., :3]) * (1 - values[..., 3:] / white)
        if page.extrasamples and page.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED:
            alpha = extras[..., :1]
            if page.extrasamples[0] == tifffile.EXTRASAMPLE.ASSOCALPHA:  # premultiplied
                values = values * (opaque / np.where(alpha > 0, alpha, opaque))
            values = np.dstack([values, alpha])
        orientation = page.tags.valueof(_ORIENTATION, 1)
    return _finished(values, white, orientation, len(pages))


def _pillow(path: Path) -> Picture:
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
        if image.format != "PNG":
            values = pillow_array(image)
            return _finished(values, None, image.getexif().get(_ORIENTATION, 1), frames)
        import imagecodecs  # Pillow cuts colour and alpha to 8 bits

        data = path.read_bytes()
        # Pillow decodes the whole image to look for the tag.
        orientation = image.getexif().get(_ORIENTATION, 1) if b"eXIf" in data else 1
        return _finished(imagecodecs.png_decode(data), None, orientation, frames)


def pillow_array(image: Any) -> np.ndarray:
    """The pixels of a Pillow image as grey or RGB, with alpha if it has any."""
    deep = image.mode == "F" or image.mode.startswith("I")
    if deep or (image.mode in ("L", "RGB") and not image.has_transparency_data):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def pixel_count(path: PathLike) -> int:
    """The pixels of an image, from its header; where Pillow cannot tell, the file's bytes."""
    from PIL import Image

    try:
        with Image.open(path, formats=_PILLOW_FORMATS) as image:
            return image.width * image.height
    except Exception:  # `load_picture` will say what is wrong
        return Path(path).stat().st_size


def _finished(values: np.ndarray, white: float | None, orientation: Any, frames: int) -> Picture:
    """Turn the pixels as the orientation tag says."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    note = f"only the first of its {frames} frames is used" if frames > 1 else ""
    return picture(values, white)._replace(note=note)
