"""What the figures draw, read back from their artists, for fields whose picture is known."""

from dataclasses import replace

import numpy as np
import pytest

import rototrans as rt

GRID = rt.Grid.centred(20, 64)
X, Y, THETA = np.meshgrid(*GRID.axes, indexing="ij")
# Off every axis, so that a flip or a transposition shows.
BLOB = GRID.field(
    np.exp(-(((X - 5) / 6) ** 2) - ((Y + 3) / 4) ** 2 - ((THETA - np.pi / 8) / 0.3) ** 2), "blob"
)
# The circle that touches the x axis at the origin has the angle 2φ at the polar angle φ.
CIRCLES = GRID.field(np.exp(8 * np.cos(THETA - 2 * np.arctan2(Y, X))), "circles")


def shown_at(panel, x, y):
    """The value in the image's pixel that lies at (x, y) on the axes."""
    image = panel.images[0]
    left, right, bottom, top = image.get_extent()
    values = image.get_array()[:: 1 if image.origin == "lower" else -1]
    rows, columns = values.shape
    return values[
        int((y - bottom) / (top - bottom) * rows), int((x - left) / (right - left) * columns)
    ]


def bars(collection):
    """The middles of line segments, as complex numbers, and their angles."""
    ends = np.array(collection.get_segments()) @ [1, 1j]
    return ends.mean(1), np.angle(ends[:, 1] - ends[:, 0])


def extent(vertices):
    return [*vertices.min(0), *vertices.max(0)]


def test_a_slice_and_the_sum_are_drawn_where_they_lie():
    summed, sliced = rt.figures.side_by_side(BLOB).axes[:2]
    assert sliced.get_title().endswith("θ = π/8")
    assert [shown_at(sliced, *at) for at in [(5, -3), (11, -3), (5, 1)]] == pytest.approx(
        [1, 1 / np.e, 1 / np.e]
    )
    assert shown_at(summed, 5, -3) == pytest.approx(0.3 * np.sqrt(np.pi) * 64 / (2 * np.pi))


def test_the_innermost_isocontour_is_the_ellipse_at_half_the_peak():
    (bands,) = rt.figures.isocontours(BLOB, [np.pi / 8]).axes[0].collections
    a, b = np.sqrt(np.log(2)) * np.array([6, 4])
    assert extent(bands.get_paths()[-1].vertices) == pytest.approx(
        [5 - a, -3 - b, 5 + a, -3 + b], abs=0.05
    )


def test_the_isosurfaces_shadows_are_its_outlines():
    panels = rt.figures.isosurfaces(BLOB, level=1 / np.e).axes
    for label, middle, half in (("x (px)", 5, 6), ("y (px)", -3, 4)):
        (panel,) = (one for one in panels if one.name != "3d" and one.get_xlabel() == label)
        assert extent(panel.collections[0].get_paths()[0].vertices) == pytest.approx(
            [middle - half, np.pi / 8 - 0.3, middle + half, np.pi / 8 + 0.3], abs=0.01
        )


@pytest.mark.parametrize("name", ["association_field", "cocircular_pattern"])
def test_the_bars_of_a_cocircular_field_touch_its_circles(name):
    drawn = getattr(rt.figures, name)(CIRCLES).axes[0].collections
    drawn = drawn[:1] if name == "association_field" else drawn
    place, angle = np.hstack([bars(one) for one in drawn])
    far = abs(place) > 4
    assert far.sum() > 100
    resolved = np.maximum(np.pi / 64, 1 / abs(place[far]))  # half a bin, or half a pixel in 2φ
    assert (abs(np.sin(angle.real - 2 * np.angle(place)))[far] < resolved).all()


def test_the_fan_runs_from_a_quarter_circle_through_a_line_to_the_opposite_one():
    lines = rt.figures.fan_of_curves(np.pi / 2 * 10).axes[1].lines
    ends = [lines[i].get_xydata()[-1] for i in (0, len(lines) // 2, -1)]
    np.testing.assert_allclose(ends, [(10, -10), (np.pi / 2 * 10, 0), (10, 10)], atol=1e-9)


def test_a_planted_excess_shows_in_the_residuals_at_its_place_and_size(result):
    density, place = result.prediction.copy(), {"x": 9, "y": -4, "theta": 0}
    peak = density.where(result.mask).max().item()
    density.loc[place] += 0.07 * peak
    panel = rt.figures.residuals(replace(result, density=density), [0]).axes[0]
    assert [shown_at(panel, 9, -4), shown_at(panel, 9, 4)] == pytest.approx([7, 0], abs=1e-4)


def test_the_control_is_beside_the_images_on_their_scale(result):
    control = replace(result, density=result.density / 2)
    left, right = rt.figures.beside_control(result, control, [0]).axes[:2]
    assert (left.get_title(), right.get_title()) == ("images", "scrambled copies")
    assert shown_at(left, 8, 0) == pytest.approx(2 * shown_at(right, 8, 0))
    assert left.images[0].get_clim() == right.images[0].get_clim()


def test_the_error_curve_and_the_mixture_point_to_the_simulated_sigma(result):
    curve, background, estimate = rt.figures.error_curve(result).axes[0].lines
    sigma, error = curve.get_data()
    assert sigma[error.argmin()] == estimate.get_xdata()[0] == pytest.approx(0.15, rel=0.05)
    assert 4 * error.min() < background.get_ydata()[0]
    columns = rt.figures.mixture_distribution(result).axes[0].collections[0]
    sigma, share = np.array(columns.get_segments())[:, 1].T
    assert share.sum() == pytest.approx(100)
    assert np.exp(np.average(np.log(sigma), weights=share)) == pytest.approx(0.15, rel=0.15)


def test_the_salient_bars_are_the_tangents_of_a_ring():
    ring = 20 * np.exp(2j * np.pi * np.arange(12) / 12)
    panel = rt.figures.saliency_overlay(rt.saliency(np.c_[ring.real, ring.imag])).axes[0]
    place, angle = bars(panel.collections[-1])
    np.testing.assert_allclose(place, ring, atol=1e-9)
    np.testing.assert_allclose(np.cos(angle - np.angle(ring)), 0, atol=0.01)


@pytest.mark.finite_elements
def test_the_cut_of_a_mesh_covers_its_box_once():
    model, grid = rt.Model(0.5, 0.2, 2, 0.5), rt.Grid.centred(6, 8)
    solution = rt.solve(model, grid=grid, margin=10, boundary="open", tol=0.1)
    panels = rt.figures.mesh_cut(solution, x=3.3).axes[:2]
    for panel, area in zip(panels, (32 * 32, 32 * 2 * np.pi), strict=True):
        x, y = np.array([path.vertices for path in panel.collections[0].get_paths()]).T
        doubled = np.sum(x * np.roll(y, 1, 0) - y * np.roll(x, 1, 0), 0)
        assert abs(doubled).sum() / 2 == pytest.approx(area)
