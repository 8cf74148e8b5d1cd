"""Compile the forms and kernels while the image is built, by running every kind of job once."""

import tempfile

import numpy as np

import rototrans as rt

with tempfile.TemporaryDirectory() as folder:
    rt.analyze(output=folder)
rt.solve(boundary="open", tol=0.05)
rt.solve(rt.Model(0.3, 0.3), tol=0.05, source=[0, 0, 1], grid=rt.Grid.centred(8))
for tol in (1e-3, 1e-6):  # single and double precision
    rt.solve(rt.Model(decay=0.05), method="spectral", tol=tol)
rt.cooccurrence([rt.simulate_edges(0.1, rng=0)])
rt.completion_field([0, 0, 0], [20, 0, 0])
angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
rt.closed_contours(10 * np.column_stack([np.cos(angles), np.sin(angles)]))
