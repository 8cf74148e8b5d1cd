"""The completion field of two points at several rotations, beside upwind finite differences.

Each panel gives the distance of its field, turned back, from the first of its row.
"""

import numpy as np
from invariance import motion_error
from matplotlib.figure import Figure
from upwind import sampled_source, upwind_integral

import rototrans as rt
from rototrans.completion.stimuli import moved

model = rt.Model(sigma=0.12, decay=0.04, source_width=2.5, source_angle=0.3)
grid = rt.Grid.centred(32, angles=48)
pair = np.array([[-20, -4, 0.5], [20, -4, -0.5]])
turns = np.radians([0, 15, 30, 45])


def spectral(source, sink):
    return rt.completion_field(source, sink, model, grid=grid, tol=1e-4).field


def upwind(source, sink):
    ahead, behind = (
        upwind_integral(model, grid, sampled_source(model, grid, np.array([[*point, 1]])), 150)
        for point in (source, sink + np.array([0, 0, np.pi]))
    )
    return grid.field(ahead * np.roll(behind, grid.angles // 2, axis=2), "field")


figure = Figure(figsize=(10, 5.4), layout="constrained")
changes = {}
for row, method in zip(figure.subplots(2, len(turns)), (spectral, upwind), strict=True):
    fields = [method(*moved(pair, (0, 0, turn))) for turn in turns]
    for axes, field, turn in zip(row, fields, turns, strict=True):
        change = changes[method.__name__] = motion_error(fields[0], field, (0, 0, turn))
        axes.imshow(field.sum("theta").T, "magma", origin="lower", vmin=0)
        axes.set(
            xticks=[], yticks=[], title=f"{np.degrees(turn):.0f}°" + f": {change:.3%}" * bool(turn)
        )
    row[0].set_ylabel(method.__name__)
    print(f"{method.__name__}: a turn of 45° changes the field by {change:.1e}")
figure.savefig("two_points.png", dpi=80)
