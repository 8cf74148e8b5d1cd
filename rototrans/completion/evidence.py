"""The evidence for a path: Σ log(p(next spot | path so far) / density of spots there). Compiled.

The next spot's bearing and orientation follow the Green's function, as `turns` tabulates it. Its
distance follows the path's own spacing, on which the equation is silent. A path is a list of
*nodes*: 2 × spot, plus 1 where it passes an oriented spot against its orientation.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rototrans.completion.turns import NODES
from rototrans.runtime.jit import kernel

# `benchmarks/completion_tuning.py` tunes the constants of tracing again.
# What a path has learnt: the columns of its state. From BELIEF on, the probability of each walk.
EVIDENCE, STEPS, HEADING, TURN, LOG_SPACING, SPACING_VAR, BELIEF = range(7)
SCATTER = (0.015, 0.12)  # of the log of the spacing: the least, and what a new path expects
PEAK = 0.375  # of the density of the log of the spacing, times its scatter
SWITCH = 0.06  # the chance, at each link, that a path changes to another walk

# These kernels allocate nothing, and counting references to their arrays would triple their time.
inner = partial(kernel, error_model="numpy", _nrt=False)


class Graph(NamedTuple):
    """Spots, the links from each to its nearest others, and the walks that may join them."""

    xy: np.ndarray
    theta: np.ndarray  # empty if the spots have no orientation
    surprise: np.ndarray  # -log of the density that chance gives the spots round each
    neighbours: np.ndarray  # [spot, link]; -1 for none
    log_length: np.ndarray
    heading: np.ndarray
    bonus: np.ndarray  # evidence from the ink between the spots; a last column for other links
    odds: np.ndarray  # exp(surprise + bonus) / length², since dx dy = r² dlog(r) dφ
    table: np.ndarray  # from `turn_table`
    ceiling: np.ndarray  # its greatest value in each cell
    detours: np.ndarray  # from `detour_table`
    gaps: float  # the share of links that ignore the spacing
    shortest: float  # log of the length that walk 0 is for, and walk j for 2^j times it; or NaN


@inner(inline="always")
def place(angle: float) -> float:
    """Where an angle lies among a table's nodes."""
    turns = angle * (0.5 / math.pi)
    return (turns - math.floor(turns)) * (NODES - 1e-9)


@inner(inline="always")
def spacing_density(stretch: float, variance: float, gaps: float) -> float:
    """Of log(length / spacing): Student's with 4 degrees of freedom, and a broad one for gaps."""
    usual, gap = 1 + stretch * stretch / (4 * variance), 1 + 2 * stretch * stretch
    usual = PEAK / (usual * usual * math.sqrt(usual * variance))
    return (1 - gaps) * usual + gaps * 0.5 / (gap * math.sqrt(gap))


@inner(inline="always")
def _density(table: np.ndarray, u: float, v: float, walk: int) -> float:
    i, j = np.uintp(u), np.uintp(v)
    p, q, k, n = u - i, v - j, i + np.uintp(1), j + np.uintp(1)
    low = (1 - q) * table[i, j, walk] + q * table[i, n, walk]
    return (1 - p) * low + p * ((1 - q) * table[k, j, walk] + q * table[k, n, walk])


@inner(fastmath=True)
def mixture(table: np.ndarray, u: float, v: float, belief: np.ndarray) -> float:
    """The walks' densities at the place (u, v), weighted by the belief in each."""
    total = 0.0
    for walk in range(len(belief)):
        total += belief[walk] * _density(table, u, v, walk)
    return total


@inner()
def believe_length(level: float, belief: np.ndarray) -> None:
    """Under a given model a link's length decides its walk: the two round `level`, mixed."""
    level = min(max(level / math.log(2), 0), len(belief) - 1)
    for walk in range(len(belief)):
        belief[walk] = max(1 - abs(level - walk), 0)


@inner()
def advance(graph: Graph, state: np.ndarray, node: int, onto: int) -> None:
    """Add the link from `node` to `onto` to a state, which is all 0 before its first link."""
    i, j, belief, steps = node >> 1, onto >> 1, state[BELIEF:], state[STEPS]
    dx, dy = graph.xy[j, 0] - graph.xy[i, 0], graph.xy[j, 1] - graph.xy[i, 1]
    log_length, heading = math.log(dx * dx + dy * dy) / 2, math.atan2(dy, dx)
    if steps == 0:
        state[HEADING], state[LOG_SPACING] = heading, log_length
        state[SPACING_VAR] = SCATTER[1] ** 2
        belief[:] = 1 / len(belief)
    if not math.isnan(graph.shortest):
        believe_length(log_length - graph.shortest, belief)
    first, second, density = state[TURN], heading - state[HEADING], 1 / (2 * math.pi)
    if len(graph.theta):
        first = graph.theta[i] + math.pi * (node & 1) - heading
        second = graph.theta[j] + math.pi * (onto & 1) - heading
    u, v = place(first), place(second)
    detour, doubt = graph.detours[int(u + 0.5), int(v + 0.5)]
    if steps or len(graph.theta):
        density = mixture(graph.table, u, v, belief)
        for walk in range(len(belief)):
            belief[walk] *= (1 - SWITCH) / density * _density(graph.table, u, v, walk)
            belief[walk] += SWITCH / len(belief)
    if steps == 0:  # the first link sets the spacing, so only its angles are evidence
        state[EVIDENCE] = math.log(2 * math.pi * density)
        state[LOG_SPACING] += detour
    else:
        stretch, variance = log_length + detour - state[LOG_SPACING], state[SPACING_VAR]
        density *= spacing_density(stretch, variance + doubt, graph.gaps)
        link = 0
        while link < graph.neighbours.shape[1] and graph.neighbours[i, link] != j:
            link += 1
        state[EVIDENCE] += math.log(density) - 2 * log_length + graph.surprise[j]
        state[EVIDENCE] += graph.bonus[i, link]
        limit = 3 * math.sqrt(variance)  # a gap teaches little
        stretch, trust = min(max(stretch, -limit), limit), variance / (variance + doubt)
        state[LOG_SPACING] += trust * max(1 / (steps + 1), 0.15) * stretch
        variance += trust * max(1 / (steps + 1.5), 0.1) * (stretch * stretch - variance)
        state[SPACING_VAR] = max(variance, SCATTER[0] ** 2)
    state[STEPS], state[HEADING], state[TURN] = steps + 1, heading, second


@kernel()
def states_along(graph: Graph, path: np.ndarray) -> np.ndarray:
    """The state at each node of a path."""
    states = np.zeros((len(path), BELIEF + graph.table.shape[2]))
    for step in range(1, len(path)):
        for column in range(states.shape[1]):
            states[step, column] = states[step - 1, column]
        advance(graph, states[step], path[step - 1], path[step])
    return states
