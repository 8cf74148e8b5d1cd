"""Every public class pickles as it comes from the call that makes it, before anything is saved."""

import pickle

import numpy as np
import pytest
import xarray as xr

import rototrans as rt
from rototrans.files.storage import Stored
from rototrans.loading import _CLASSES

TURNS = np.arange(10) * np.pi / 5
RING = 20 * np.c_[np.cos(TURNS), np.sin(TURNS)]
MODEL = rt.Model(1, 0.3, 2, 0.5)
SMALL = {"grid": rt.Grid.centred(6, 8), "tol": 0.05}
QUICK = {"fixed": {"alpha": 2}, "bootstrap": 0, "sensitivity": False}


def edges(count):
    return [rt.simulate_edges(0.2, shape=(128, 128), rng=seed) for seed in range(count)]


def histogram():
    return rt.cooccurrence(edges(6), radius=8, angles=16)


def curves():
    walks = rt.simulate_walks(0.1, shape=(256, 256), rng=0)
    return rt.Curves([walk[:, :2] for walk in walks if len(walk) > 20])


def broken_line():
    mask = np.zeros((32, 64), bool)
    mask[15:18, 5:25] = mask[15:18, 35:60] = True
    return mask


MAKERS = {
    "Analysis": lambda: rt.analyze(edges(6), radius=8, angles=16, tol=0.05, **QUICK),
    "ClosedContours": lambda: rt.closed_contours(RING),
    "CompletionField": lambda: rt.completion_field([[0, 0, 0.3]], [[20, 0, -0.3]]),
    "CurvePairs": lambda: rt.curve_pairs(curves(), radius=4, angles=8),
    "Curves": curves,
    "Differences": lambda: rt.compare(*2 * [rt.fit(histogram(), bootstrap=20, sensitivity=False)]),
    "Edges": lambda: rt.detect_edges(1.0 * broken_line()),
    "Family": lambda: rt.sweep(MODEL, (1, 1.2), **SMALL, cache=False),
    "Fit": lambda: rt.fit(histogram(), **QUICK),
    "FitProblem": lambda: rt.FitProblem(histogram()),
    "Grid": lambda: SMALL["grid"],
    "Histogram": histogram,
    "Mended": lambda: rt.close_gaps(broken_line()),
    "Model": lambda: MODEL,
    "OpenContours": lambda: rt.open_contours(RING[:7]),
    "Saliency": lambda: rt.saliency(RING),
    "Solution": lambda: rt.solve(MODEL, **SMALL),
    "Transient": lambda: rt.evolve(MODEL, [0.5], **SMALL),
    "Turning": lambda: rt.turning(curves()),
}
CLASSES = {
    name: kind
    for name in rt.__all__
    if name[0].isupper() and not issubclass(kind := getattr(rt, name), Exception)
}


@pytest.mark.parametrize("name", CLASSES)
def test_a_fresh_result_pickles(name):
    made = MAKERS[name]()
    copy = pickle.loads(pickle.dumps(made))
    assert type(copy) is CLASSES[name]
    if isinstance(made, Stored):
        assert _CLASSES[made.kind]() is type(made)  # so that `load` knows it
        xr.testing.assert_identical(copy.to_dataset(), made.to_dataset())
    elif " at 0x" not in repr(made):
        assert repr(copy) == repr(made)
