"""Kanizsa's triangle: contours leave the lips of three notched discs, and meet."""

import numpy as np

import rototrans as rt

size, radius = 240, 33
corners = 120 + 105j + 87 * np.exp(2j * np.pi * (np.arange(3) / 3 + 1 / 4))
sides = np.roll(corners, -1) - corners
along = sides / np.abs(sides)

pixels = np.arange(size) + 1j * np.arange(size)[::-1, None]
offsets = pixels[..., None] - corners
in_triangle = ((offsets / along).imag > 0).all(axis=2)
image = 1.0 - ((np.abs(offsets) < radius).any(axis=2) & ~in_triangle)

# The image alone gives the sources and sinks, and nothing says which belong together.
result = rt.completion_field(image)
rt.figures.completion_overlay(result, image).savefig("kanizsa.png", dpi=60)

side, centre = (
    float(result.marginal.interp(x=z.real, y=z.imag)) for z in (corners[:2].mean(), corners.mean())
)
print(f"the field is {side:.2e} in the middle of a side, and {centre:.2e} at the centre")
