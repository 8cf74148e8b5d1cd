"""The results of `closed_contours` and `open_contours`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import xarray as xr
from scipy.interpolate import CubicSpline

from rototrans.completion.salient import Saliency, SalientSpots
from rototrans.model.grid import Grid
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Contours(SalientSpots):
    """Contours among spots, most salient first.

    Attributes:
        contours: For each contour, the indices of its spots in order; anticlockwise if closed.
        evidence: For each contour, the log of its odds against chance.
        significant: Whether that is more than chance gives. If no contour is, the best candidate is
            listed all the same, but it is not counted, drawn, labelled or written to a table.
        shape: The (height, width) of the input, if that was an image.
        solve: Computes `eigenproblem`, when it is first asked for.
    """

    closed: ClassVar[bool]

    contours: list[list[int]]
    evidence: np.ndarray
    significant: np.ndarray
    shape: tuple[int, int] | None
    solve: Callable[[], Saliency]

    def __repr__(self) -> str:
        sizes = [len(contour) for contour in self.contours[: self.count]]
        return f"<{type(self).__name__} through {sizes} of {len(self.spots)} spots, {self.model}>"

    @property
    def count(self) -> int:
        """How many contours were found: those that are significant."""
        return int(np.count_nonzero(self.significant))

    @property
    def curves(self) -> list[np.ndarray]:
        """A cubic spline through each contour, as rows of (x, y). A closed one ends as it began."""
        return [smooth_curve(self.spots[contour], self.closed) for contour in self.contours]

    @cached_property
    def eigenproblem(self) -> Saliency:
        """`saliency` for the same input. It knows nothing of the traced contours."""
        return self.solve()

    @property
    def eigenvalue(self) -> float:
        return self.eigenproblem.eigenvalue

    @property
    def eigensource(self) -> xr.DataArray:
        return self.eigenproblem.eigensource

    @property
    def eigensink(self) -> xr.DataArray:
        return self.eigenproblem.eigensink

    def labels(self) -> np.ndarray:
        """An image [row, column] that is n + 1 inside closed contour n, or along open contour n.

        It has the input's pixels, or else those of `field`. Small shapes lie on top of large ones.
        """
        from PIL import Image, ImageDraw

        curves, shape = self.curves[: self.count], self.shape
        if shape is None:
            grid = Grid.of(self.field)
            curves = [(curve - (grid.x[0], grid.y[0])) / grid.step for curve in curves]
            shape = grid.shape[1], grid.shape[0]
        canvas = Image.new("I", shape[::-1])
        pen = ImageDraw.Draw(canvas)
        for number in np.argsort([-np.ptp(curve, axis=0).prod() for curve in curves]).tolist():
            pixels = np.rint(curves[number]).ravel().tolist()
            (pen.polygon if self.closed else pen.line)(pixels, fill=number + 1)
        return np.asarray(canvas)[::-1].astype(np.uint16)

    def to_csv(self, path: PathLike) -> None:
        """Write the spots of the significant contours in order, one a line."""
        with atomic(path) as draft, draft.open("w") as file:
            print("contour,spot,x,y,theta_rad,saliency", file=file)
            for number, contour in enumerate(self.contours[: self.count]):
                for i in contour:
                    row = number, i, *self.spots[i], self.orientation[i], self.saliency[i]
                    print(*row, sep=",", file=file)

    def to_dataset(self) -> xr.Dataset:
        dataset = super().to_dataset()
        dataset = dataset.assign(
            evidence=("contour", self.evidence),
            significant=("contour", self.significant),
            contour_size=("contour", [len(contour) for contour in self.contours]),
            contour_spots=("member", np.concatenate(self.contours)),
        )
        if self.shape is not None:
            dataset.attrs["image_shape"] = np.array(self.shape)
        if solved := vars(self).get("eigenproblem"):
            dataset = dataset.assign(eigensource=solved.eigensource, eigensink=solved.eigensink)
            dataset.attrs["eigenvalue"] = solved.eigenvalue
        return dataset

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        members = np.split(dataset["contour_spots"].values, dataset["contour_size"].values.cumsum())
        shape = dataset.attrs.get("image_shape")
        found = cls(
            **cls.shared(dataset),
            contours=[contour.tolist() for contour in members[:-1]],
            evidence=dataset["evidence"].values,
            significant=dataset["significant"].values,
            shape=None if shape is None else (int(shape[0]), int(shape[1])),
            solve=_unsolved,
        )
        if "eigenvalue" in dataset.attrs:
            vars(found)["eigenproblem"] = Saliency.from_dataset(dataset)
        return found


class ClosedContours(Contours):
    """Closed contours: the last spot of each joins the first."""

    kind, closed = "set of closed contours", True


class OpenContours(Contours):
    """Open contours: each runs from one end to the other."""

    kind, closed = "set of open contours", False


def _unsolved() -> Saliency:
    raise InputError(
        "these contours were saved before their eigenproblem was solved; call rt.saliency on "
        "the input"
    )


def smooth_curve(xy: np.ndarray, closed: bool) -> np.ndarray:
    """A cubic spline through a contour's spots: ten rows of (x, y) for each link, and the last."""
    xy = np.vstack([xy, xy[: int(closed)]])
    knots = np.r_[0, np.hypot(*np.diff(xy, axis=0).T).cumsum()]
    places = np.interp(np.arange(10 * len(xy) - 9) / 10, np.arange(len(xy)), knots)
    return CubicSpline(knots, xy, bc_type="periodic" if closed else "natural")(places)
