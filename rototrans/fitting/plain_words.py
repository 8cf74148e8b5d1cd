"""What a fit means, for a reader who has not met the model."""

import math

from rototrans.fitting.findings import Findings
from rototrans.fitting.options import DETERMINED

_SMOOTH, _ANGULAR = 1.7, 1.0  # alpha
_STEADY = 1.25  # the greatest ratio of correlation lengths between the radii that is called steady
_CLEAR_GAIN = 0.9  # in the relative error


def in_plain_words(fit: Findings, control: Findings | None = None) -> list[str]:
    """The verdict, as a few sentences. The first can stand alone."""
    if not fit.has_model:
        return [f"No contours could be measured: {fit.reason or fit.status}.", *_control(control)]
    length = fit.lengths.write("correlation_length", fit.correlation_length)
    first = f"A contour here goes about {length} before it has turned away or ended."
    weak = [f"Take care: {'; '.join(fit.caveats)}."] * bool(fit.caveats)
    return [first, *weak, *_turns(fit), *_scale(fit), *_control(control)]


def _turns(fit: Findings) -> list[str]:
    if fit.status not in DETERMINED:
        return ["The data cannot tell a turn from an end, so they give this length and not σ or α."]
    if "alpha" not in fit.bounds:
        return []
    if fit.alpha >= _SMOOTH:
        return ["The contours bend smoothly, much as Mumford's model has it."]
    kind = "run straight and turn at corners" if fit.alpha < _ANGULAR else "mix bends with corners"
    sentence = f"The contours {kind}."
    if (mumford := fit.rivals.get("mumford")) is not None:
        if fit.relative_error < _CLEAR_GAIN * mumford.relative_error:
            sentence += " Mumford's model, in which they bend smoothly, fits clearly worse."
        else:
            sentence += " Mumford's model, which counts each corner as an end, fits nearly as well."
    return [sentence]


def _scale(fit: Findings) -> list[str]:
    rows = [row for row in fit.sensitivity if row.setting.endswith("radius")]
    lengths = [row.correlation_length for row in rows if not math.isnan(row.correlation_length)]
    if len(lengths) < 2:
        return []
    low, high = (fit.lengths.write("length", end(lengths)) for end in (min, max))
    if max(lengths) < _STEADY * min(lengths):
        return [f"The length hardly depends on which pairs of edges are used: {low} to {high}."]
    return [
        f"The length depends on the distances over which it is measured, from {low} to {high}, as "
        "in scenes that have contours of every size. Compare it only with results that have the "
        "same settings."
    ]


def _control(control: Findings | None) -> list[str]:
    if control is None:
        return []
    if control.has_model:
        return [
            "Scrambled copies of the images, which have no contours, give a result too. Do not "
            "take this one for a property of contours."
        ]
    return ["Scrambled copies of the images, which have no contours, rightly give no estimate."]
