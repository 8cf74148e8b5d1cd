import numpy as np
import pytest

import rototrans as rt


def euler_walks(sigma, length, rng, side, total):
    """The textbook simulation, in steps of 1 px; it shares nothing with the package's."""
    for _ in range(round(total / length)):
        steps = rng.normal(0, sigma, max(2, round(rng.exponential(length))))
        theta = rng.uniform(0, 2 * np.pi) + np.cumsum(steps)
        x, y = rng.uniform(0, side, 2)
        yield x + np.cumsum(np.cos(theta)), y + np.cumsum(np.sin(theta)), theta


@pytest.fixture(scope="session")
def walks():
    return euler_walks


@pytest.fixture(scope="session")
def scenes():
    rng = np.random.default_rng(11)
    return [rt.simulate_edges(0.15, 40, clutter=1, rng=rng) for _ in range(12)]


@pytest.fixture(scope="session")
def histogram(scenes):
    """Of sigma 0.15 and decay 0.025, on a small grid so that fits are quick."""
    return rt.cooccurrence(scenes, radius=20)


@pytest.fixture(scope="session")
def result(histogram):
    return rt.fit(histogram, mixture=True, bootstrap=40)
