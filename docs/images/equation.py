"""Draw equation.png: the three fields of the guide to the equation."""

from dataclasses import replace
from pathlib import Path

import ufl
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import rototrans as rt


def obstacle(p, x):
    return 0.6 * ufl.exp(-((x[0] - 8) ** 2 + (x[1] - 3) ** 2) / 12) * p


model, grid = rt.Model(0.3, 0.05, 2, 0.4), rt.Grid.centred(20, step=0.25)
fields = {
    "Mumford's model": rt.solve(model, grid=grid),
    "With corners and curvature": rt.solve(replace(model, alpha=1, curvature=0.08), grid=grid),
    "With an obstacle at (8, 3)": rt.solve(model, grid=grid, term=obstacle),
}
figure = Figure((10, 3.2), layout="constrained")
for axes, (title, solution) in zip(figure.subplots(1, 3, sharey=True), fields.items(), strict=True):
    density = solution.forward.mean("theta").T
    drawn = axes.pcolormesh(
        density.x, density.y, density, norm=LogNorm(2e-5, 2e-2, clip=True), cmap="magma"
    )
    axes.set(title=title, xlabel="x (px)", aspect="equal")
figure.axes[0].set_ylabel("y (px)")
figure.colorbar(drawn, ax=figure.axes, label="mean over θ, in 1/(px rad)")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
