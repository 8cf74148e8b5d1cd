"""Draws sample.png, the README's picture, from the built-in sample: python docs/images/sample.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import rototrans as rt
from rototrans.figures.association import draw_association
from rototrans.figures.common import new_figure
from rototrans.figures.scaled import fields
from rototrans.figures.slices import draw_plane, log_scale

paths = rt.sample_images()
fit = rt.fit(rt.cooccurrence(paths), bootstrap=0, sensitivity=False)
figure = new_figure(11, 3)
photograph, measured, modelled, association = figure.subplots(1, 4)

camera = next(path for path in paths if path.stem == "camera")
edges = rt.detect_edges(camera)
photograph.imshow(np.asarray(Image.open(camera))[::-1], cmap="gray", origin="lower", vmax=400)
photograph.scatter(edges.x, edges.y, 0.15, edges.theta, cmap="hsv", linewidths=0)
photograph.set(xlabel="x (px)", ylabel="y (px)", title=f"edges in 1 of {len(paths)} photographs")

histogram, model = (field.sel(theta=np.pi / 8, method="nearest") for field in fields(fit).values())
draw_plane(measured, histogram, log_scale(histogram))
measured.set_title("their pairs at θ = π/8")
draw_plane(modelled, model, log_scale(histogram))
modelled.set_title(f"model: σ = {fit.sigma:.2f}, α = {fit.alpha:.1f}")
draw_association(association, fit.contour.where(fit.density.notnull()))
association.set_title("its association field")

target = Path(__file__).with_suffix(".png")
figure.savefig(target, dpi=100)
Image.open(target).convert("RGB").quantize(256).save(target, optimize=True)
