"""The finite elements meet their tolerance, and their estimate is honest."""

from types import SimpleNamespace

import numpy as np
import pytest

import rototrans as rt
from rototrans.model.group import wrap_angle


def check(found, truth):
    pairs = (found.forward, truth.forward), (found.backward, truth.backward)
    error = max(np.linalg.norm(a - b) for a, b in pairs) / max(np.linalg.norm(b) for _, b in pairs)
    assert error < found.tol
    assert error / 2 < found.error_estimate <= found.tol


@pytest.mark.parametrize(
    ("model", "boundary", "tol", "grid"),
    [
        (rt.Model(0.01, 0.05), "neumann", 0.02, rt.Grid()),
        (rt.Model(0.1, 0.05), "neumann", 0.01, rt.Grid()),
        (rt.Model(0.3, 0.3, 2, 0.3), "open", 1e-3, rt.Grid.centred(16, 24)),
        (rt.Model(1.73, 0.05), "open", 0.01, rt.Grid()),
        (rt.Model(10, 0.1), "neumann", 0.05, rt.Grid()),
        (rt.Model(0.2, 0.1), "open", 0.02, rt.Grid((3, 20), (-4, 9), 0.5, 15)),
        (rt.Model(5.2, 0.094, 0.52, 0.15), "neumann", 0.0057, rt.Grid.centred(32, 45, 0.7)),
    ],
)
def test_against_the_exact_solution(model, boundary, tol, grid):
    found = rt.solve(model, boundary=boundary, tol=tol, grid=grid)
    check(found, rt.solve(model, method="spectral", tol=1e-5, grid=grid))


def test_the_default_neumann_problem_converges_under_refinement(distance):
    coarse, default, fine = (rt.solve(tol=tol) for tol in (0.05, 0.01, 0.002))
    assert (default.model.sigma, default.model.decay, default.boundary) == (0.1, 0, "neumann")
    assert coarse.fem.cells < default.fem.cells < fine.fem.cells
    assert distance(default.forward, fine.forward) < distance(coarse.forward, fine.forward)
    check(default, fine)
    assert default.forward.min() == 0


def test_weighted_points():
    model, grid = rt.Model(0.3, 0.3, 1.5, 0.4), rt.Grid.centred(8, 16)
    request = {"source": [(-2.3, 1, 3.0, 2.0), (3, -1.5, -1, 1.0)], "grid": grid}
    found = rt.solve(model, tol=0.03, **request)
    check(found, rt.solve(model, method="spectral", tol=1e-5, **request))


@pytest.mark.parametrize(
    "blobs",
    [[(3, 0, 2, 2, 0.5)], [(-5, 0, 0, 3, 0.5), (7.13, 4.21, 1.03, 0.12, 0.2)]],
    ids=["one", "a broad one and one narrower than the probe"],
)
def test_a_function_as_the_source(blobs):
    def source(x, y, theta):
        return sum(
            np.exp(-((x - u) ** 2 + (y - v) ** 2) / w**2 - (wrap_angle(theta - t) / a) ** 2)
            / (np.pi**1.5 * w**2 * a)
            for u, v, t, w, a in blobs
        )

    grid = rt.Grid.centred(16, 16)
    found = rt.solve(rt.Model(0.5, 0.05), source=source, grid=grid, tol=0.03)
    parts = [
        rt.solve(rt.Model(0.5, 0.05, w, a), method="spectral", source=place, grid=grid, tol=1e-3)
        for *place, w, a in blobs
    ]
    fields = {name: sum(getattr(part, name) for part in parts) for name in ("forward", "backward")}
    check(found, SimpleNamespace(**fields))


def test_open_walls_with_no_decay_against_random_walks(distance):
    """Time spent in 4 px × 4 px × π/4 bins, by walkers that stop at the walls."""
    model, rng, count, dt = rt.Model(0.4, 0, 1.5, 0.3), np.random.default_rng(0), 60_000, 0.1
    walkers = rng.normal(size=(3, count)) * np.array([[1.5], [1.5], [0.3]]) / np.sqrt(2)
    stay, step = np.zeros((6, 6, 8)), dt / 2  # to the middle of each interval
    while walkers.size:
        before = walkers[2].copy()
        walkers[2] += model.sigma * np.sqrt(step) * rng.normal(size=len(before))
        heading = (before + walkers[2]) / 2
        walkers[:2] += step * np.array([np.cos(heading), np.sin(heading)])
        walkers, step = walkers[:, np.abs(walkers[:2]).max(axis=0) < 12], dt
        i, j, k = np.floor(walkers.T / (4, 4, np.pi / 4) + (3, 3, 4)).astype(int).T
        stay += np.bincount((i * 6 + j) * 8 + k % 8, minlength=stay.size).reshape(stay.shape)

    solution = rt.solve(model, boundary="open", grid=rt.Grid.centred(8), margin=4)
    across = (np.arange(48) + 0.5) / 48 * 2 - 1
    points = np.stack(np.meshgrid(12 * across, 12 * across, np.pi * across, indexing="ij"), -1)
    means = solution.fem.evaluate(points).reshape(6, 8, 6, 8, 8, 6).mean(axis=(1, 3, 5))
    assert distance(means * 16 * np.pi / 4, stay * dt / count / 2) < 0.015


def test_a_sweep_is_within_tol_between_its_knots():
    model, grid = rt.Model(decay=0.1), rt.Grid.centred(16, 16)
    family = rt.sweep(model, (0.1, 0.6), tol=0.02, grid=grid, cache=False)
    for sigma in (0.1, 0.137, 0.245, 0.41, 0.6):
        exact = rt.solve(rt.Model(sigma, 0.1), method="spectral", tol=1e-5, grid=grid)
        check(family(sigma), exact)


def test_a_sweep_with_no_decay_agrees_with_single_solves():
    family = rt.sweep(sigma_range=(1, 3), cache=False)
    for sigma in (1, 1.73, 3):
        check(family(sigma), rt.solve(rt.Model(sigma), tol=0.002))
    with pytest.raises(rt.InputError, match="outside this family's range"):
        family(0.5)
