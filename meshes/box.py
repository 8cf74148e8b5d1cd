"""The spatial domain: the region that is looked at, and a margin out to the walls."""

from dataclasses import dataclass, replace

import numpy as np

from rototrans.meshes.tetrahedra import CLOSE

MARGIN = 16.0  # px, the least round the paper's grid


@dataclass(frozen=True, eq=False)
class Box:
    """The region's corners (x, y), and the walls' corners, which lie further out.

    `unit` is 1 px, or the source's width where lengths are so small that this is less.
    """

    low: np.ndarray
    high: np.ndarray
    walls: tuple[np.ndarray, np.ndarray]
    unit: float = 1.0

    @classmethod
    def around(cls, points: np.ndarray, margin: float | None, unit: float = 1.0) -> Box:
        """The box of rows (x, y).

        The margin defaults to a quarter of its shorter side, and at least MARGIN × `unit`.
        """
        low, high = points.min(axis=0), points.max(axis=0)
        margin = margin or max(MARGIN * unit, float((high - low).min()) / 4)
        return cls(low, high, (low - margin, high + margin), unit)

    def with_margin(self, margin: float) -> Box:
        return replace(self, walls=(self.low - margin, self.high + margin))

    @property
    def margin(self) -> float:
        """The least distance from the region to a wall, in px."""
        return float(min(*(self.low - self.walls[0]), *(self.walls[1] - self.high)))

    @property
    def layer(self) -> float:
        """The width of the viscous layer along a Neumann wall, in px."""
        return max(min(self.margin, max(MARGIN * self.unit, self.margin / 3)), CLOSE)

    @property
    def radius(self) -> float:
        """Half of the region's longer side, in px."""
        return float((self.high - self.low).max()) / 2

    def outside(self, points: np.ndarray) -> np.ndarray:
        """Which rows (x, y, ...) lie beyond a wall."""
        beyond = np.maximum(self.walls[0] - points[:, :2], points[:, :2] - self.walls[1])
        return beyond.max(axis=1) > CLOSE

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """How far rows (x, y, ...) lie outside the region, in px."""
        gaps = np.maximum(self.low - points[..., :2], points[..., :2] - self.high)
        return np.maximum(gaps.max(axis=-1), 0)
