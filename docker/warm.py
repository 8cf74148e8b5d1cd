"""Compile the forms and kernels while the image is built, by running every kind of job once."""

import tempfile
from dataclasses import replace
from itertools import product

import numpy as np
from skimage import data

import rototrans as rt

model, grid = rt.Model(0.5, 0.2, 2, 0.5), rt.Grid.centred(6, 16)
corners, diffusing = replace(model, alpha=1), replace(model, curvature=0.1, normal_diffusion=0.2)

for degree, boundary in product((3, 4), ("neumann", "open")):
    rt.solve(model, degree=degree, boundary=boundary, tol=0.05, grid=grid)
rt.solve(corners, tol=0.05, grid=grid)
rt.solve(model, tol=0.05, source=[0, 0, 1], grid=grid)
rt.evolve(model, [2], tol=0.05, grid=grid)

retina = data.retina()[330:586, 480:736, 1]
score = rt.lift(retina[:32, :32])
for one, tol in product((model, corners, diffusing), (1e-3, 1e-6)):  # single and double precision
    rt.solve(one, method="spectral", tol=tol, grid=grid)
    rt.propagate(score, one, tol=tol)
rt.travel_density([0, 0, 0], model, 4)
rt.close_gaps(rt.enhance(retina), threshold=0.014)

with tempfile.TemporaryDirectory() as folder:
    rt.analyze(output=folder, bootstrap=20)
rt.cooccurrence([rt.simulate_edges(0.1, rng=0)])
for options in ({"thin": True}, {"thin": False}, {"lines": "dark"}, {"within": retina > 80}):
    rt.cooccurrence([retina], radius=8, **options)

rt.completion_field([0, 0, 0], [20, 0, 0])
angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
ring = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
for find in (rt.closed_contours, rt.open_contours, rt.saliency):
    for spots in (ring, data.coins()[:100, :200]):
        find(spots)
# The example of docker/check, which needs one more signature of a kernel in completion/bridges.py.
octagon = [[10, 0], [7, 7], [0, 10], [-7, 7], [-10, 0], [-7, -7], [0, -10], [7, -7]]
rt.figures.contours_overlay(rt.closed_contours(octagon))
