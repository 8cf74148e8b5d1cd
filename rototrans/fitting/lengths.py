"""Numbers in px, as they are printed and stored: in the unit of the pixel size, if there is one."""

import math
from dataclasses import dataclass
from typing import Any

from rototrans.files.units import PixelSize

# The power of length in each quantity, and its unit.
_KINDS = {
    "sigma": (-0.5, "rad/√{}"),
    "decay": (-1, "1/{}"),
    "curvature": (-1, "rad/{}"),
    "source_angle": (0, "rad"),
    **dict.fromkeys(("alpha", "speed", "stray_share", "twin_share", "scale"), (0, "")),
}
_LENGTH = (1, "{}")
_SYMBOLS = {"sigma": "σ", "alpha": "α"}


@dataclass(frozen=True)
class Lengths:
    """Converts and writes quantities by their names. One that is not listed is a length."""

    pixel_size: PixelSize | None

    @property
    def unit(self) -> str:
        """Of length."""
        return self.pixel_size.unit if self.pixel_size else "px"

    def unit_of(self, name: str) -> str:
        return _KINDS.get(name, _LENGTH)[1].format(self.unit)

    def convert(self, name: str, values: Any) -> Any:
        """From px to `unit_of(name)`."""
        size = self.pixel_size.size if self.pixel_size else 1.0
        return values * size ** _KINDS.get(name, _LENGTH)[0]

    def write(self, name: str, value: float, ends: tuple[float, float] | None = None) -> str:
        """A value that is in `unit_of(name)` already, such as "36.2 px (31.0 to 42.3)"."""
        text = f"{number(name, value)} {self.unit_of(name)}".rstrip()
        if ends is None or math.isnan(ends[0]):
            return text
        return f"{text} ({number(name, ends[0])} to {number(name, ends[1])})"


def number(name: str, value: float) -> str:
    """To three digits, and alpha to two decimals."""
    if name == "alpha":
        return f"{value:.2f}"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def label(name: str) -> str:
    """How a quantity is called in text."""
    return _SYMBOLS.get(name, name.replace("_", " "))
