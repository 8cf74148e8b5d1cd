"""The model as an observer in the task of Field, Hayes and Hess (1993), beside people.

A trial shows two displays of 256 Gabor elements. One holds a path of 12, and the observer says
which. The model answers with the display whose best open contour has more evidence, after Gaussian
noise is added to the difference. Two numbers are fitted: that noise, and the model's sigma.

python examples/observer.py [TRIALS for each turn]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

import rototrans as rt
from rototrans.completion.stimuli import gabor_image, gabor_path

TURNS = np.array([15, 30, 45, 60, 75])  # degrees, from each element to the next
PEOPLE = np.array([94, 85, 65, 50, 46])  # % correct, measured by Doshi, Konkle and Alvarez
SIGMAS = (0.05, 0.06, 0.07, 0.08, 0.09)  # rad/√px; the elements are 32 px apart
NOISES = np.geomspace(1, 50, 60)


def margins(sigma, trials):
    """How much more evidence the display with the path has, as [turn, trial]."""
    evidence = np.empty((len(TURNS), trials, 2))
    for turn, trial, aligned in np.ndindex(evidence.shape):
        elements = gabor_path(np.radians(TURNS[turn]), aligned=aligned, rng=1000 * turn + trial)
        evidence[turn, trial, aligned] = rt.open_contours(elements, rt.Model(sigma)).evidence[0]
    return evidence[..., 1] - evidence[..., 0]


def fit(trials, sigmas=SIGMAS):
    """The sigma and the noise that match people best, and the % correct that they give."""
    correct = 100 * np.array(
        [ndtr(margins(sigma, trials) / NOISES[:, None, None]).mean(axis=2) for sigma in sigmas]
    )
    errors = ((correct - PEOPLE) ** 2).sum(axis=2)
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return sigmas[row], NOISES[column], correct[row, column]


def draw(sigma, noise, correct):
    figure = Figure(figsize=(10, 5), layout="constrained")
    display, plot = figure.subplots(1, 2)
    image = gabor_image(gabor_path(np.radians(15), rng=1), (512, 512))
    rt.figures.contours_overlay(rt.open_contours(image, rt.Model(sigma)), image, display)
    plot.plot(TURNS, PEOPLE, "o", label="people")
    plot.plot(TURNS, correct, label=f"model: σ = {sigma:g}, noise {noise:.1f}")
    plot.axhline(50, color="0.7", linestyle=":")
    plot.set(xlabel="turn at each element (°)", ylabel="correct (%)", xticks=TURNS, ylim=(40, 102))
    plot.legend()
    return figure


if __name__ == "__main__":
    sigma, noise, correct = fit(int(sys.argv[1]) if sys.argv[1:] else 20)
    draw(sigma, noise, correct).savefig("observer.png", dpi=80)
    print(f"σ {sigma:g}, noise {noise:.1f}: {correct.round()}% correct; people {PEOPLE}%")
