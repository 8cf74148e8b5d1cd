"""The group, the grid, parameters and atomic files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.model.group import compose, inverse, relative, wrap_angle
from rototrans.runtime.atomic import atomic

motions = st.tuples(st.floats(-50, 50), st.floats(-50, 50), st.floats(-9, 9))


def same(first, second):
    difference = np.subtract(first, second)
    return np.allclose([*difference[:2], wrap_angle(difference[2])], 0, atol=1e-9)


@given(motions, motions, motions)
def test_the_group_laws(a, b, c):
    assert same(compose(compose(a, b), c), compose(a, compose(b, c)))
    assert same(compose(a, inverse(a)), (0, 0, 0))
    assert same(relative(compose(c, a), compose(c, b)), relative(a, b))


def test_theta_turns_anticlockwise_and_y_points_up():
    assert same(compose((1, 2, np.pi / 2), (3, 0, 0)), (1, 5, np.pi / 2))


def test_the_default_grid_is_the_papers():
    x, y, theta = rt.Grid().axes
    assert x.tolist() == y.tolist() == list(range(-32, 33))
    np.testing.assert_allclose(theta, np.arange(-15, 17) * np.pi / 16)


@given(st.floats(2, 40), st.integers(2, 50), st.floats(0.3, 2))
def test_a_grid_is_recovered_from_its_field(radius, angles, step):
    grid = rt.Grid.centred(radius, angles, step)
    again = rt.Grid.of(grid.field(np.zeros(grid.shape), "zero"))
    assert again.shape == grid.shape and again.symmetric
    np.testing.assert_allclose(again.points, grid.points, atol=1e-9)


@pytest.mark.parametrize("name", ["sigma", "decay", "source_width", "source_angle"])
@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "0.1", None])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(rt.InputError, match=name):
        rt.Model(**{name: value})


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    (path := tmp_path / "result.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
