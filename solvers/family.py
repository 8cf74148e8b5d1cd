"""The solutions for a whole range of sigma, as a few fields and their coefficients."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from rototrans.files.storage import Stored, model_from
from rototrans.model.grid import DIMS, Grid
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError
from rototrans.solvers.solution import ACCURACY, Solution, accuracy_from


@dataclass(frozen=True, eq=False)
class Family(Stored):
    """p(sigma) = Σ_k c_k(sigma) basis_k, for the centred source. Call it with a sigma.

    Attributes:
        model: The parameters other than sigma.
        sigmas: Where the coefficients are tabulated; a spline in log sigma joins them.
        table: c_k at each of `sigmas`.
        basis: Indexed [direction, k, x, y, theta], forward then backward. On a grid that is
            symmetric about the origin, backward is forward at (-x, y, -theta), and is left out.
        error_estimate: The largest estimated relative l2 error over the range.
    """

    kind: ClassVar[str] = "family"

    model: Model
    grid: Grid
    sigmas: np.ndarray
    table: np.ndarray
    basis: np.ndarray
    error_estimate: float
    method: str
    boundary: str
    tol: float

    def __call__(self, sigma: float) -> Solution:
        model = replace(self.model, sigma=sigma)
        fields = self.coefficients(sigma) @ self.basis.reshape(*self.basis.shape[:2], -1)
        accuracy = {name: getattr(self, name) for name in ACCURACY}
        floating = self.boundary == "neumann" and model.decay == 0
        return Solution.on_grid(model, self.grid, fields, floating, **accuracy)

    @property
    def sigma_range(self) -> tuple[float, float]:
        return float(self.sigmas[0]), float(self.sigmas[-1])

    def coefficients(self, sigmas: ArrayLike) -> np.ndarray:
        """c_k for each of `sigmas`, along a new last axis."""
        sigmas, (low, high) = np.asarray(sigmas, dtype=float), self.sigma_range
        if not (inside := (sigmas >= low * (1 - 1e-9)) & (sigmas <= high * (1 + 1e-9))).all():
            raise InputError(
                f"sigma = {sigmas[~inside][0]:g} is outside this family's range, {low:g} to "
                f"{high:g}; sweep with a wider sigma_range"
            )
        return self._spline(np.log(sigmas))

    @cached_property
    def total_basis(self) -> np.ndarray:
        """The basis of forward + backward, indexed [k, x, y, theta]."""
        backward = self.basis[1] if len(self.basis) == 2 else self.grid.reversed(self.basis[0])
        return self.basis[0] + backward

    @cached_property
    def _spline(self) -> scipy.interpolate.BSpline:
        return scipy.interpolate.make_interp_spline(np.log(self.sigmas), self.table, k=5)

    def to_dataset(self) -> xr.Dataset:
        plane = self.grid.field(self.basis[0, 0], "basis")
        return xr.Dataset(
            {
                "basis": (("direction", "k", *DIMS), self.basis),
                "table": (("sigma", "k"), self.table),
            },
            {**plane.coords, "sigma": ("sigma", self.sigmas, {"units": "rad/sqrt(px)"})},
            asdict(self.model) | {name: getattr(self, name) for name in ACCURACY},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        sigmas, table, basis = (dataset[name].values for name in ("sigma", "table", "basis"))
        model, accuracy = model_from(dataset.attrs), accuracy_from(dataset.attrs)
        return cls(model, Grid.of(dataset), sigmas, table, basis, **accuracy)
