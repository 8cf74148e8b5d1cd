"""The size of a pixel, and the units of length in which positions may be given."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from rototrans.runtime.errors import InputError, require_positive

_METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 0.01, "m": 1.0}
_METRES |= {"km": 1e3, "in": 0.0254, "ft": 0.3048}
_DEGREES = {"deg": 1.0, "arcmin": 1 / 60, "arcsec": 1 / 3600}  # of visual angle
_SPELLINGS = {
    "px": "px|pix|pixels?",
    "pm": "pm|picomet(?:er|re)s?",
    "Å": "å|angstroms?|ångströms?",
    "nm": "nm|nanomet(?:er|re)s?",
    "µm": "[uµμ]m|microns?|micromet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "km": "km|kilomet(?:er|re)s?",
    "in": "in|inch(?:es)?",
    "ft": "ft|feet",
    "deg": "deg|degrees?|°|dva",
    "arcmin": "arcmin",
    "arcsec": "arcsec",
}
LENGTH_UNITS = "|".join(_SPELLINGS.values())
"""A pattern that matches the lower-case name of any unit of position."""

_SIZE = re.compile(r"\s*([\d.]+(?:[eE][-+]?\d+)?)\s*([^\W\d]+|°)(?:\s*/\s*(?:px|pixel))?\s*")


class PixelSize(NamedTuple):
    """The side of a pixel, such as 3 nm."""

    size: float
    unit: str

    def __str__(self) -> str:
        return f"{self.size:g} {self.unit}"

    def attrs(self) -> dict[str, Any]:
        """The attributes that `stored_pixel_size` reads."""
        return {"pixel_size": self.size, "pixel_unit": self.unit}

    def measured_in(self, unit: str) -> float | None:
        """The size in another unit; None if that measures another kind of thing."""
        for scale in (_METRES, _DEGREES, {unit: 1.0}):
            if unit in scale and self.unit in scale:
                return self.size * (scale[self.unit] / scale[unit])
        return None


PixelSizeLike = PixelSize | tuple[float, str] | str | None


def unit_named(name: str) -> str | None:
    """The usual symbol of a unit of position, if it is a known one."""
    spelt = name.strip().lower()
    return next((unit for unit, names in _SPELLINGS.items() if re.fullmatch(names, spelt)), None)


def as_pixel_size(given: PixelSizeLike) -> PixelSize | None:
    """A pixel size from "3 nm" or (3, "nm"). An unknown unit is kept, but not converted."""
    if given is None:
        return None
    parts: Any = given
    if isinstance(given, str):
        parts = match.groups() if (match := _SIZE.fullmatch(given)) else ()
    try:
        size, unit = parts
        size, unit = float(size), unit_named(str(unit)) or str(unit)
    except TypeError, ValueError:
        unit = ""
    if not unit.isalpha() or unit == "px":
        raise InputError(f'pixel_size must be a number and a unit, such as "3 nm"; got {given!r}')
    return PixelSize(require_positive("pixel_size", size), unit)


def stored_pixel_size(attrs: Mapping[Any, Any]) -> PixelSize | None:
    """The pixel size among a dataset's attributes, if there is one."""
    if "pixel_size" not in attrs:
        return None
    return PixelSize(float(attrs["pixel_size"]), str(attrs["pixel_unit"]))


def pixels_per(unit: str | None, pixel_size: PixelSize | None) -> float:
    """The factor that turns positions in `unit` into px."""
    if unit is None or (unit := unit_named(unit) or unit) == "px":
        return 1.0
    if pixel_size is None:
        raise InputError(
            f"the positions are in {unit}; state the size of a pixel, such as "
            f'pixel_size="0.1 {unit}" (--pixel-size)'
        )
    if (size := pixel_size.measured_in(unit)) is None:
        raise InputError(f"the positions are in {unit}, but the pixel size is {pixel_size}")
    return 1 / size


def shared_pixel_size(sizes: Mapping[str, PixelSize | None]) -> PixelSize | None:
    """The one size that these named things have; those that state none are taken to share it."""
    stated = [(name, size) for name, size in sizes.items() if size is not None]
    for name, size in stated[1:]:
        if abs((size.measured_in(stated[0][1].unit) or 0) / stated[0][1].size - 1) > 1e-6:
            raise InputError(
                f"the pixel size is {stated[0][1]} for {stated[0][0]} but {size} for {name}; "
                "bring them to one size"
            )
    return stated[0][1] if stated else None
