"""The Ehrenstein figure: the inner ends of radial lines suggest a disc that hides them."""

import numpy as np
from scipy.ndimage import map_coordinates

import rototrans as rt

size, inner, outer = 160, 30, 72
rays = np.exp(2j * np.pi * np.arange(8) / 8)
centre = (size - 1) / 2 * (1 + 1j)

seen_along = (np.arange(size) + 1j * np.arange(size)[::-1, None] - centre)[..., None] / rays
on_ray = (inner < seen_along.real) & (seen_along.real < outer)
image = 1 - (on_ray * np.clip(1.8 - np.abs(seen_along.imag), 0, 1)).max(axis=2)

# A contour that hides the end of a line most likely crosses it at a right angle.
ends = rt.contour_ends(image, across=True)
found = rt.saliency(ends[np.abs(ends[:, :2] @ [1, 1j] - centre) < (inner + outer) / 2])
rt.figures.saliency_overlay(found, image).savefig("ehrenstein.png", dpi=60)

between = centre + np.linspace(10, 45, 351) * np.exp(1j * np.pi / 8)
grid = rt.Grid.of(found.field)
nodes = (between - complex(grid.x[0], grid.y[0])) / grid.step
profile = map_coordinates(found.marginal.values, [nodes.real, nodes.imag])
crest = abs(between[profile.argmax()] - centre)
print(f"between two lines the field peaks {crest:.1f} px from the centre; they end at {inner}")
