"""How traced curves turn, against the model."""

from matplotlib import colormaps
from matplotlib.figure import Figure

from rototrans.figures.layout import Given, panels
from rototrans.fitting.along_curves import Turning
from rototrans.fitting.lengths import number


def turning_curves(result: Turning, *, axes: Given = None) -> Figure:
    """The mean of cos(m Δθ) over the distance along the curves: measured, and by the model."""
    figure, ((panel,),) = panels(axes, (1, 1), (7.5, 4.2))
    lags, orders = result.cosines["lag"], result.cosines["order"].values
    for order in orders:
        colour = colormaps["viridis"](0.85 * (order - 1) / len(orders))
        panel.plot(lags, result.cosines.sel(order=order), "o", color=colour, label=f"m = {order}")
        panel.plot(lags, result.prediction.sel(order=order), color=colour)
    sigma, alpha = result.lengths.write("sigma", result.sigma), number("alpha", result.alpha)
    panel.set(xlabel=f"distance along the curve ({result.unit})", ylabel="mean of cos(m Δθ)")
    panel.set_title(
        f"measured (dots), and the model at σ = {sigma}, α = {alpha}", fontsize="medium"
    )
    panel.set(xlim=(0, None), ylim=(min(0, float(result.cosines.min())), 1.02))
    panel.legend(frameon=False, ncols=len(orders))
    return figure
