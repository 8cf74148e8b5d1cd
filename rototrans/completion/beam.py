"""Compiled beam search: growing the few likeliest paths from a given start, a link at a time."""

import math
from typing import NamedTuple

import numpy as np

from rototrans.completion.evidence import (
    BELIEF,
    EVIDENCE,
    HEADING,
    LOG_SPACING,
    PEAK,
    SPACING_VAR,
    TURN,
    Graph,
    advance,
    believe_length,
    inner,
    mixture,
    place,
    spacing_density,
)
from rototrans.runtime.jit import kernel

PATIENCE = 12.0  # a new path is dropped when its evidence is this far below the best so far
LAG = 12.0  # or this far below the best path of its own length
_WARM = 5  # links, before which a path's evidence says little


class Paths(NamedTuple):
    """The paths, as a tree. A *level* is a number of links, and a *slot* one path at a level."""

    nodes: np.ndarray  # [level, slot]
    parents: np.ndarray  # the slot at the level before
    scores: np.ndarray  # the evidence
    states: np.ndarray  # [level % 2, slot, column]
    seen: np.ndarray  # [spot]: the first level at which it is in the tree, or -1
    loop: np.ndarray  # the best loop closed at this level: evidence, last slot, first level
    patience: float  # the most to which a strong path's grows


def new_beam(graph: Graph, width: int, patience: float = PATIENCE) -> Paths:
    count, walks = len(graph.xy), graph.table.shape[2]
    return Paths(
        np.zeros((count + 2, width), np.int32),
        np.zeros((count + 2, width), np.int32),
        np.zeros((count + 2, width)),
        np.zeros((2, width, BELIEF + walks)),
        np.full(count, -1),
        np.zeros(3),
        patience,
    )


@inner()
def _plant(graph: Graph, beam: Paths, start: np.ndarray) -> None:
    """Make `start` the only path."""
    state = beam.states[(len(start) - 1) % 2, 0]
    state[:] = 0
    for level in range(len(start)):
        if level:
            advance(graph, state, start[level - 1], start[level])
        beam.nodes[level, 0], beam.parents[level, 0] = start[level], 0
        beam.scores[level, 0] = state[EVIDENCE]
        beam.seen[start[level] >> 1] = level


@inner(inline="always")
def _visit(beam: Paths, level: int, slot: int, spot: int) -> tuple[int, int]:
    """The level and slot at which a path passed `spot`; the level is -1 if it never did."""
    if beam.seen[spot] >= 0:
        for earlier in range(level - 1, beam.seen[spot] - 1, -1):
            slot = beam.parents[earlier + 1, slot]
            if beam.nodes[earlier, slot] >> 1 == spot:
                return earlier, slot
    return -1, 0


@inner(inline="always")
def _offer(
    beam: Paths, level: int, slot: int, onto: int, score: float, filled: int, oriented: bool
) -> int:
    """Note the loop that a link closes, or give it a slot at the next level. Returns the count.

    Of the paths that end alike only the best is kept, so that the beam stays varied.
    """
    met, then = _visit(beam, level, slot, onto >> 1)
    if met >= 0:
        gained = score - beam.scores[met, then]
        if level - met >= 2 and beam.nodes[met, then] == onto and gained > beam.loop[0]:
            beam.loop[0], beam.loop[1], beam.loop[2] = gained, slot, met
        return filled
    here, new, target = beam.nodes[level, slot], level + 1, filled
    for rival in range(filled):
        if beam.nodes[new, rival] == onto and (
            oriented or beam.nodes[level, beam.parents[new, rival]] == here
        ):
            target = rival
    if target == beam.nodes.shape[1]:
        target = _worst(beam.scores, new)
    if target == filled or score > beam.scores[new, target]:
        beam.nodes[new, target], beam.parents[new, target] = onto, slot
        beam.scores[new, target] = score
    return max(filled, target + 1)


@inner(inline="always")
def _worst(scores: np.ndarray, level: int) -> int:
    worst = 0
    for slot in range(scores.shape[1]):
        if scores[level, slot] < scores[level, worst]:
            worst = slot
    return worst


@inner(inline="always")
def _gain(
    graph: Graph, state: np.ndarray, here: int, link: int, u: float, v: float, needed: float
) -> float:
    """The odds that `advance` would give a link; or 0, once they are sure to be below `needed`."""
    odds, ceiling = graph.odds[here, link], graph.ceiling[int(u), int(v)]
    if (odds * ceiling * PEAK) ** 2 <= needed**2 * state[SPACING_VAR]:
        return 0.0
    log_length, i, j = graph.log_length[here, link], int(u + 0.5), int(v + 0.5)
    stretch = log_length + graph.detours[i, j, 0] - state[LOG_SPACING]
    odds *= spacing_density(stretch, state[SPACING_VAR] + graph.detours[i, j, 1], graph.gaps)
    if odds * ceiling <= needed:
        return 0.0
    if not math.isnan(graph.shortest):
        believe_length(log_length - graph.shortest, state[BELIEF:])
    return odds * mixture(graph.table, u, v, state[BELIEF:])


@inner()
def _branch(
    graph: Graph, beam: Paths, free: np.ndarray, level: int, alive: int, lead: int, floor: float
) -> int:
    """Offer every link that leaves a path above `floor`. Returns the slots filled.

    The path in slot `lead` goes first, since its links raise the floor the most.
    """
    oriented, filled, theta = len(graph.theta) > 0, 0, graph.theta
    for turn in range(alive):
        slot = (lead + turn) % alive
        node, state = beam.nodes[level, slot], beam.states[level % 2, slot]
        here, needed = node >> 1, math.exp(floor - state[EVIDENCE])
        for link in range(graph.neighbours.shape[1]):
            there, heading = graph.neighbours[here, link], graph.heading[here, link]
            if there < 0 or not free[there]:
                continue
            u = place(theta[here] + math.pi * (node & 1) - heading if oriented else state[TURN])
            for sense in range(1 + oriented):
                ahead = theta[there] + math.pi * sense if oriented else 2 * heading - state[HEADING]
                gain = _gain(graph, state, here, link, u, place(ahead - heading), needed)
                if gain <= needed:
                    continue
                score = state[EVIDENCE] + math.log(gain)
                filled = _offer(beam, level, slot, 2 * there + sense, score, filled, oriented)
                low, high = _range(beam.scores, level + 1, filled)
                floor = max(floor, high - LAG, low if filled == beam.nodes.shape[1] else floor)
                needed = math.exp(floor - state[EVIDENCE])
    return filled


@inner(inline="always")
def _range(scores: np.ndarray, level: int, filled: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for slot in range(filled):
        low, high = min(low, scores[level, slot]), max(high, scores[level, slot])
    return low, high


@inner()
def _settle(graph: Graph, beam: Paths, level: int, filled: int) -> int:
    """Compute the states of the paths that won a slot at `level`. Returns the best slot."""
    best = 0
    for slot in range(filled):
        parent, node = beam.parents[level, slot], beam.nodes[level, slot]
        for column in range(beam.states.shape[2]):
            beam.states[level % 2, slot, column] = beam.states[1 - level % 2, parent, column]
        advance(graph, beam.states[level % 2, slot], beam.nodes[level - 1, parent], node)
        if beam.seen[node >> 1] < 0:
            beam.seen[node >> 1] = level
        if beam.scores[level, slot] > beam.scores[level, best]:
            best = slot
    return best


@kernel()
def _path(beam: Paths, first: int, last: int, slot: int) -> np.ndarray:
    """The nodes from level `first` to level `last` of the path that ends in `slot`."""
    path = np.empty(last - first + 1, np.int64)
    for level in range(last, first - 1, -1):
        path[level - first], slot = beam.nodes[level, slot], beam.parents[level, slot]
    return path


@kernel()
def grow(
    graph: Graph, beam: Paths, free: np.ndarray, start: np.ndarray, depth: int, bar: float
) -> tuple[np.ndarray, float, np.ndarray, int]:
    """Extend the path `start` by up to `depth` links, through `free` spots.

    Returns the best path and its evidence; the loop with the most evidence above `bar` for each
    spot, or with the most in all if `bar` is NaN, which may be empty; and the links tried.
    """
    _plant(graph, beam, start)
    level, alive, last = len(start) - 1, 1, min(len(start) - 1 + depth, len(free))
    best, best_level, best_slot = beam.scores[level, 0], level, 0
    merit, loop, slot = -np.inf, start[:0].copy(), 0
    while alive and level < last:
        beam.loop[0], beam.loop[2] = -np.inf, 0
        floor = best - min(PATIENCE * (1 + (level <= _WARM)) + max(best, 0) / 4, beam.patience)
        alive = _branch(graph, beam, free, level, alive, slot, floor)
        gained, first = beam.loop[0], int(beam.loop[2])
        worth = gained if math.isnan(bar) else (gained - bar) / (level - first + 1)
        if worth > merit:
            merit, loop = worth, _path(beam, first, level, int(beam.loop[1]))
        level += 1
        slot = _settle(graph, beam, level, alive)
        if alive and (beam.scores[level, slot] > best or level == _WARM):
            best, best_level, best_slot = beam.scores[level, slot], level, slot
        if level > _WARM and gained > max(beam.scores[level, slot], bar) + 1 and bar > 0:
            break  # the best path has closed
    for node in beam.nodes[: level + 1].ravel():
        beam.seen[node >> 1] = -1
    return _path(beam, 0, best_level, best_slot), best, loop, level - len(start) + 1


@kernel()
def promise(graph: Graph, beam: Paths, seeds: np.ndarray, depth: int) -> np.ndarray:
    """The evidence that a few links add to each seed, a row of two nodes."""
    free, reached = np.ones(len(graph.xy), np.bool_), np.empty(len(seeds))
    for seed in range(len(seeds)):
        reached[seed] = grow(graph, beam, free, seeds[seed], depth, np.nan)[1]
    return reached
