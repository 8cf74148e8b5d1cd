"""Counts, projection and exposure against brute force, and what they must leave unchanged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.histogram import pairs, reading
from rototrans.model.group import relative
from rototrans.runtime import lanes


def scattered(rng, count, shape, **more):
    x, y = rng.uniform(0, shape[1], count), rng.uniform(0, shape[0], count)
    return rt.Edges(x, y, rng.uniform(-np.pi, np.pi, count), shape, **more)


def brute_force(edges, radius, angles):
    x, y = np.floor(edges.x).astype(int), np.floor(edges.y).astype(int)
    nodes = rt.Grid.centred(radius, angles).axes[2]
    nearest = np.cos(edges.theta[:, None] - nodes).argmax(1)
    counts = np.zeros((2 * radius + 1, 2 * radius + 1, angles, angles), int)
    i, j = np.nonzero(~np.eye(len(x), dtype=bool))
    near = (abs(x[j] - x[i]) <= radius) & (abs(y[j] - y[i]) <= radius)
    i, j = i[near], j[near]
    np.add.at(counts, (x[j] - x[i] + radius, y[j] - y[i] + radius, nearest[i], nearest[j]), 1)
    return counts


@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(2, 90), st.integers(1, 90)),
    radius=st.integers(1, 40),
    angles=st.sampled_from([2, 6, 12, 32, 34]),
)
def test_counts_equal_a_brute_force_count(seed, shape, radius, angles):
    edges = scattered(np.random.default_rng(seed), 300, shape)
    histogram = rt.cooccurrence(edges, radius=radius, angles=angles, polarity=True)
    assert np.array_equal(histogram.counts, brute_force(edges, radius, angles))
    assert histogram.n_pairs == histogram.counts.sum() // 2


@pytest.mark.parametrize(("radius", "angles"), [(7, 70), (32, 32), (300, 2)])
def test_pairs_across_tiles_and_in_crowds_equal_a_brute_force_count(radius, angles):
    rng = np.random.default_rng(radius)
    crowds = rng.normal(rng.choice([3, 255.5, 512, 696], (2, 2500)), rng.choice([0.3, 20], 2500))
    x, y = np.hstack([crowds.clip(0, 699), rng.uniform(0, 700, (2, 500))])
    edges = rt.Edges(x, y, rng.normal(0, rng.choice([0.01, 3], 3000)), (700, 700))
    histogram = rt.cooccurrence(edges, radius=radius, angles=angles, polarity=True)
    assert np.array_equal(histogram.counts, brute_force(edges, radius, angles))


def test_the_vectors_of_the_other_kind_of_processor_count_the_same(script, tmp_path):
    code = f"""
        from unittest.mock import patch
        import numpy as np
        import rototrans as rt
        features = {"+avx512f" if lanes.WIDTH == 8 else ""!r}
        with patch("numba.core.codegen.get_host_cpu_features", lambda: features):
            from rototrans.runtime import lanes
        assert lanes.WIDTH != {lanes.WIDTH}
        np.save("counts.npy", rt.cooccurrence(rt.Edges(*np.load("edges.npy"), (300, 300))).counts)
        """
    rows = np.random.default_rng(0).uniform(0, [299, 299, 2 * np.pi], (2000, 3)).T
    np.save(tmp_path / "edges.npy", rows)
    script(code, env={"ROTOTRANS_CACHE": str(tmp_path)})
    expected = brute_force(rt.Edges(*rows, (300, 300)), 32, 32)
    assert np.array_equal(np.load(tmp_path / "counts.npy"), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_small_chunks_and_short_digits_change_nothing(monkeypatch, threads):
    edges = scattered(np.random.default_rng(0), 5000, (150, 70))
    whole = rt.cooccurrence(edges, radius=9, angles=8)
    monkeypatch.setattr(pairs, "_WORK", 50_000)
    monkeypatch.setattr(pairs, "_DIGITS", 2)
    parts = rt.cooccurrence(edges, radius=9, angles=8, threads=threads)
    assert np.array_equal(parts.counts, whole.counts)
    assert np.array_equal(parts.density, whole.density, equal_nan=True)


def test_a_counter_passes_32_bits(monkeypatch):
    monkeypatch.setattr(reading, "MAX_CROWDING", np.inf)
    n = 66_000
    x = np.repeat([0, 1], n)
    histogram = rt.cooccurrence(rt.Edges(x, 0 * x, np.pi * x, (1, 2)), radius=1, angles=2)
    assert histogram.counts.sel(dx=1, dy=0, theta_reference=0)[1] == n * n > 2**32
    assert histogram.groups()[0][0, 2, 1, 1] == 2 * n * n  # each edge faces the other


def test_a_pair_lands_where_the_group_puts_it():
    step = np.pi / 16
    first, second = (20, 30, 3 * step), (31, 43, 8 * step)
    histogram = rt.cooccurrence(rt.Edges(*np.transpose([first, second]), (100, 100)))
    observed = histogram.grid.field(histogram.groups()[0][0], "pairs")
    assert observed.sum() == 2
    for one, other in ((first, second), (second, first)):
        x, y, theta = relative(one, other)
        cell = observed.sel(theta=theta, method="nearest")
        assert (cell * cell.x).sum() == pytest.approx(x, abs=1 / 32)
        assert (cell * cell.y).sum() == pytest.approx(y, abs=1 / 32)


def holed(shape):
    mask = np.zeros(shape, bool)
    mask[5:30, 20:45] = mask[-9:, :17] = mask[::13, ::7] = True
    return mask


@pytest.mark.parametrize(
    "lists",
    [
        [(3000, (48, 48), {})] * 150,
        [(5000, (40, 90), {})] * 60,
        [(4000, (70, 60), {"mask": holed((70, 60)), "margin": 3})] * 250,
        [(2500, (20, 20), {})] * 40 + [(30_000, (200, 200), {})] * 20,
    ],
    ids=["small", "oblong", "masked", "dense small and sparse large"],
)
def test_independent_edges_give_a_flat_histogram(lists):
    rng = np.random.default_rng(1)
    lists = [scattered(rng, n, shape, **more) for n, shape, more in 4 * lists]
    histogram = rt.cooccurrence(lists)
    correlation = histogram.correlation
    r = np.hypot(correlation.x, correlation.y).values
    assert np.abs(correlation.values[(r >= 3) & (r <= 32)] - 1).max() < 0.03
    assert histogram.density.sum() == pytest.approx(1)
    assert np.isnan(correlation.values[r > 32]).all()


@pytest.mark.parametrize("mask", [None, holed((37, 50))])
def test_every_pixel_at_every_angle_gives_an_exactly_flat_histogram(mask):
    y, x, step = np.indices((37, 50, 8)).reshape(3, -1)
    edges = rt.Edges(x, y, step * np.pi / 4, (37, 50), mask=mask)
    correlation = rt.cooccurrence(edges, angles=8).correlation
    assert np.isfinite(correlation.sel(x=32, y=0)).all()
    assert correlation.max() - correlation.min() < 1e-9
    assert correlation.max() == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize("centre", [0, 0.5, 1])
def test_real_positions_are_unbiased_in_each_convention(centre):
    rng = np.random.default_rng(2)
    rows = rng.uniform(
        [[centre - 0.5]] * 2 + [[0]], [[centre + 11.5]] * 2 + [[2 * np.pi]], (200, 3, 1000)
    )
    lists = [rt.Edges(*row, (12, 12), pixel_centre=centre) for row in rows]
    correlation = rt.cooccurrence(lists, radius=10, angles=4).correlation
    assert abs(correlation - 1).max() < 0.03
    down = [
        rt.Edges(x, 11 + 2 * centre - y, -theta, (12, 12), pixel_centre=centre, y_down=True)
        for x, y, theta in rows
    ]
    np.testing.assert_allclose(
        rt.cooccurrence(down, radius=10, angles=4).correlation, correlation, 1e-4
    )


@pytest.mark.parametrize(("centre", "first"), [(0, 0), (0.5, 0), (0.5, 0.5), (1, 1)])
def test_rows_and_columns_find_their_pixels(centre, first):
    column, row = np.add([[0, 6, 2], [0, 4, 3]], first)
    sites = rt.Edges(column, row, [0, 0, 0], (5, 7), pixel_centre=centre, y_down=True).sites(4)
    assert (sites.x.tolist(), sites.y.tolist()) == ([6, 2, 0], [0, 1, 4])


def test_the_convention_is_not_guessed():
    with pytest.raises(rt.InputError, match=r"x = -0.3 is outside .* pixel_centre 0.5"):
        rt.Edges([-0.3], [1], [0], (5, 5))


def test_a_million_coincident_edges_are_refused_at_once():
    zeros = np.zeros(1_000_000)
    with pytest.raises(rt.InputError, match="1,000,000 edges crowd together"):
        rt.cooccurrence(rt.Edges(zeros, zeros, zeros, (9, 9)))


def test_what_no_image_can_show_is_nan():
    density = rt.cooccurrence(scattered(np.random.default_rng(3), 400, (10, 12))).density
    r = np.hypot(density.x, density.y).values
    assert np.isnan(density.values[r > 16]).all()
    assert np.isfinite(density.values[r < 10]).all()


def test_without_polarity_each_edge_counts_both_ways():
    rng = np.random.default_rng(4)
    edges = scattered(rng, 900, (50, 60))
    flipped = rt.Edges(edges.x, edges.y, edges.theta + np.pi * rng.integers(2, size=900), (50, 60))
    plain, other = (rt.cooccurrence(e, polarity=False, radius=8) for e in (edges, flipped))
    assert np.array_equal(plain.counts, other.counts)
    np.testing.assert_allclose(plain.density, other.density, rtol=1e-9)
    assert plain.n_pairs == rt.cooccurrence(edges, radius=8).n_pairs
    assert plain.correlation.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("start", [0, -np.pi / 2, -np.pi])
def test_angles_in_half_a_turn_are_counted_without_polarity(start):
    edges = scattered(np.random.default_rng(5), 500, (40, 40))
    half = rt.Edges(edges.x, edges.y, np.round((edges.theta - start) % np.pi + start, 9), (40, 40))
    found = rt.cooccurrence(half, radius=5)
    assert not found.settings.polarity
    assert np.array_equal(found.counts, rt.cooccurrence(edges, radius=5, polarity=False).counts)
    assert rt.cooccurrence(edges, radius=5).settings.polarity
    assert rt.cooccurrence(half, radius=5, polarity=True).settings.polarity


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1], [0, 0], (5, 5)), "one length"),
        (([1, 9], [1, 1], [0, 0], (20, 5)), r"x = 9 is outside .*\(height, width\)"),
        (([1], [-2], [0], (5, 5)), "y = -2 is outside"),
        (([1], [1], [np.nan], (5, 5)), "theta that is not finite"),
        (([1], [1], [0], (5, 5, 3)), "shape must be"),
        (([1], [1], [0], (5, 10**7)), "limit"),
    ],
)
def test_bad_edges_are_refused(arguments, message):
    with pytest.raises(rt.InputError, match=message):
        rt.Edges(*arguments)


@pytest.mark.parametrize(
    "options",
    [
        {"quantile": 90},
        {"quantile": 0.9, "threshold": 0.1},
        {"threshold": -1},
        {"support": 6},
        {"filter_width": 0},
        {"angles": 9},
        {"radius": 0},
        {"angles": 2, "radius": 501},
        {"radius": 400},
        {"threads": 0},
        {"thin": "no"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(rt.InputError, match=list(options)[-1]):
        rt.cooccurrence(np.eye(20), **options)
