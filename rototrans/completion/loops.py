"""Closed contours: choosing among the loops that the search meets, and mending their short cuts."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError

from rototrans.completion.beam import grow, new_beam
from rototrans.completion.chance import ACCIDENT, closes
from rototrans.completion.evidence import EVIDENCE, states_along
from rototrans.completion.tracing import Trace, Tracer

KNOWN = 0.7  # evidence that each spot gains in mending: chance's density counted the loop's own
_WIDE = (40, 400)  # paths that are grown side by side in mending, among up to this many spots
_NEARLY = 6.0  # a loop further below the bar is not worth mending
_EFFORT = (20_000, 4)  # links that mending may grow: for any input, and for each spot
_SLACK = 3  # spots on each side of a weak link that are traced again
_SWAPS = 3  # links of each loop nearby with which a weak one tries to change partners
_DETOUR = 60  # links that a loop of any size may gain at once; a longer one may double


class _Claims:
    """Loops that share no spot, in the order of their arrival, looked up by their spots."""

    def __init__(self, loops: list[Trace], free: np.ndarray) -> None:
        self.loops: dict[int, Trace] = {}
        self._free, self._numbers = free, itertools.count()
        self._owner = np.full(len(free) + 1, -1)  # the last stands for a missing neighbour
        for loop in loops:
            self.add(loop)

    def add(self, loop: Trace) -> None:
        self.loops[number := next(self._numbers)] = loop
        self._owner[loop.spots], self._free[loop.spots] = number, False

    def remove(self, loop: Trace) -> None:
        del self.loops[self._owner[loop.spots[0]]]
        self._owner[loop.spots], self._free[loop.spots] = -1, True

    def through(self, spots: np.ndarray) -> list[Trace]:
        return [self.loops[number] for number in np.unique(self._owner[spots]) if number >= 0]


class LoopTracer(Tracer):
    """Loops, ranked by their evidence for each spot: the total would join neighbouring shapes."""

    closed = True

    def trace(self) -> list[Trace]:
        found: list[Trace] = []
        while True:
            met = {self._canonical(loop).tobytes() for _, loop in self.round() if len(loop)}
            loops = [self._loop(np.frombuffer(key, np.int64).copy()) for key in sorted(met)]
            before = len(found)
            for loop in sorted(loops, key=self._rank):
                if loop.significant and self._available(loop):
                    found.append(loop)
                    self.free[loop.spots] = False
            if len(found) == before:
                break
        if not found:
            best = next(filter(self._available, sorted(loops, key=self._rank)), None)
            found = [best] if best else self._hull()
        if self.count <= _WIDE[1]:
            self.beam = new_beam(self.graph, _WIDE[0], self.beam.patience)
        self.effort = _EFFORT[0] + _EFFORT[1] * self.count
        # Spots with no orientation fit a detour too easily, and the loop would swallow noise.
        self.known = KNOWN * (len(self.graph.theta) > 0)
        self.eager = self.graph._replace(
            surprise=self.graph.surprise + self.known, odds=self.graph.odds * np.exp(self.known)
        )
        claims = _Claims(found, self.free)
        for done, loop in enumerate(waiting := sorted(found, key=lambda one: -len(one.nodes))):
            if loop in claims.through(loop.spots[:1]) and loop.evidence > self.bar - _NEARLY:
                self._mend(loop, claims)
            self.progress("mending", done + 1, len(waiting))
        return sorted(claims.loops.values(), key=self._rank)

    def _rank(self, loop: Trace) -> float:
        return -round((loop.evidence - self.bar) / len(loop.nodes), 6)

    def _canonical(self, nodes: np.ndarray) -> np.ndarray:
        """The loop anticlockwise from its lowest index."""
        x, y = (self.graph.xy[nodes >> 1] - self.graph.xy[nodes[0] >> 1]).T
        if x[:-1] @ y[1:] < y[:-1] @ x[1:]:
            nodes = self.reverse(nodes)
        first = nodes.argmin()
        return np.concatenate([nodes[first:], nodes[:first]])

    def _gains(self, nodes: np.ndarray) -> np.ndarray:
        """The evidence of the link from each node, to a path that has been round once."""
        laps = np.concatenate([nodes, nodes, nodes[:1]])
        return np.diff(states_along(self.graph, laps)[len(nodes) :, EVIDENCE])

    def _lap(self, nodes: np.ndarray) -> float:
        """A loop's evidence. The first link only starts a path, so it comes again at the end."""
        return self.evidence(np.concatenate([nodes, nodes[:2]]))

    def _loop(self, nodes: np.ndarray, allowance: float = 0.0) -> Trace:
        evidence, xy = self._lap(nodes), self.graph.xy[nodes >> 1]
        closed = evidence > self.bar and closes(xy, self._gains(nodes), allowance)
        return Trace(nodes, evidence, closed)

    def _available(self, loop: Trace) -> bool:
        return bool(self.free[loop.spots].all()) and not _doubles_back(self.graph.xy[loop.spots])

    def _mend(self, loop: Trace, found: _Claims) -> None:
        """Try other ways past each weak link, which may be a short cut or a wrong join."""
        tried = np.zeros(self.count, bool)
        while self.effort > 0:
            gains = np.where(tried[loop.spots], np.inf, self._gains(loop.nodes))
            if gains[weakest := gains.round(6).argmin()] > 0:
                return
            tried[loop.spots[weakest]] = True
            cut = np.roll(loop.nodes, -1 - weakest)  # the weak link closes it
            crowded = len(found.loops) > 1
            for nodes in [*self._detours(cut, crowded), *self._swaps(cut, loop, found)]:
                loop = self._replace(loop, self._canonical(nodes), found)

    def _detours(self, cut: np.ndarray, crowded: bool) -> Iterator[np.ndarray]:
        """The loops that the search closes from either end of the path `cut`.

        The part that a short cut left out may have become a loop of its own, so in a `crowded`
        scene the search runs again through the spots of all loops.
        """
        slack, free = max(min(_SLACK, len(cut) // 4), 1), self.free.copy()
        start, free[cut >> 1] = cut[slack : max(len(cut) - slack, slack + 2)].copy(), True
        for nodes in (start, self.reverse(start)):
            for allowed in (free, np.ones_like(free))[: 1 + crowded]:
                depth = max(len(cut), _DETOUR)
                *_, other, spent = grow(self.eager, self.beam, allowed, nodes, depth, np.nan)
                self.effort -= spent + len(cut) // 10
                if len(other):
                    yield other

    def _swaps(self, cut: np.ndarray, loop: Trace, found: _Claims) -> Iterator[np.ndarray]:
        """The loops in which the ends of `cut` change partners with those of a link nearby.

        A link of its own turns part of the loop round, and one of another loop joins the two.
        """
        z = np.ascontiguousarray(self.graph.xy, float).view(complex)[:, 0]
        first, last = z[cut[[0, -1]] >> 1]

        def closest(to_last: np.ndarray, to_first: np.ndarray) -> list[int]:
            added = abs(z[to_last >> 1] - last) + abs(z[to_first >> 1] - first)
            added -= abs(z[to_last >> 1] - z[to_first >> 1])
            return np.argsort((added / abs(last - first)).round(6), kind="stable")[:_SWAPS].tolist()

        for at in closest(cut[1:-2], cut[2:-1]):
            yield np.concatenate([cut[: at + 2], self.reverse(cut[at + 2 :])])
        for other in found.through(self.graph.neighbours[cut[-1] >> 1]):
            if other is not loop:
                for way in (other.nodes, self.reverse(other.nodes)):
                    for at in closest(way, np.roll(way, 1)):
                        yield np.concatenate([cut, np.roll(way, -at)])

    def _replace(self, loop: Trace, nodes: np.ndarray, found: _Claims) -> Trace:
        """Put the loop `nodes` in `found` if it beats `loop` and all that it touches, together."""
        if np.array_equal(nodes, loop.nodes):
            return loop
        beaten = found.through(np.append(nodes, loop.nodes[0]) >> 1)
        rival = Trace(nodes, self._lap(nodes), significant=False)
        if self._worth(rival) <= sum(map(self._worth, beaten)) + 1e-6:
            return loop
        rival = self._loop(nodes, 2 * ACCIDENT * loop.significant)
        if (
            rival.evidence < min(loop.evidence, self.bar)
            or rival.significant < loop.significant
            or _doubles_back(self.graph.xy[rival.spots])
        ):
            return loop
        for one in beaten:
            found.remove(one)
        found.add(rival)
        return rival

    def _worth(self, loop: Trace) -> float:
        return loop.evidence + self.known * len(loop.nodes) - self.bar

    def _hull(self) -> list[Trace]:
        """The loop of last resort, for a few spots that only very sharp turns can close."""
        xy = self.graph.xy
        try:
            hull = ConvexHull(xy - xy[0])
        except QhullError:
            return []
        if hull.volume < 1e-3 * hull.area**2:  # in the plane, these are area and perimeter
            return []
        spots = hull.vertices.astype(np.int64)
        nodes = 2 * spots
        if len(self.graph.theta):
            chords = (xy[np.roll(spots, -1)] - xy[np.roll(spots, 1)]) @ [1, 1j]
            nodes += np.cos(self.graph.theta[spots] - np.angle(chords)) < 0
        return [self._loop(self._canonical(nodes))]


def _doubles_back(xy: np.ndarray) -> bool:
    """Whether a loop mostly runs beside itself: an open line, followed there and back."""
    link = np.median(np.hypot(*(np.roll(xy, 1, axis=0) - xy).T))
    thickness, length = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(xy.T))))
    if thickness < min(0.35 * length, 0.6 * link):
        return True
    i, j = KDTree(xy).query_pairs(1.37 * link, output_type="ndarray").T
    across = (j - i >= 3) & (j - i <= len(xy) - 3)
    return len(np.union1d(i[across], j[across])) > 0.65 * len(xy)
