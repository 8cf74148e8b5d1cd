"""What chance alone would give: the density of spots, and the evidence that it seldom reaches."""

import numpy as np

# Above log(spots), for open curves and for loops, which chance seldom closes.
BARS = (4.0, 0.0)  # `benchmarks/completion_accuracy.py chance` shows the margins
ENDING = 0.9  # a link's toll on an open curve, so that chance does not lengthen it
SAMPLING = 1.2  # and among edges, which the filter makes continuous even in noise
OVERSHOOT = 0.4  # of the log of the highest density, among uniform spots
FEWEST = 4  # neighbours from which a density is taken
ACCIDENT = 4.0  # the most that one gap or corner counts against a stretch
SUPPORTED = 0.56  # of a loop's length; a straight line and its way back have half at most


def surprise(distances: np.ndarray) -> np.ndarray:
    """-log of the density of spots round each, from the distances[spot, k] to its nearest.

    Spots may be clustered at any scale, so it is the highest density that any disc round the spot
    shows. Two neighbours are not counted: a contour through the spot would account for them.
    """
    counts = np.arange(1, distances.shape[1] + 1)
    used = counts >= min(FEWEST, counts[-1])
    areas = np.pi * distances**2 / np.maximum(counts - 2, 1)
    return np.log(areas[:, used].min(axis=1)) + OVERSHOOT


def bar(count: int, closed: bool) -> float:
    """The evidence that the best path among `count` random spots seldom reaches."""
    return float(np.log(count)) + BARS[closed]


def toll(closed: bool, sampled: bool) -> float:
    """The evidence that each link forfeits."""
    return ENDING * (not closed) + SAMPLING * sampled


def closes(xy: np.ndarray, gains: np.ndarray, allowance: float) -> bool:
    """Whether a loop, whose link from spot i gains `gains[i]`, has evidence all the way round.

    An open curve that is closed through noise has much evidence, but none on the way back. So most
    of the length must beat chance, and each third must too, but for `allowance`.
    """
    lengths = np.hypot(*(np.roll(xy, -1, axis=0) - xy).T)
    along, gained = (
        np.r_[0, np.tile(values, 2).cumsum()] for values in (lengths, np.maximum(gains, -ACCIDENT))
    )
    ends = np.searchsorted(along, along[: len(xy)] + (1 / 3 - 1e-7) * lengths.sum())
    weakest = (gained[ends] - gained[: len(xy)]).min()
    return bool(weakest > -allowance and lengths[gains > 0].sum() > SUPPORTED * lengths.sum())
