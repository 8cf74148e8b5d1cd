"""Draws jobs.png, the README's picture, from scikit-image's CC0 and public-domain samples."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm
from PIL import Image
from skimage import data

import rototrans as rt
from rototrans.figures.common import COLOURS, new_figure

figure = new_figure(13, 3.5)
panels = figure.subplots(
    1, 4, width_ratios=(1, 1, 1.27, 1), subplot_kw={"xticks": [], "yticks": []}
)
solved, measured, found, mended = panels

fit = rt.fit(rt.cooccurrence(rt.sample_images()), bootstrap=0, sensitivity=False)
walks = rt.solve(
    rt.Model(0.15, 0.03), grid=rt.Grid.centred(32, step=0.5), method="spectral", tol=1e-7
)
field = walks.total.sum("theta")
levels = float(field.max()) * np.geomspace(1e-3, 1, 13)
solved.contourf(field.x, field.y, field.T, levels, norm=LogNorm(), cmap="magma")
solved.set(aspect=1, facecolor="black", title="Solve the equation")
solved.set_xlabel("where contours through one edge go")

camera = data.camera()
edges = rt.detect_edges(camera)
measured.imshow(camera[::-1], cmap="gray", origin="lower", vmax=400)
measured.scatter(edges.x, edges.y, 0.2, edges.theta, cmap="hsv", linewidths=0)
measured.set_title("Measure and fit contours")
measured.set_xlabel(f"edges; the sample's σ = {fit.sigma:.2f}, α = {fit.alpha:.1f}")

coins = rt.closed_contours(data.coins())
found.imshow(data.coins()[::-1], cmap="gray", origin="lower")
for curve in coins.curves[: coins.count]:
    found.fill(*curve.T[:2], fill=False, color="gold", linewidth=1.6)
found.set(title="Find contours", xlabel=f"{coins.count} closed outlines")

retina = data.retina()[330:830, 480:980, 1]
vessels = rt.close_gaps(rt.enhance(retina, width=5), threshold=0.014, max_gap=30)
shades = ListedColormap(["white", "0.6", COLOURS[1]])
mended.imshow(1 * vessels.image + vessels.added, cmap=shades, interpolation_stage="rgba")
mended.set(title="Enhance and mend lines", xlabel="a retina's vessels, with links in red")

target = Path(__file__).with_suffix(".png")
figure.savefig(target, dpi=110)
Image.open(target).convert("RGB").quantize(256, kmeans=2).save(target, optimize=True)
