"""Compiled beam search for paths through spots that are likelier under a contour than by chance.

A path's evidence is Σ log(p(next spot | path so far) / density of spots there). The prediction
learns the path's own spacing, bending and orientation noise as it goes, so it has no scale.
"""

import math
from typing import NamedTuple

import numpy as np

from rototrans.runtime.jit import kernel

# What a path has learnt: the columns of its state.
EVIDENCE, STEPS, HEADING, TURN, LOG_SPACING, SPACING_VAR, TURN_VAR, TANGENT_VAR = range(8)
OUTLIERS = 0.03  # the share of links that are gaps, and of turns that are corners
SHARPEST = 2.4  # rad
PATIENCE = 12.0  # a path is dropped when its evidence is this far below the best so far


class Graph(NamedTuple):
    """Spots, and the links from each to its nearest others."""

    xy: np.ndarray
    theta: np.ndarray  # NaN where a spot has no orientation
    surprise: np.ndarray  # -log of the density of spots round each, less a charge for faintness
    neighbours: np.ndarray  # [spot, link]; -1 for none
    log_length: np.ndarray
    heading: np.ndarray


@kernel(inline="always")
def _wrap(angle: float, period: float) -> float:
    return angle - period * math.floor(angle / period + 0.5)


@kernel(inline="always")
def _student(residual: float, variance: float) -> float:
    """(1 - OUTLIERS) times Student's density with 4 degrees of freedom."""
    base = 1 + residual * residual / (4 * variance)
    return (1 - OUTLIERS) * 0.375 / (base * base * math.sqrt(base * variance))


@kernel(inline="always")
def _learn(variance: float, residual: float, rate: float, floor: float) -> float:
    return max(variance + rate * (min(residual * residual, 9 * variance) - variance), floor**2)


@kernel()
def _start(log_length: float, heading: float) -> tuple:
    return 0.0, 0.0, heading, 0.0, log_length, 0.12**2, 0.35**2, 0.25**2


@kernel()
def _extend(
    state: tuple, log_length: float, heading: float, surprise: float, theta: float
) -> tuple:
    """The state after one more link, which ends on a spot with this surprise and orientation."""
    evidence, steps, last_heading, last_turn, log_spacing, spacing_var, turn_var, tangent_var = (
        state
    )
    turn = _wrap(heading - last_heading, 2 * math.pi)
    stretch, bend = log_length - log_spacing, turn - 0.6 * last_turn
    gap = 1 + 2 * stretch * stretch
    density = _student(stretch, spacing_var) + OUTLIERS * 0.5 / (gap * math.sqrt(gap))
    density *= _student(bend, turn_var) + OUTLIERS / (2 * SHARPEST)
    rate = max(1 / (steps + 2.5), 0.1)
    if not math.isnan(theta):  # on an arc, the tangent leads the chord by half the turn
        slant = _wrap(theta - heading - 0.4 * turn, math.pi)
        density *= math.pi * _student(slant, tangent_var) + OUTLIERS
        tangent_var = _learn(tangent_var, slant, rate, 0.08)
    limit = 3 * math.sqrt(spacing_var)
    return (
        evidence + math.log(density) - 2 * log_length + surprise,  # dx dy = r² dlog(r) dφ
        steps + 1,
        heading,
        turn,
        log_spacing + max(1 / (steps + 2), 0.15) * min(max(stretch, -limit), limit),
        _learn(spacing_var, stretch, rate, 0.03),
        _learn(turn_var, bend, rate, 0.05),
        tangent_var,
    )


@kernel()
def loop_evidence(graph: Graph, loop: np.ndarray) -> float:
    """The evidence for the closed path `loop`: the mean over its two directions."""
    total, count = 0.0, len(loop)
    for sense in (1, -1):
        state = _start(0.0, 0.0)
        for step in range(count + 1):
            i, j = loop[sense * step % count], loop[sense * (step + 1) % count]
            dx, dy = graph.xy[j, 0] - graph.xy[i, 0], graph.xy[j, 1] - graph.xy[i, 1]
            log_length, heading = math.log(math.hypot(dx, dy)), math.atan2(dy, dx)
            if step:
                state = _extend(state, log_length, heading, graph.surprise[j], graph.theta[j])
            else:
                state = _start(log_length, heading)
        total += state[EVIDENCE] / 2
    return total


@kernel()
def search(graph: Graph, free: np.ndarray, seeds: np.ndarray, width: int, depth: int) -> tuple:
    """Grow `width` paths through `free` spots from each seed, a row of (spot, link).

    Returns the best evidence reached from each seed, and the loops met on the way: their spots, end
    to end, with -1 after each loop. Ground that long paths have covered often is not seeded again.
    """
    count, links = graph.neighbours.shape
    spots, parents = np.empty((depth + 2, width), np.int64), np.zeros((depth + 2, width), np.int64)
    seen_from, seen_at = np.full(count, -1), np.zeros(count, np.int64)
    covered, reached = np.zeros(count, np.int64), np.full(len(seeds), -np.inf)
    states = [_start(0.0, 0.0)] * (2 * width)  # this level's, and the next one's
    loops = [-1]
    for seed in range(len(seeds)):
        first, link = seeds[seed, 0], seeds[seed, 1]
        second = graph.neighbours[first, link]
        if not (free[first] and free[second]) or min(covered[first], covered[second]) >= 6:
            continue
        spots[0, 0], spots[1, 0], parents[1, 0] = first, second, 0
        seen_from[first], seen_from[second], seen_at[first], seen_at[second] = seed, seed, 0, 1
        states[width] = _start(graph.log_length[first, link], graph.heading[first, link])
        alive, best, best_level, best_path = 1, -np.inf, 1, 0
        for level in range(1, depth + 1):
            now, new = level % 2 * width, (level + 1) % 2 * width
            filled, worst, top, top_path = 0, 0, -np.inf, 0
            closing, closing_path, closing_level = -np.inf, 0, 0
            floor = best - PATIENCE if level > 5 else -np.inf
            for path in range(alive):
                here, state = spots[level, path], states[now + path]
                for link in range(links):
                    there, heading = graph.neighbours[here, link], graph.heading[here, link]
                    if there < 0 or not free[there]:
                        continue
                    if abs(_wrap(heading - state[HEADING], 2 * math.pi)) > SHARPEST:
                        continue
                    length = graph.log_length[here, link]
                    grown = _extend(
                        state, length, heading, graph.surprise[there], graph.theta[there]
                    )
                    if grown[EVIDENCE] <= floor:
                        continue
                    met, at = -1, path
                    if seen_from[there] == seed:
                        for earlier in range(level - 1, seen_at[there] - 1, -1):
                            at = parents[earlier + 1, at]
                            if spots[earlier, at] == there:
                                met = earlier
                                break
                    if met >= 0:
                        if grown[EVIDENCE] > closing:
                            closing, closing_path, closing_level = grown[EVIDENCE], path, met
                        continue
                    slot = filled if filled < width else worst
                    for rival in range(filled):  # one path for each last link keeps the beam varied
                        same = spots[level, parents[level + 1, rival]] == here
                        if same and spots[level + 1, rival] == there:
                            slot = rival
                    if slot < filled and states[new + slot][EVIDENCE] >= grown[EVIDENCE]:
                        continue
                    states[new + slot] = grown
                    spots[level + 1, slot], parents[level + 1, slot] = there, path
                    filled = max(filled, slot + 1)
                    if grown[EVIDENCE] > top:
                        top, top_path = grown[EVIDENCE], slot
                    if filled == width:
                        for rival in range(width):
                            if states[new + rival][EVIDENCE] < states[new + worst][EVIDENCE]:
                                worst = rival
                        floor = max(floor, states[new + worst][EVIDENCE])
            if closing > top - PATIENCE / 2:
                at = closing_path
                for earlier in range(level, closing_level - 1, -1):
                    loops.append(spots[earlier, at])
                    at = parents[earlier, at]
                loops.append(-1)
            if top > best or (level == 5 and filled):  # the first steps say little
                best, best_level, best_path = top, level + 1, top_path
            if not filled or (level > 5 and closing > top + 1):
                break
            alive = filled
            for path in range(alive):
                there = spots[level + 1, path]
                if seen_from[there] != seed:
                    seen_from[there], seen_at[there] = seed, level + 1
        reached[seed] = best
        if best_level > 12:
            for level in range(best_level, -1, -1):
                covered[spots[level, best_path]] += 1
                best_path = parents[level, best_path]
    return reached, np.array(loops[1:])
