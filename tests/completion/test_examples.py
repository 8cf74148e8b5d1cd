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
    assert [len(contour) for contour in variables["after"].contours] == [20]


def test_kanizsa(example):
    variables = example("kanizsa")
    assert variables["side"] > 1e4 * variables["centre"] > 0


def test_ehrenstein(example):
    assert example("ehrenstein")["crest"] == pytest.approx(30, abs=0.3)


def test_photograph(example):
    curves = example("photograph")["found"].curves
    centres = np.array([curve.min(axis=0) + curve.max(axis=0) for curve in curves]) / 2
    assert np.histogram(centres[:, 1], [0, 75, 145, 215, 300])[0].tolist() == [6, 6, 6, 6]
    for curve, centre in zip(curves, centres, strict=True):
        radii = np.hypot(*(curve - centre).T)
        assert 15 < radii.mean() < 35
        assert radii.std() < 0.1 * radii.mean()
