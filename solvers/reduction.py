"""The sweep over sigma: many solutions compressed to a small basis, and cached."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy

from rototrans.model.grid import Grid
from rototrans.model.parameters import (
    DEFAULT_BOUNDARY,
    DEFAULT_METHOD,
    DEFAULT_TOL,
    SIGMA_RANGE,
    Model,
)
from rototrans.runtime.cache import code_digest, recall, remember
from rototrans.runtime.errors import InputError, LimitError, SolverError, require_positive
from rototrans.runtime.parallel import Comm, communicator, large, on_root, together
from rototrans.runtime.progress import Progress, announce, silent
from rototrans.solvers.family import Family
from rototrans.solvers.request import Request, check_request, start_finite_elements
from rototrans.solvers.stationary import spectral_fields

MAX_FAMILY_POINTS = 5_000_000
_KNOTS_PER_DECADE = 96
_SOLVER_SHARE = 0.9  # of tol; cutting the basis short may use the rest


def sweep(
    model: Model | None = None,
    sigma_range: tuple[float, float] = SIGMA_RANGE,
    *,
    method: str = DEFAULT_METHOD,
    boundary: str = DEFAULT_BOUNDARY,
    tol: float = DEFAULT_TOL,
    grid: Grid | None = None,
    cache: bool = True,
    comm: Comm = None,
    progress: Progress = silent,
) -> Family:
    """Solve for every sigma in `sigma_range` at once, to within `tol`. Collective.

    The arguments are those of `solve`; the model's own sigma is not used. With `cache`, the family
    is read from the user's cache folder if it is there, and put there if not.
    """
    model, grid, comm = model or Model(), grid or Grid(), communicator(comm)
    boundary = check_request(model, grid, method, boundary, tol)
    ends = [require_positive("sigma_range", end) for end in np.ravel(sigma_range).tolist()]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(f"sigma_range must be (low, high), with low < high; got {sigma_range}")
    if (points := np.prod(grid.shape)) > MAX_FAMILY_POINTS:
        raise LimitError(
            f"the grid has {points:,} points, over a sweep's limit of {MAX_FAMILY_POINTS:,}; "
            "use a coarser grid"
        )
    count = 8 + round(_KNOTS_PER_DECADE * np.log10(ends[1] / ends[0]))
    sigmas = np.geomspace(ends[0], ends[1], count)

    code = code_digest(Path(__file__))
    key = repr(("family", code, replace(model, sigma=1), ends, method, boundary, float(tol), grid))
    entry = on_root(comm, lambda: recall(key)) if cache else None
    if entry is None:
        allowed = _SOLVER_SHARE * tol
        if method == "spectral":
            table, fields, error = _interpolate(model, grid, sigmas, allowed, comm, progress)
        else:
            comm = start_finite_elements(comm)
            from rototrans.solvers.spans import sweep_by_elements

            request = Request(model, grid, boundary, allowed)
            table, fields, error = sweep_by_elements(request, sigmas, comm, progress)
        entry = on_root(comm, lambda: _compress(table, fields, error, min(tol - error, tol / 10)))
        if cache and comm.rank == 0:
            remember(key, entry)
    basis = entry["basis"].reshape(entry["table"].shape[1], -1, *grid.shape).swapaxes(0, 1)
    basis, error = np.ascontiguousarray(basis), float(entry["error"])
    return Family(model, grid, sigmas, entry["table"], basis, error, method, boundary, tol)


def _interpolate(
    model: Model, grid: Grid, sigmas: np.ndarray, tol: float, comm: Comm, progress: Progress
) -> tuple[np.ndarray, np.ndarray, float]:
    """The Chebyshev series in log sigma of exact solutions: (T_j(sigmas), coefficients, error)."""
    low, high = np.log(sigmas[[0, -1]])
    solved: dict[float, tuple[np.ndarray, float]] = {}  # by the node's angle; the nodes nest
    for degree in (4, 8, 16, 32, 64, 128, 256):
        angles = np.pi * np.arange(degree + 1) / degree
        mine: dict[float, tuple[np.ndarray, float]] = {}
        with together(comm):
            for angle in [angle for angle in angles if angle not in solved][comm.rank :: comm.size]:
                progress("sweep", len(solved) + len(mine) * comm.size, degree + 1)
                sigma = np.exp((low + high + (high - low) * np.cos(angle)) / 2)
                mine[angle] = spectral_fields(replace(model, sigma=sigma), grid, None, tol / 8)
        for part in large(comm).allgather(mine):
            solved |= part
        values = np.array([solved[angle][0].ravel() for angle in angles])
        series = scipy.fft.dct(values, type=1, axis=0) / degree
        series[[0, -1]] /= 2
        tail = np.linalg.norm(series[-2:], axis=1).sum() / np.linalg.norm(values, axis=1).min()
        lebesgue = 1 + 2 / np.pi * np.log(degree + 1)  # how far errors at the nodes can grow
        error = tail + lebesgue * max(error for _, error in solved.values())
        if error <= tol:
            announce(comm, progress, "sweep", degree + 1, degree + 1)
            where = (2 * np.log(sigmas) - low - high) / (high - low)
            return np.polynomial.chebyshev.chebvander(where, degree), series, error
    raise SolverError(
        f"the sweep stalled at an error of {error:.1e}; narrow sigma_range or raise tol"
    )


def _compress(
    table: np.ndarray, fields: np.ndarray, error: float, allowed: float
) -> dict[str, np.ndarray]:
    """The shortest principal basis that gives each row of `table @ fields` within `allowed`."""
    # Rows of `exact` are the solutions in an orthonormal basis, which is never formed.
    if allowed > 1e-6:  # the Gram matrix is far quicker than QR, and keeps half of the digits
        squares, vectors = np.linalg.eigh(fields @ fields.T)
        exact = table @ (vectors * np.sqrt(np.maximum(squares, 0)))
    else:
        exact = table @ np.linalg.qr(fields.T, mode="r").T
    norms = np.linalg.norm(exact, axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(exact / norms, full_matrices=False)
    lost = np.sqrt(np.cumsum((left * singular)[:, ::-1] ** 2, axis=1).max(axis=0))[::-1]
    keep = int(np.sum(lost > allowed))
    basis = (left[:, :keep].T @ (table / norms)) @ fields / singular[:keep, None]
    error += lost[keep] if keep < len(lost) else 0
    return {"table": (norms * left * singular)[:, :keep], "basis": basis, "error": np.array(error)}
