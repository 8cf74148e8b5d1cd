"""Closed contours among the edges of a photograph: 24 coins, on an unevenly lit ground."""

from skimage import data

import rototrans as rt

image = data.coins()
found = rt.closed_contours(image)
rt.figures.contours_overlay(found, image).savefig("photograph.png", dpi=80)
print(f"{found.count} closed contours among {len(found.spots):,} edges")
