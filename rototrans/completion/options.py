"""Defaults that the command line shows. Imports nothing."""

METHOD = "spectral"
SPECTRAL_TOL = 1e-3
ANGLES = 48  # enough for a sum over them to be the θ-marginal, whatever a contour's direction
