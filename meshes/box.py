"""The spatial domain: the region where the equation holds, and a margin out to the walls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rototrans.meshes.tetrahedra import CLOSE

MARGIN = 16.0  # px, round the paper's grid


@dataclass(frozen=True, eq=False)
class Box:
    """The inner region's corners (x, y), and the walls' corners, which lie further out."""

    low: np.ndarray
    high: np.ndarray
    walls: tuple[np.ndarray, np.ndarray]

    @classmethod
    def around(cls, points: np.ndarray, margin: float | None, unit: float = 1.0) -> Box:
        """The box of rows (x, y).

        The margin defaults to a quarter of its shorter side, and at least MARGIN × `unit`.
        """
        low, high = points.min(axis=0), points.max(axis=0)
        margin = margin or max(MARGIN * unit, float((high - low).min()) / 4)
        return cls(low, high, (low - margin, high + margin))

    @property
    def margin(self) -> float:
        """The least distance from the inner region to a wall, in px."""
        return float(min(*(self.low - self.walls[0]), *(self.walls[1] - self.high)))

    def outside(self, points: np.ndarray) -> np.ndarray:
        """Which rows (x, y, ...) lie beyond a wall."""
        beyond = np.maximum(self.walls[0] - points[:, :2], points[:, :2] - self.walls[1])
        return beyond.max(axis=1) > CLOSE

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How far rows (x, y, ...) lie in the margin: 0 in the inner region, 1 at a wall."""
        beyond = np.maximum(self.low - points[..., :2], points[..., :2] - self.high)
        return np.clip(beyond.max(axis=-1) / self.margin, 0, 1)
