"""Defaults that the command line shows. Imports nothing heavy."""

from typing import Any

METHOD = "spectral"
SPECTRAL_TOL = 1e-3
ANGLES = 48  # enough for a sum over them to be the θ-marginal, whatever a contour's direction
READINGS = ("spots", "marks", "lines", "edges")
READ_AS = {
    "points": "points",
    "spots": "round spots",
    "marks": "oriented marks",
    "lines": "points on drawn lines",
    "edges": "edges",
}
EDGE_FILTER: dict[str, Any] = {"filter_width": 1.5, "thin": True}
