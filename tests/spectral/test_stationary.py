"""The spectral solver against a separate discretisation, its own limit, and its symmetries."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rototrans as rt

GRID = rt.Grid((-9, 12), (-7, 8), 1.5, 12)


def spectral(model, tol, grid=GRID, **options):
    return rt.solve(model, method="spectral", tol=tol, grid=grid, **options)


def collocation(model, point, sign):
    """One periodic box by FFT, with a dense matrix over 48 angles at each frequency."""
    x = np.arange(64) - 32.0
    theta = rt.Grid(angles=48).axes[2]
    dx, dy, turn = np.meshgrid(x - point[0], x - point[1], theta - point[2], indexing="ij")
    w, a = model.source_width, model.source_angle
    delta = sum(
        np.exp(-(dx**2 + dy**2) / w**2 - ((turn + wrap) / a) ** 2)
        for wrap in (-2 * np.pi, 0, 2 * np.pi)
    ) / (np.pi**1.5 * w**2 * a)
    m, cos, sin = np.fft.fftfreq(48, 1 / 48), np.cos(theta), np.sin(theta)
    symbol = model.sigma**2 / 2 * abs(m) ** model.alpha + sign * 1j * model.curvature * m
    turning = np.fft.ifft(symbol[:, None] * np.fft.fft(np.eye(48), axis=0), axis=0).real
    k, spectrum = 2 * np.pi * np.fft.fftfreq(64), np.fft.fft2(delta / 2, axes=(0, 1))
    for i, kx in enumerate(k):
        along, across = kx * cos + k[:, None] * sin, k[:, None] * cos - kx * sin
        rates = model.decay + sign * 1j * model.speed * along
        rates += model.tangent_diffusion * along**2 + model.normal_diffusion * across**2
        matrices = rates[..., None] * np.eye(48) + turning
        spectrum[i] = np.linalg.solve(matrices, spectrum[i, ..., None])[..., 0]
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


@pytest.mark.parametrize(
    "terms", [(), (1.3, 0.2, 0.6), (0.9, -0.2, 0.5, 0.3, 0.05), (2, 0, 0, 0.1, 0.6)]
)
def test_a_tolerance_of_1e_8_holds_against_collocation(distance, terms):
    model, point = rt.Model(0.6, 0.9, 3.0, 0.5, *terms), (1.3, -0.6, 2.1)
    solution = spectral(model, 1e-8, rt.Grid((-32, 31), (-32, 31), 1, 48), source=point)
    assert distance(solution.forward, collocation(model, point, 1)) < 1e-8
    assert distance(solution.backward, collocation(model, point, -1)) < 1e-8


def logarithmic(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp)


@settings(max_examples=15)
@given(
    st.builds(
        rt.Model,
        logarithmic(0.05, 10),
        logarithmic(0.005, 2),
        logarithmic(0.8, 3),
        logarithmic(0.15, 1.5),
        curvature=st.sampled_from([0, 0.1]),
        speed=st.sampled_from([1, 0, 2]),
        tangent_diffusion=st.sampled_from([0, 0.5]),
        normal_diffusion=st.sampled_from([0, 0.2]),
    ),
    st.tuples(st.floats(-5, 5), st.floats(-5, 5), st.floats(-4, 4)),
    logarithmic(1e-6, 5e-2),
)
def test_the_error_is_below_tol_and_twice_its_estimate(distance, model, point, tol):
    solution = spectral(model, tol, source=point)
    error = distance(solution.forward, spectral(model, tol / 300, source=point).forward)
    assert error < min(tol, 2 * solution.error_estimate)


@pytest.mark.parametrize("model", [rt.Model(0.01, 0.05, 2), rt.Model(0.3, 1e-6), rt.Model(10, 5)])
def test_extreme_models_meet_the_tolerance(distance, model):
    assert distance(spectral(model, 1e-3).forward, spectral(model, 1e-6).forward) < 1e-3


def test_decay_takes_all_that_the_source_gives():
    model, grid = rt.Model(0.5, 0.4, 2, 0.5), rt.Grid.centred(40)
    mass = float(spectral(model, 1e-8, grid).forward.sum()) * grid.cell_volume
    assert model.decay * mass == pytest.approx(0.5, rel=1e-6)


def test_weighted_sources_add_up_however_far_apart(distance):
    model, grid = rt.Model(0.3, 0.2), rt.Grid((0, 400), (-6, 6), 2, 8)
    points = np.array([[3.2, 1, 0.4, 2], [390, -2.5, 3, 0.5], [-4, 0, 0, 1]])
    parts = [row[3] * spectral(model, 1e-7, grid, source=row[:3]).total for row in points]
    assert distance(spectral(model, 1e-7, grid, source=points).total, sum(parts)) < 2e-7


def test_a_window_shows_the_field_of_the_whole_plane(distance):
    model = rt.Model(0.1, 0.01)
    whole = spectral(model, 1e-7, rt.Grid.centred(40, 8, 2)).forward
    window = spectral(model, 1e-5, rt.Grid((20, 40), (-4, 10), 2, 8)).forward
    assert distance(window, whole.sel(x=window.x, y=window.y)) < 1e-5


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (rt.Model(0.1), {"tol": 1e-3}, rt.InputError, "decay is 0.*infinite"),
        (rt.Model(0.1, 0.1), {"tol": 1e-14}, rt.InputError, "tol must be at least"),
        (rt.Model(0.1, 1), {"tol": 1e-3, "source": (900, 0, 0)}, rt.SolverError, "too faint"),
        (rt.Model(1e-4, 1e-6, 0.01), {"tol": 1e-8}, rt.LimitError, "over .* limit"),
        (rt.Model(0.1, 0.1, 1, 1e-5), {"tol": 1e-3}, rt.LimitError, "harmonics.*source_angle"),
    ],
)
def test_what_cannot_be_solved_is_refused(model, options, error, message):
    with pytest.raises(error, match=message):
        spectral(model, **options)


@pytest.mark.parametrize("alpha", [0.1, 0.6, 1.5])
def test_corners_meet_the_tolerance(distance, alpha):
    model = rt.Model(0.4, 0.03, 1.5, 0.3, alpha)
    assert distance(spectral(model, 1e-3).forward, spectral(model, 1e-6).forward) < 1e-3


@pytest.mark.parametrize(
    "build",
    [
        lambda: rt.Model(1e-200),
        lambda: rt.Model(1e200),
        lambda: rt.Model(decay=1e-300),
        lambda: rt.Grid((0, 1), (0, 1), 1, 10**6),
    ],
)
def test_absurd_sizes_are_refused_where_they_enter(build):
    with pytest.raises(rt.LimitError, match="limit"):
        build()
