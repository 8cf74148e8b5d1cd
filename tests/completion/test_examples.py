"""The scripts of examples/, each with its number."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def example(tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        variables = runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")
        assert np.asarray(Image.open(f"{name}.png").convert("L")).std() > 20
        return variables

    return run


def test_two_points(example):
    changes = example("two_points")["changes"]
    assert changes["spectral"] < 1e-4
    assert changes["upwind"] == pytest.approx(0.05, abs=0.01)


def test_shape_in_noise(example):
    variables = example("shape_in_noise")
    assert variables["change"] < 1e-3
    assert np.sort(variables["after"].saliency)[-20:].sum() > 0.9


def test_kanizsa(example):
    variables = example("kanizsa")
    assert variables["side"] > 100 * variables["centre"] > 0


def test_ehrenstein(example):
    assert example("ehrenstein")["crest"] == pytest.approx(29.3, abs=0.3)  # an octagon has 27.7


def test_the_observer_finds_gentle_paths_and_not_sharp_ones():
    script = runpy.run_path(Path(__file__).parents[2] / "examples" / "observer.py")
    fitted = script["fit"](2, sigmas=(0.06,))
    assert fitted[2][0] > 85
    assert fitted[2][-1] < 65
    people, model = script["draw"](*fitted).axes[1].lines[:2]
    assert people.get_ydata().tolist() == [94, 85, 65, 50, 46]
    np.testing.assert_array_equal(model.get_ydata(), fitted[2])


def test_photograph(example):
    curves = example("photograph")["found"].curves
    centres = np.array([curve.min(axis=0) + curve.max(axis=0) for curve in curves]) / 2
    assert np.histogram(centres[:, 1], [0, 75, 145, 215, 300])[0].tolist() == [6, 6, 6, 6]
    for curve, centre in zip(curves, centres, strict=True):
        radii = np.hypot(*(curve - centre).T)
        assert 15 < radii.mean() < 35
        assert radii.std() < 0.1 * radii.mean()
