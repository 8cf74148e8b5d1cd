"""The places in an image where a contour breaks off: the ends of lines, and convex corners."""

from typing import Any

import numpy as np
from scipy import ndimage

from rototrans.completion.contents import is_drawn, read_spots, relief_of
from rototrans.completion.spot_finding import peak_level
from rototrans.files.images import read_image
from rototrans.runtime.errors import InputError

CORNER = 0.8  # rad: the least turn of an outline, over a few px, that is a corner
_END = 2.6  # rad: arms that turn by more than this are the two sides of a line
_THIN = 0.02  # of the image's size: ink whose mean thickness is less is a line


def contour_ends(image: Any, *, across: bool = False) -> np.ndarray:
    """Rows of (x, y, theta): each end of a contour in an image file or array, heading onward.

    The end of a line gives one, and a convex corner of a solid shape one for each of its sides. If
    only one side bulges, it is the shape's own outline, and only the other is continued. In a
    photograph they are the ends of its edges. With `across`, the end of a line gives two, at
    right angles to it, as the edge of something that hid the line would run.
    """
    from skimage.measure import find_contours

    pixels = read_image(image)
    relief, striped = relief_of(pixels)
    if not is_drawn(relief, striped):
        relief[:] = 0
        relief[*np.rint(read_spots(pixels, "edges").spots.xy).astype(int).T] = 1
    smooth = ndimage.gaussian_filter(relief, 0.8)
    level = 0.4 * min(peak_level(smooth)[1], 2 * np.quantile(smooth[smooth > 0.1], 0.5))
    outlines = [one @ [1, 1j] for one in find_contours(smooth, level, positive_orientation="high")]
    perimeter = sum(np.abs(np.diff(outline)).sum() for outline in outlines)
    thickness = 2 * np.count_nonzero(smooth > level) / max(perimeter, 1)
    thin = thickness < max(_THIN * max(relief.shape), 5)
    span = max(round(1.3 * thickness), 3) if thin else max(round(thickness / 8), 3)
    rows = []
    for outline in outlines:
        for tip, before, after, bulge in _corners(outline, span):
            if abs(np.angle(after / before)) > _END:
                onward = before - after
                rows += [(tip, onward * turn) for turn in ((1j, -1j) if across else (1,))]
            elif not thin:
                rows += [(tip, before)] * (bulge <= 0) + [(tip, -after)] * (bulge >= 0)
    if len(rows) < 2:
        raise InputError("the image has no two line ends or corners for a contour to join")
    z, heading = np.array(rows).T
    return np.column_stack([z.real, z.imag, np.angle(heading)])


def _corners(outline: np.ndarray, span: int) -> list[tuple[complex, complex, complex, int]]:
    """Each left turn of an outline: its place, the unit tangents before and after it, and which
    arm bulges: 1 if only the first does, -1 if only the second, or else 0.

    `span` is the length in px, on either side, over which blur and thickness round a corner.
    """
    from scipy.signal import find_peaks  # slow to load, and tables of points need no corners

    arc = np.r_[0, np.abs(np.diff(outline)).cumsum()]
    if (count := int(arc[-1])) < 6 * span:
        return []
    z = np.interp(np.arange(count) * arc[-1] / count, arc, outline)
    closed, pad = outline[0] == outline[-1], 8 * span
    z = np.pad(z, pad, "wrap") if closed else z
    turns = np.unwrap(np.angle(z[2:] - z[:-2]))
    turns = ndimage.gaussian_filter1d(turns, span / 2, order=1) * 1.25 * span
    peaks = find_peaks(turns, CORNER, distance=2 * span)[0] + 1
    breaks = find_peaks(np.abs(turns), CORNER / 2)[0] + 1
    found = []
    for at in peaks[(peaks >= pad) & (peaks < len(z) - pad)]:
        arms = []
        for side in (-1, 1):
            ahead = side * (breaks - at)
            room = ahead[ahead > span].min(initial=pad + span) - span
            steps = np.arange(span, max(room, span + 2) + 1)
            arms.append(_arm(z[at + side * steps], steps))
        (start, before, first), (end, after, second) = arms
        tip, crossing = z[at], (after / before).imag
        if abs(crossing) > 0.5:  # blur rounds a corner off, but its arms still meet there
            tip = start - before * ((start - end) / after).imag / (before / after).imag
        tip = tip if abs(tip - z[at]) < 2 * span else z[at]
        found.append((tip, -before, after, int(first < 0) - int(second > 0)))
    return found


def _arm(z: np.ndarray, steps: np.ndarray) -> tuple[complex, complex, float]:
    """Where an arm of a corner would begin, its unit tangent there, and its bend to the left."""
    line, parabola = (np.polyfit(steps, z, degree) for degree in (1, 2))
    bend = (parabola[0] / line[0]).imag
    if len(steps) <= 8 or abs(bend) * len(steps) ** 2 < 2:  # it strays by under half a pixel
        return line[1], line[0] / abs(line[0]), 0.0
    return parabola[2], parabola[1] / abs(parabola[1]), bend
