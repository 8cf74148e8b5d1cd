"""The spectral solver against simulated random walks, counted in cells of 3 px × 3 px × 45°."""

import numpy as np
import pytest

import rototrans as rt

WALKERS = 200_000
START = (-4.3, 1.6, 0.5)
# Each cell holds 9 × 9 × 9 nodes, so that their sum is the midpoint rule.
GRID = rt.Grid((-12 + 1 / 6, 12), (-12 + 1 / 6, 12), 1 / 3, 72)
EDGES = [np.linspace(-12, 12, 9)] * 2 + [
    np.linspace(0, 2 * np.pi, 9) + GRID.axes[2][0] - np.pi / 72
]


def released(model, rng):
    widths = np.array([model.source_width, model.source_width, model.source_angle])
    return rng.normal(START, widths / 2**0.5, (WALKERS, 3)).T


def stable(alpha, count, rng):
    """Draws with E exp(imX) = exp(-|m|^alpha), by the method of Chambers, Mallows and Stuck."""
    u, w = rng.uniform(-np.pi / 2, np.pi / 2, count), rng.exponential(size=count)
    return (
        np.sin(alpha * u)
        / np.cos(u) ** (1 / alpha)
        * (np.cos(u - alpha * u) / w) ** (1 / alpha - 1)
    )


def step(model, state, dt, rng):
    """Half a move, a turn, and the other half. Negative times run backward."""
    x, y, before = state
    turn = (model.sigma**2 / 2 * np.abs(dt)) ** (1 / model.alpha) * stable(model.alpha, len(x), rng)
    after, place = before + model.curvature * dt + turn, x + 1j * y
    for theta in (before, after):
        move = model.speed * dt / 2
        for diffusion, way in ((model.tangent_diffusion, 1), (model.normal_diffusion, 1j)):
            if diffusion:
                move = move + way * np.sqrt(diffusion * np.abs(dt)) * rng.standard_normal(len(x))
        place += move * np.exp(1j * theta)
    return np.array([place.real, place.imag, after])


def counted(state):
    x, y, theta = state
    return np.histogramdd((x, y, (theta - EDGES[2][0]) % (2 * np.pi) + EDGES[2][0]), EDGES)[0]


def in_cells(field):
    return field.values.reshape(8, 9, 8, 9, 8, 9).sum(axis=(1, 3, 5)) * GRID.cell_volume


def assert_drawn_from(density, model, times, rng):
    """Pearson's test, which must also tell this density from one with 5% more in some cells."""
    state = released(model, rng)
    for _ in range(40):
        state = step(model, state, times / 40, rng)
    counts, expected = counted(state), WALKERS * in_cells(density)
    full = expected > 20

    def excess(expected):
        chi_square = np.sum((counts - expected)[full] ** 2 / expected[full])
        return (chi_square - full.sum()) / np.sqrt(2 * full.sum())

    assert excess(expected) < 4
    assert excess(expected * np.where(np.arange(8) % 2, 1, 1.05)) > 4


TERMS = {
    "alpha": 0.6,
    "curvature": 0.15,
    "speed": 0.5,
    "tangent_diffusion": 0.6,
    "normal_diffusion": 0.2,
}


@pytest.mark.parametrize(
    ("name", "sense", "terms"),
    [
        ("forward", 1, {}),
        ("backward", -1, {}),
        ("backward", -1, TERMS),
        *(("forward", 1, dict([t])) for t in TERMS.items()),
    ],
    ids=str,
)
def test_the_stationary_field_is_where_walks_end(name, sense, terms):
    model, rng = rt.Model(0.35, 0.15, 1.5, 0.4, **terms), np.random.default_rng(1)
    field = getattr(rt.solve(model, method="spectral", tol=1e-4, grid=GRID, source=START), name)
    lives = rng.exponential(1 / model.decay, WALKERS)
    assert_drawn_from(2 * model.decay * field, model, sense * lives, rng)


@pytest.mark.parametrize("terms", [{}, TERMS], ids=["Brownian", "all"])
def test_the_density_after_a_time_is_where_walks_are(terms):
    model = rt.Model(0.35, 0, 1.5, 0.4, **terms)
    density = rt.travel_density(START, model, 11, tol=1e-4, grid=GRID)
    assert_drawn_from(density, model, 11, np.random.default_rng(2))
