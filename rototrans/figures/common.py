"""What the figures share: colours and labels."""

import io
from fractions import Fraction
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

COLOURS = ("#1f63b0", "#d1362c")  # the paper's: histogram blue, model red
X, Y, THETA, SIGMA = "x (px)", "y (px)", "θ (rad)", "σ (rad/√px)"
_DPI = 100


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
        return png.getvalue()


def new_figure(width: float, height: float) -> NotebookFigure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def angle_label(theta: float) -> str:
    """Such as −3π/16."""
    ratio = Fraction(theta / np.pi).limit_denominator(720)
    if not ratio:
        return "0"
    top = "" if abs(ratio.numerator) == 1 else str(abs(ratio.numerator))
    return "−" * (ratio < 0) + f"{top}π" + f"/{ratio.denominator}" * (ratio.denominator > 1)


def angle_ticks(axis: Axis, reach: float = np.pi) -> None:
    ticks = np.linspace(-reach, reach, 5).tolist()
    axis.set_ticks(ticks, labels=[angle_label(tick) for tick in ticks])


def label_space(axes: Any, title: str) -> None:
    """Label 3-D axes over x, y and |theta| ≤ π/2."""
    axes.set(xlabel=X, ylabel=Y, zlabel=THETA, zlim=(-np.pi / 2, np.pi / 2), title=title)
    axes.locator_params(nbins=4)
    angle_ticks(axes.zaxis, np.pi / 2)
    axes.set_box_aspect(None, zoom=0.85)
