"""From an item of any kind to the edges that are counted."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rototrans.files.images import load_picture
from rototrans.files.names import without_root
from rototrans.files.pixels import Choice
from rototrans.files.point_tables import Conventions, refuse_mirrored
from rototrans.files.tables import column_named, head_of, names_columns
from rototrans.histogram.curves import Curves
from rototrans.histogram.detect import find_edges, masked, outside
from rototrans.histogram.edges import Edges, Sites, read_edge_lists
from rototrans.histogram.inputs import Item, is_frame, is_table, named
from rototrans.histogram.settings import Settings
from rototrans.histogram.tally import Outcome
from rototrans.runtime.errors import InputError, LimitError

SECTORS = 64  # of a turn, in which a list's angles are noted
MAX_CROWDING = 16  # edges a pixel, as a typical edge sees it
_BLOCK_BITS = 3  # crowding is measured in blocks of 8 × 8 px
_FEW_PAIRS = 100_000_000  # within blocks: so few are counted at once, however crowded


@dataclass(frozen=True)
class Reader:
    """How pictures and tables are to be read."""

    choice: Choice
    conventions: Conventions
    shape: tuple[int, int] | None
    pixel_centre: float

    def split(self, item: Item) -> list[Item]:
        """An item for each image of a table with an image column; any other item as it is."""
        if not self._has(item.content, "image"):
            return [item]
        try:
            if not self._has(item.content, "theta"):
                parts = named([self._curves(item.content)])
                return [p._replace(name=f"{item.name}: {p.name.partition(': ')[2]}") for p in parts]
            lists = read_edge_lists(item.content, self.shape, self.pixel_centre, self.conventions)
        except InputError:  # it fails again when it is counted, and is then recorded
            return [item]
        return [Item(f"{item.name}: {without_root(name)}", one) for name, one in lists.items()]

    def read(self, item: Item, settings: Settings) -> tuple[list[Sites], Outcome]:
        """The edges of each drawing of the item's image; most images have one."""
        note, directions = "", 0
        if (lists := self._lists(item.content)) is None:
            picture = load_picture(item.content, self.choice)
            with_mask = masked(picture, item.within)
            lists, note = [find_edges(with_mask, settings)], picture.note
            drawings = [lists[0].sites(settings.angles)]
        else:
            if item.within is not None:
                lists = [_within(edges, item.within) for edges in lists]
            drawings = [edges.sites(settings.angles) for edges in lists]
            for edges, sites in zip(lists, drawings, strict=True):
                _refuse_crowds(sites)
                directions |= _sectors(edges.theta)
        if settings.pairs != "all" and any(sites.curve is None for sites in drawings):
            raise InputError("it does not say which curve each edge is on")
        count, polarity = sum(len(s.x) for s in drawings), all(e.polarity for e in lists)
        scene = _digest(drawings) if count else ""
        return drawings, Outcome(
            count, "counted", note, scene, lists[0].kurtosis, directions, polarity
        )

    def _lists(self, content: Any) -> list[Edges] | None:
        """None for a picture."""
        if isinstance(content, Edges):
            if content.curve is None:
                refuse_mirrored(content.x, content.y, content.theta)
            return [content]
        if isinstance(content, Curves):
            return content.edges()
        is_matlab = isinstance(content, str) and content.lower().endswith(".mat")
        if is_matlab or (self._has(content, "curve") and not self._has(content, "theta")):
            return self._curves(content).edges()
        if is_table(content) or is_frame(content):
            return [
                *read_edge_lists(content, self.shape, self.pixel_centre, self.conventions).values()
            ]
        return None

    def _curves(self, source: Any) -> Curves:
        stated = {
            name: getattr(self.conventions, name) for name in ("y_down", "unit", "pixel_size")
        }
        return Curves.read(source, shape=self.shape, **stated)

    @staticmethod
    def _has(content: Any, column: str) -> bool:
        if is_frame(content):
            return any(column_named(str(heading))[0] == column for heading in content)
        return is_table(content) and names_columns(head_of(content), "x", "y", column)


def _within(edges: Edges, mask: Any) -> Edges:
    hidden = outside(mask, edges.shape)
    return replace(edges, mask=hidden if edges.mask is None else hidden | edges.mask)


def _sectors(theta: np.ndarray) -> int:
    used = np.bincount(np.rint(theta * (SECTORS / (2 * np.pi)) % SECTORS).astype(int) % SECTORS)
    return sum(1 << int(sector) for sector in np.flatnonzero(used))


def fills_half_a_turn(directions: int) -> bool:
    """Whether angles in these sectors come near both ends of half a turn, and go no further.

    They are then orientations. Only there would it be wrong to take them for directions, as two
    that are nearly parallel would count as opposed.
    """
    used = [sector for sector in range(SECTORS) if directions >> sector & 1]
    if len(used) < 3:
        return False
    span = SECTORS - np.diff(used, append=used[0] + SECTORS).max()
    return bool(3 * SECTORS // 8 <= span <= SECTORS // 2)


def _refuse_crowds(sites: Sites) -> None:
    """The pairs, and so the time, grow as the square of the edges at one place."""
    if len(sites.x) ** 2 <= _FEW_PAIRS:
        return
    blocks = (sites.y >> _BLOCK_BITS).astype(np.int64) * sites.width + (sites.x >> _BLOCK_BITS)
    pairs = np.square(np.unique(blocks, return_counts=True)[1], dtype=float).sum()
    if pairs > _FEW_PAIRS and (crowding := pairs / len(sites.x) / 4**_BLOCK_BITS) > MAX_CROWDING:
        raise LimitError(
            f"its {len(sites.x):,} edges crowd together, {crowding:,.0f} or more to a pixel where "
            f"the limit is {MAX_CROWDING}; remove repeated rows, or state their unit and pixel_size"
        )


def _digest(drawings: list[Sites]) -> str:
    """The same for the same edges in any order, and so for an image in any lossless format."""
    sums = [
        (len(s.x), *(int(v.sum()) for v in (s.x, s.y, s.angle, s.x * s.angle, s.y * s.angle)))
        for s in drawings
    ]
    return hashlib.sha256(repr(sorted(sums)).encode()).hexdigest()[:16]
