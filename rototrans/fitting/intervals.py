"""Intervals from a bootstrap over images."""

import math

import numpy as np
from scipy.special import stdtrit

from rototrans.fitting.options import LEAST_GROUPS, MAX_BOOTSTRAP
from rototrans.runtime.errors import InputError, LimitError, require_count

NO_INTERVAL = (math.nan, math.nan)
_LEAST_SAMPLES = 20


def check_bootstrap(count: int) -> None:
    """Refuse a number of resamples that gives no usable interval, or takes hours."""
    if 0 < require_count("bootstrap", count, 0) < _LEAST_SAMPLES:
        raise InputError(f"bootstrap must be 0, or {_LEAST_SAMPLES} samples or more; got {count}")
    if count > MAX_BOOTSTRAP:
        raise LimitError(f"bootstrap is limited to {MAX_BOOTSTRAP:,} samples; got {count:,}")


def sampling_note(samples: int, groups: int) -> str:
    """What the intervals are, or why there are none."""
    if samples:
        return "95% intervals"
    if groups < LEAST_GROUPS:
        return f"too few images for an interval: it needs {LEAST_GROUPS}, and has {groups}"
    return "no interval was asked for"


def standard_error(samples: np.ndarray, groups: int) -> tuple[float, int]:
    """Of an estimate from `groups` independent groups of images, and its degrees of freedom."""
    error = float(np.std(samples, ddof=1)) * math.sqrt(groups / (groups - 1))
    return error, min(groups, len(samples)) - 1


def interval(name: str, estimate: float, samples: np.ndarray, groups: int) -> tuple[float, float]:
    """Student's 95% interval from the standard error: of alpha, or of another's logarithm.

    Percentiles of the samples would be too narrow for the few dozen images that many users have.
    """
    if not len(samples) or math.isnan(estimate):
        return NO_INTERVAL
    error, freedom = standard_error(samples if name == "alpha" else np.log(samples), groups)
    half = float(stdtrit(freedom, 0.975) * error)
    if name == "alpha":
        return max(estimate - half, 0.0), min(estimate + half, 2.0)
    return estimate * math.exp(-half), estimate * math.exp(half)
