"""Draws completion.png from the pictures of examples/: python docs/images/completion.py"""

import contextlib
import runpy
import tempfile
from pathlib import Path

from PIL import Image

ROWS = (("two_points", "shape_in_noise"), ("kanizsa", "ehrenstein", "photograph"))
WIDTH = 1300
here = Path(__file__).resolve()


def picture(name):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(here.parents[2] / "examples" / f"{name}.py")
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
