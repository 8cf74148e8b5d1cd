"""Writing a plane of intensities as TIFF or PNG."""

from pathlib import Path

import numpy as np

from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError

WRITTEN_SUFFIXES = (".tif", ".tiff", ".png")
BITS = (8, 16, 32)


def bits_for(path: PathLike, bits: int | None) -> int:
    """`bits` if the file can hold them; by default the most that it can."""
    if (suffix := Path(path).suffix.lower()) not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: images are written as {', '.join(WRITTEN_SUFFIXES)}")
    allowed = BITS[:2] if suffix == ".png" else BITS
    if bits not in (None, *allowed):
        raise InputError(f"{path}: bits must be one of {allowed} for a {suffix} file; got {bits}")
    return bits or allowed[-1]


def write_image(path: PathLike, image: np.ndarray, bits: int | None = None) -> None:
    """Write intensities [row, column] so that `read_image` gives them back.

    32 bits, the default for TIFF, are floats. With 8 or 16, the default for PNG, 0 to 1 fills the
    range, values beyond are clipped, and NaN is 0.
    """
    import imagecodecs
    import tifffile

    bits, values = bits_for(path, bits), np.asarray(image)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(f"an image to write is real numbers [row, column]; got {values.shape}")
    values = values.astype(np.float32)
    if bits < 32:
        values = np.rint(np.nan_to_num(values, copy=False).clip(0, 1) * (2**bits - 1))
        values = values.astype(f"uint{bits}", order="C")
    with atomic(path) as draft:
        if draft.suffix.lower() == ".png":
            draft.write_bytes(imagecodecs.png_encode(values, level=3))
        else:
            tifffile.imwrite(draft, values, photometric="minisblack")
