"""Contours as ordered lists of spots, most salient first."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rototrans.completion.beam import grow, new_beam
from rototrans.completion.chance import bar
from rototrans.completion.evidence import BELIEF, EVIDENCE, Graph, states_along
from rototrans.completion.graph import seeds_of
from rototrans.runtime.progress import Progress

BEAM = 16  # paths that are grown side by side
_PATIENCE = 30.0  # evidence that a strong path may lose on its way to closing
_COVER = 4  # long paths over a spot, after which it starts no more
_EFFORT = (10_000, 4)  # links that one round may grow: for any input, and for each free spot
_RIVALS = 8  # weak curves that are lengthened, in case that makes them strong


@dataclass(frozen=True, eq=False)
class Trace:
    """A contour's nodes in order, and the log of their odds of being a contour."""

    nodes: np.ndarray
    evidence: float
    significant: bool

    @property
    def spots(self) -> np.ndarray:
        return self.nodes >> 1


class Tracer(ABC):
    """Finds contours in rounds. A spot is `free` until a contour claims it."""

    closed: ClassVar[bool]

    def __init__(self, graph: Graph, progress: Progress) -> None:
        self.graph, self.progress, self.count = graph, progress, len(graph.xy)
        self.bar = bar(self.count, self.closed)
        # Two open curves are likelier than one with a stretch that costs more than the bar.
        self.beam = new_beam(graph, BEAM, _PATIENCE if self.closed else self.bar)
        self.free, self.rounds = np.ones(self.count, bool), 0
        progress("tracing", 0, 1)
        self.seeds = seeds_of(graph)
        self.grown: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    @abstractmethod
    def trace(self) -> list[Trace]:
        """Every contour that is too good for chance, or else the best of the rest."""

    def round(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The best path and the best loop from each of the most promising free seeds."""
        self.seeds = self.seeds[self.free[self.seeds >> 1].all(axis=1)]
        self.rounds += 1
        covered = np.zeros(self.count, int)
        effort = left = _EFFORT[0] + _EFFORT[1] * int(np.count_nonzero(self.free))
        for seed in self.seeds[: 150 + self.count // 2]:
            if left > 0 and min(covered[seed[0] >> 1], covered[seed[1] >> 1]) < _COVER:
                path, loop, spent = self._grow(seed)
                covered[path >> 1] += len(path) > 12
                left -= spent
                self.progress(f"tracing, round {self.rounds}", effort - max(left, 0), effort)
                yield path, loop
        self.progress(f"tracing, round {self.rounds}", effort, effort)

    def _grow(self, seed: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """As `grow`. What an earlier round grew stands, unless it has lost a spot since."""
        known = self.grown.get(seed.tobytes())
        if known and all(self.free[nodes >> 1].all() for nodes in known):
            return *known, 0
        path, _, loop, spent = grow(self.graph, self.beam, self.free, seed, self.count, self.bar)
        self.grown[seed.tobytes()] = path, loop
        return path, loop, spent

    def reverse(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[::-1] ^ (len(self.graph.theta) > 0)

    def evidence(self, path: np.ndarray) -> float:
        """For a contour that may run in either direction."""
        ways = (states_along(self.graph, way)[-1, EVIDENCE] for way in (path, self.reverse(path)))
        return float(np.logaddexp(*ways)) - math.log(2)

    def belief(self, traces: list[Trace]) -> np.ndarray:
        """How much of these contours each walk explains."""
        return np.vstack([states_along(self.graph, one.nodes) for one in traces])[:, BELIEF:].sum(0)


class CurveTracer(Tracer):
    """Open curves, ranked by their evidence."""

    closed = False

    def trace(self) -> list[Trace]:
        found: list[Trace] = []
        while True:
            paths = {path.tobytes(): path for path, _ in self.round()}
            before, tried = len(found), list[Trace]()
            for curve in sorted(map(self._curve, paths.values()), key=_by_evidence):
                if len(tried) >= _RIVALS and curve.evidence < self.bar / 2:
                    break
                if self.free[curve.spots].all():
                    tried.append(curve := self._lengthen(curve))
                    if curve.significant:
                        found.append(curve)
                        self.free[curve.spots] = False
            if len(found) == before:
                return sorted(found, key=_by_evidence) or sorted(tried, key=_by_evidence)[:1]

    def _curve(self, nodes: np.ndarray) -> Trace:
        nodes = self.reverse(nodes) if nodes[-1] < nodes[0] else nodes
        return Trace(nodes, evidence := self.evidence(nodes), evidence > self.bar)

    def _lengthen(self, curve: Trace) -> Trace:
        """Grow each end again, with what the rest of the curve has taught."""
        nodes = curve.nodes
        for _ in range(3):
            start = self.reverse(nodes)[: max(2 * len(nodes) // 3, len(nodes) - 20, 2)].copy()
            nodes = grow(self.graph, self.beam, self.free, start, self.count, np.nan)[0]
        return self._curve(nodes)


def _by_evidence(curve: Trace) -> float:
    return -round(curve.evidence, 6)
