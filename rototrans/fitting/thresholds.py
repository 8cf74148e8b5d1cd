"""The fit again, with more and with fewer edges."""

import math
from collections.abc import Iterator
from typing import Any

from rototrans.fitting.estimate import fit
from rototrans.fitting.findings import Variation
from rototrans.fitting.result import Fit
from rototrans.histogram.collect import cooccurrence
from rototrans.histogram.settings import Settings
from rototrans.runtime.errors import InputError

_KEPT_FACTORS = (2.0, 0.5, 0.2)  # on the share of pixels that a quantile keeps
_THRESHOLD_FACTORS = (0.5, 2.0)


def other_thresholds(
    items: Any, settings: Settings, found: Fit, counting: dict[str, Any], fitting: dict[str, Any]
) -> Iterator[Variation]:
    """Rows for `Fit.sensitivity`, from the options of `cooccurrence` and of `fit`. Collective."""
    if settings.quantile is None:
        name, own = "threshold", settings.threshold or 0.0
        values = {own * factor for factor in _THRESHOLD_FACTORS}
    else:
        name, own = "quantile", settings.quantile
        values = {round(max(1 - (1 - own) * factor, 0), 9) for factor in _KEPT_FACTORS}
    for value in sorted({own, *values}):
        other = found
        if value != own:
            try:
                change: dict[str, Any] = {name: value, "checkpoint": None}
                again = cooccurrence(items, **counting | change)
                other = fit(again, bootstrap=0, sensitivity=False, **fitting)
            except InputError:
                yield Variation(name, f"{value:g}", math.nan, math.nan, "too few edges")
                continue
        yield other.variation(name, f"{value:g}")
