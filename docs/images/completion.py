"""Draws completion.png and completion-guide.png: python docs/images/completion.py"""

import contextlib
import runpy
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from skimage import data

import rototrans as rt

ROWS = (("two_points", "shape_in_noise"), ("kanizsa", "ehrenstein", "observer"))
WIDTH = 1300
here = Path(__file__).resolve()


def picture(name):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(here.parents[2] / "examples" / f"{name}.py", run_name="__main__")
        return Image.open(f"{name}.png").convert("RGB")


sheet, top = Image.new("RGB", (WIDTH, WIDTH), "white"), 0
for names in ROWS:
    pictures, left = [picture(name) for name in names], 0
    height = int(WIDTH / sum(one.width / one.height for one in pictures))
    for one in pictures:
        width = one.width * height // one.height
        sheet.paste(one.resize((width, height), Image.Resampling.LANCZOS), (left, top))
        left += width
    top += height
sheet.crop((0, 0, WIDTH, top)).quantize(256).save(here.with_suffix(".png"), optimize=True)

figure = Figure(figsize=(13, 4.2), layout="constrained")
scenes = (
    (rt.closed_contours, data.coins(), None),
    (rt.closed_contours, data.horse(), None),
    (rt.open_contours, data.camera(), 10),
)
panels = figure.subplots(1, 3, width_ratios=(1.27, 1.22, 1))
for axes, (find, image, most) in zip(panels, scenes, strict=True):
    rt.figures.contours_overlay(find(image, max_contours=most), image, axes)
figure.savefig(guide := here.with_name("completion-guide.png"), dpi=100)
Image.open(guide).convert("RGB").quantize(256).save(guide, optimize=True)
