"""Which images show one scene. They share a group, so that copies do not narrow an interval."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

NEGLIGIBLE = 0.01  # of the images: so few copies narrow an interval by under 1%
_SHARED = 0.2  # of the smaller of two groups: if so many of its images are in both, they are one


def scenes(keys: Sequence[Iterable[Hashable]]) -> list[int]:
    """A number for each item, in order of appearance. Items with any key in common share theirs."""
    parent, first = list(range(len(keys))), dict[Hashable, int]()

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for item, own in enumerate(keys):
        for key in own:
            low, high = sorted((root(first.setdefault(key, item)), root(item)))
            parent[high] = low
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(item), len(numbers)) for item in range(len(keys))]


def grouped(scene_of: list[int], most: int) -> list[int]:
    """Groups are runs of scenes, because neighbours in a folder often show the same place."""
    count = max(scene_of) + 1
    return [scene * min(count, most) // count for scene in scene_of]


def strays(scene_of: list[int], group_of: list[int]) -> int:
    """How many items are in another group than the first of their scene."""
    home: dict[int, int] = {}
    return sum(home.setdefault(s, g) != g for s, g in zip(scene_of, group_of, strict=True))


def joined_groups(members: list[tuple[str, int]], groups: int, most: int) -> list[int]:
    """The new number of each group, given the digest and group of each image.

    Groups that hold the same images are joined, and then the smallest neighbours, down to `most`.
    """
    sizes = np.bincount([group for _, group in members], minlength=groups)
    home: dict[str, int] = {}
    shared = Counter((home.setdefault(digest, g), g) for digest, g in members if digest)
    links = [pair for pair, count in shared.items() if count >= _SHARED * sizes[list(pair)].min()]
    target = np.array(scenes([[pair for pair in links if g in pair] for g in range(groups)]))
    left = np.bincount(target, sizes).tolist()
    while len(left) > most:
        at = int(np.argmin(np.add(left[:-1], left[1:])))
        left[at] += left.pop(at + 1)
        target[target > at] -= 1
    return target.tolist()
