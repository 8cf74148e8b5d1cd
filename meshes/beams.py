"""A rough picture of the solution before anything is solved: a sum of Gaussians.

The solution is the sum over travel times of the walkers' density. On a geometric ladder of times,
each term is taken as a Gaussian with the moments of a few hundred simulated walkers.
"""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from rototrans.model.group import compose
from rototrans.model.operator import Operator

_LADDER = 1.6  # between one time and the next
_MOST_RUNGS = 80
_FRONT, _BLUR = 1.5, 0.1  # a moving front's sharpness, and how quickly turning blurs it
_FRESH_TURN = 1.0  # rad; a curved beam gets a rung for each


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Each one's mass, and its walkers [gaussian, walker, (x, y, theta)].

    Attributes:
        sharpness: 1/l² along x, y and theta, each with the other two held.
        volume: Mass over height, in px² rad.
        flank: How far down its Gaussian each walker is, in squared standard deviations.
    """

    mass: np.ndarray
    walkers: np.ndarray
    sharpness: np.ndarray
    volume: np.ndarray
    flank: np.ndarray

    def __add__(self, other: Gaussians) -> Gaussians:
        names = (field.name for field in fields(self))
        return Gaussians(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    def norm(self, weights: np.ndarray) -> float:
        """The l2 norm of the sum, with each Gaussian's mass times its weight."""
        mean, covariance = _moments(self.walkers)
        pairs, gaps = covariance + covariance[:, None], (mean - mean[:, None])[..., :2]
        apart = np.vecdot(gaps, np.linalg.solve(pairs[..., :2, :2], gaps[..., None])[..., 0])
        mass = self.mass * weights
        return math.sqrt(mass @ (np.exp(-apart / 2) / _volume(pairs)) @ mass)


@dataclass(frozen=True)
class Beam:
    """Walkers of `operator` from a source at the origin, followed for a `duration`.

    With `snapshots`, the Gaussians stand for the density at single times, and not for its sum.
    """

    operator: Operator
    width: float
    angle: float
    duration: float
    snapshots: bool = False
    shadows: float = 1.0

    def gaussians(self, count: int) -> Gaussians:
        """With `count` walkers for each."""
        whole = self.operator
        if whole.local:
            return self._ladder(whole, 0.0, count)
        # To the source's harmonics, turning looks like a diffusion and a loss to sharp corners.
        m = max(2 / self.angle, 1.0)
        loss = whole.turning(m) * (1 - whole.alpha / 2)
        gentle = replace(whole, alpha=2.0, diffusion=(whole.turning(m) - loss) / m**2)
        core = self._ladder(replace(gentle, decay=whole.decay + loss), 0.0, count)
        return core + self._ladder(replace(whole, alpha=2.0), loss, count) + self._shadows(core)

    def _shadows(self, core: Gaussians) -> Gaussians:
        """After a corner, the light from the beam has a sharp edge along a ray from the source."""
        alpha, edges = self.operator.alpha, np.geomspace(min(self.angle, 1.0), np.pi, 4)
        tail = 2 / np.pi * math.gamma(alpha) * math.sin(np.pi * alpha / 2) * edges**-alpha
        rates = self.operator.turning(1) * (-np.diff(tail) + tail[-1] * np.diff(edges) / np.pi)
        speed = abs(self.operator.speed) + self.operator.widest_spreading / self.width
        sharpness, rng = core.sharpness[:, [1, 1, 2]], np.random.default_rng(1)
        parts = []
        for low, high, rate in zip(edges, edges[1:], rates, strict=False):
            turns = np.zeros_like(core.walkers)
            turns[..., 2] = rng.uniform(low, high, core.flank.shape) * rng.choice(
                [-1, 1], core.flank.shape
            )
            sideways = speed * math.sin(min((low + high) / 2, np.pi / 2))
            share = rate * self.width / (sideways + self.width * (rate + self.operator.decay))
            wider = 1 + (high - low) / self.angle
            walkers = compose(turns, core.walkers)
            parts.append(
                Gaussians(
                    core.mass * share * self.shadows,
                    walkers,
                    sharpness,
                    core.volume * wider,
                    core.flank,
                )
            )
        return sum(parts[1:], parts[0])

    def _times(self, operator: Operator) -> np.ndarray:
        speed, _, curvature = np.abs(operator.velocity(1.0, 0.0))
        last = min(self.duration, 12 / operator.decay) if operator.decay else self.duration
        last = max(last, 1e-6 * self.width)
        rates = (
            speed / self.width,
            4 * operator.widest_spreading / self.width**2,
            operator.turning(1) / self.angle**2,
            curvature / self.angle,
            operator.decay / 0.6,
            1 / last,
        )
        first = 0.5 / max(rates)
        steps = min(int(np.log1p(last / first) / np.log(_LADDER)) + 2, _MOST_RUNGS)
        times = np.geomspace(first, first + last, steps + 1) - first
        if curvature:
            turns = np.arange(_MOST_RUNGS // 2) * _FRESH_TURN / curvature
            turns = turns[turns < min(last, 2 / operator.turning(1))]
            late = turns > _FRESH_TURN / curvature / (_LADDER - 1)
            if late.any():
                spanned = (times > turns[late][0] / _LADDER**0.5) & (times < turns[-1] * 1.01)
                times = np.union1d(times[~spanned], turns[late])
        return times

    def _ladder(self, operator: Operator, onset: float, count: int) -> Gaussians:
        """Of Brownian walkers. With an `onset`, only the share that a rate so high has struck."""
        rng, times = np.random.default_rng(0), self._times(operator)
        fine = np.interp(np.arange(2 * len(times) - 1) / 2, np.arange(len(times)), times)
        path = _walk(operator, np.array([self.width, self.width, self.angle]), fine, count, rng)
        share = rng.uniform(-1, 1, (count, 1))
        middle = path[1::2]
        walkers = middle + np.abs(share) * (np.where(share > 0, path[2::2], path[:-1:2]) - middle)
        mean, covariance = _moments(middle if self.snapshots else walkers)
        precision = np.linalg.inv(covariance)
        sharpness = np.diagonal(precision, axis1=1, axis2=2).copy()
        # The beam is a twisted sheet: a step along it moves it sideways by theta times as much.
        travelled = np.sum(mean[:, :2] ** 2, axis=1) + np.trace(covariance[:, :2, :2], 0, 1, 2)
        twist = covariance[:, 1, 2] ** 2 / covariance[:, 2, 2] / travelled
        sharpness[:, 0] += twist * sharpness[:, 1]
        sharpness = np.maximum(sharpness, _ray_sharpness(walkers))
        if self.snapshots:  # the front of the straightest paths is sharper than any Gaussian
            flight, turned = abs(operator.speed) * fine[1::2], np.minimum(covariance[:, 2, 2], 2)
            front = _FRONT / (
                self.width**2 / 2 + (_BLUR * flight * operator.turning(1) * fine[1::2]) ** 2
            )
            front *= flight**2 / (
                flight**2 + self.width**2 + operator.widest_spreading * flight**2 / self.width
            )
            sharpness += front[:, None] * np.column_stack(
                [turned**0, turned / 2, flight**2 * turned / 16]
            )
        offsets = middle - mean[:, None]
        offsets[..., 2] *= covariance[:, None, 2, 2] < 2  # past that, it is even round the circle
        flank = np.sum(offsets @ precision * offsets, axis=2)
        mass = np.exp(-operator.decay * fine[1::2]) * (1 if self.snapshots else np.diff(times) / 2)
        mass *= -np.expm1(-onset * fine[1::2]) if onset else 1
        return Gaussians(mass, walkers, sharpness, _volume(covariance), flank)


def _walk(
    operator: Operator, widths: np.ndarray, times: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Walkers [time, walker, (x, y, unwrapped theta)], in pairs with mirrored luck."""
    noise = rng.standard_normal((len(times), 1, count // 2, 3)) * [[[1, 1, 1]], [[1, -1, -1]]]
    noise = noise.reshape(len(times), count, 3)
    start, dt = noise[0] * widths / 2**0.5, np.diff(times)[:, None]
    speed, _, curvature = operator.velocity(1.0, 0.0)
    turns = curvature * dt + np.sqrt(2 * operator.turning(1) * dt) * noise[1:, :, 2]
    theta = start[:, 2] + turns.cumsum(axis=0)
    z = operator.lasting.rate(1) * dt + 1e-4
    chord = speed * dt * np.sqrt(2 * ((z + np.expm1(-z)) / z**2).real)  # of a step that wanders
    (along, _), (_, across) = 2 * np.array(operator.spreading(1.0, 0.0))
    steps = (
        chord + np.sqrt(along * dt) * noise[1:, :, 0] + 1j * np.sqrt(across * dt) * noise[1:, :, 1]
    )
    place = start[:, :2] @ [1, 1j] + np.cumsum(steps * np.exp(1j * (theta - turns / 2)), axis=0)
    return np.concatenate([start[None], np.stack([place.real, place.imag, theta], axis=-1)])


def _ray_sharpness(walkers: np.ndarray) -> np.ndarray:
    """Walkers that keep to lines through the source form a sheet, which no covariance shows."""
    x, y, theta = np.moveaxis(walkers, -1, 0)
    cos, sin = np.cos(theta), np.sin(theta)
    across, along = np.var(y * cos - x * sin, axis=1), np.mean((x * cos + y * sin) ** 2, axis=1)
    squares = np.mean(sin**2, axis=1), np.mean(cos**2, axis=1), np.maximum(along - 2 * across, 0)
    return np.column_stack(squares) / across[:, None]


def _moments(walkers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = walkers.mean(axis=1)
    offsets = walkers - mean[:, None]
    return mean, offsets.mT @ offsets / walkers.shape[1]


def _volume(covariance: np.ndarray) -> np.ndarray:
    spread = np.minimum(1, np.sqrt(2 * np.pi / covariance[..., 2, 2]))  # on the circle
    return np.sqrt(np.linalg.det(2 * np.pi * covariance)) * spread
