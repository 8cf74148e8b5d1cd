"""The slides' demonstration: a shape among noise spots, before and after a rigid motion."""

from invariance import motion_error
from matplotlib.figure import Figure

import rototrans as rt
from rototrans.completion.stimuli import moved, shape_in_noise, spot_image
from rototrans.model.group import compose, inverse

spots = 17 * shape_in_noise(on_curve=20, noise=30, roughness=0.25, rng=3)
first, second = (128, 128, 0), (130.4, 124.7, 0.8)

figure = Figure(figsize=(10, 5), layout="constrained")
results = []
for axes, place in zip(figure.subplots(1, 2), (first, second), strict=True):
    image = spot_image(moved(spots, place), (256, 256))
    results.append(rt.saliency(image))
    rt.figures.saliency_overlay(results[-1], image, axes)
figure.savefig("shape_in_noise.png", dpi=80)

before, after = results
change = motion_error(before.field, after.field, compose(second, inverse(first)))
print(f"eigenvalues {before.eigenvalue:.8f} and {after.eigenvalue:.8f}")
print(f"the motion changes the field by {change:.1e}")
