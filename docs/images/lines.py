"""Draw lines.png: a retina's vessels, enhanced and then mended. The photograph is CC0."""

from pathlib import Path

from matplotlib.colors import ListedColormap
from PIL import Image
from skimage.data import retina

import rototrans as rt
from rototrans.figures.common import COLOURS, new_figure

image = retina()[330:830, 480:980, 1]
lines = rt.enhance(image, width=5)
mended = rt.close_gaps(lines, threshold=0.014, max_gap=30)

figure = new_figure(12, 4.3)
photograph, enhanced, closed = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
photograph.imshow(image, cmap="gray")
photograph.set_title("the green channel")
enhanced.imshow(lines, cmap="gray", vmax=lines.max() / 2)
enhanced.set_title("enhanced")
shades = ListedColormap(["white", "0.7", COLOURS[1]])
closed.imshow(1 * mended.image + mended.added, cmap=shades, interpolation_stage="rgba")
closed.set_title("thresholded, with the links in red")

target = Path(__file__).with_suffix(".png")
figure.savefig(target, dpi=100)
Image.open(target).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
    target, optimize=True
)
