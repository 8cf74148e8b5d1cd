"""What to count: finding the images, edge lists and curves among the things that users pass."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rototrans.files.folders import files_under
from rototrans.files.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES, pixel_count
from rototrans.files.ledger import own_results
from rototrans.files.names import printable, short_names
from rototrans.files.pixels import is_image
from rototrans.files.tables import TABLE_SUFFIXES, head_of, names_columns, starts_with_numbers
from rototrans.histogram.curve_files import holds_outlines
from rototrans.histogram.curves import Curves
from rototrans.histogram.edges import Edges
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, on_root


class Item(NamedTuple):
    """One image's worth of input."""

    name: str
    content: Any  # a path as a string, an array, a DataFrame, `Edges`, or the `Curves` of one image
    within: Any = None  # its mask

    def scene_keys(self) -> list[Hashable]:
        """What shows, before it is read, that another item is of the same scene."""
        if not isinstance(self.content, str):
            return [id(self.content)]
        stem, suffix = os.path.splitext(os.path.realpath(self.content))
        # van Hateren's linear and corrected images are often kept in two folders.
        return [os.path.basename(stem).lower() if suffix.lower() in (".iml", ".imc") else stem]


def gather(items: Any, comm: Comm) -> list[Any]:
    """One entry for each file or thing in memory; a path is a string. Collective."""
    alone = isinstance(items, str | os.PathLike | Edges | Curves) or is_frame(items)
    if alone or not isinstance(items, Iterable) or (hasattr(items, "ndim") and is_image(items)):
        items = [items]
    listed = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    if not listed:
        raise InputError("no images were given")
    paths = dict.fromkeys(item for item in listed if isinstance(item, str))
    found = on_root(comm, lambda: _without_results({path: _files(path) for path in paths}))
    return [one for item in listed for one in (found[item] if isinstance(item, str) else [item])]


def named(entries: list[Any]) -> list[Item]:
    """An item for each entry, and for each image of `Curves`. No name is an absolute path."""
    names = iter(short_names([entry for entry in entries if isinstance(entry, str)]))
    items, split = [], {}
    for index, entry in enumerate(entries):
        if isinstance(entry, Curves):
            if id(entry) not in split:
                split[id(entry)] = entry.by_image()
            items += [Item(printable(one.names[0]), one) for one in split[id(entry)]]
        elif isinstance(entry, str):
            items.append(Item(next(names), entry))
        else:
            is_list = isinstance(entry, Edges) or is_frame(entry)
            items.append(Item(f"{'edge list' if is_list else 'image'} {index}", entry))
    return items


def with_masks(items: list[Item], within: Any, comm: Comm) -> list[Item]:
    """Give all items the one mask, or each its own, in order. Collective."""
    if within is None:
        return items
    if len(masks := gather(within, comm)) not in (1, len(items)):
        raise InputError(
            f"within has {len(masks)} masks for {len(items)} images; give one for all, or one each"
        )
    return [item._replace(within=masks[i % len(masks)]) for i, item in enumerate(items)]


def is_table(content: Any) -> bool:
    """Whether this is the path of a text table."""
    return isinstance(content, str) and content.lower().endswith(TABLE_SUFFIXES)


def is_frame(content: Any) -> bool:
    """Whether this is a table in memory: a DataFrame, or a dict of columns."""
    return isinstance(content, dict) or hasattr(content, "columns")


def _without_results(found: dict[str, list[str]]) -> dict[str, list[str]]:
    """A folder of nothing but our results is data only on its own: the shell's * names it too."""
    ours = [p for p, files in found.items() if os.path.isdir(p) and own_results(files[:1])]
    if not ours or len(ours) == len(found):
        return found
    warnings.warn(
        f"passed over {printable(ours[0])}, which holds only results of rototrans; "
        "name its files to count them",
        stacklevel=2,
    )
    return found | {path: [] for path in ours}


def _files(path: str) -> list[str]:
    if os.path.isfile(path := os.path.expanduser(path)):
        return [path]
    if files := _chosen(files_under(path)):
        return files
    if os.path.isdir(path):
        raise InputError(
            f"{path}: no images or edge lists in this folder; looked for "
            f"{', '.join(IMAGE_SUFFIXES)} and tables of x, y, theta"
        )
    raise InputError(f"{path}: this pattern matches no images or edge lists")


def _chosen(files: list[str]) -> list[str]:
    """Pictures, also those that will be refused, and lists.

    Beside pictures, a table is an edge list only if its header says so, and curves are left out.
    """
    images = {file for file in files if file.lower().endswith(IMAGE_SUFFIXES + UNREAD_SUFFIXES)}
    tables = [file for file in files if is_table(file)]
    lists = {file for file in tables if _is_list(file, bool(images))}
    if lists and not images and (others := [f for f in tables if f not in lists and _is_csv(f)]):
        warnings.warn(
            f"passed over {len(others)} tables with no columns x and y, such as "
            f"{printable(others[0])}",
            stacklevel=2,
        )
    chosen = images | lists
    return [file for file in files if file in chosen or (not images and holds_outlines(file))]


def _is_csv(file: str) -> bool:
    return file.lower().endswith((".csv", ".tsv"))


def _is_list(file: str, beside_images: bool) -> bool:
    if names_columns(head := head_of(file), "x", "y", "theta") or beside_images:
        return names_columns(head, "x", "y", "theta")
    if _is_csv(file) and (not head or "\0" in head or names_columns(head, "x", "y")):
        return True  # the reader will say what it lacks
    return names_columns(head, "x", "y", "curve") or starts_with_numbers(head)


def largest(items: list[Item]) -> int:
    """Roughly the pixels of the largest image."""
    contents = [item.content for item in items]
    pixels = [content.size for content in contents if isinstance(content, np.ndarray)]
    if files := {one for one in contents if isinstance(one, str) and os.path.isfile(one)}:
        pixels.append(pixel_count(max(files, key=os.path.getsize)))
    return max(pixels, default=0)


def signature(entry: Any) -> Iterator[bytes]:
    """Bytes that change when an entry of `gather`, or an item, does."""
    if isinstance(entry, Item):
        yield from signature(entry.content)
        yield from signature(entry.within)
    elif isinstance(entry, str):
        yield os.fsencode(os.path.abspath(entry))
        with suppress(OSError):
            status = os.stat(entry)
            yield f"{status.st_size} {status.st_mtime_ns}".encode()
    else:
        for part in _parts(entry):
            with suppress(ValueError):  # not an array: it will fail when it is counted
                array = np.asarray(part)
                yield f"{array.dtype} {array.shape}".encode()
                yield repr(array.tolist()).encode() if array.dtype == object else array.tobytes()


def _parts(entry: Any) -> list[Any]:
    if isinstance(entry, Curves):
        return [*entry.points, repr(entry.shapes), *list(vars(entry).values())[1:]]
    if isinstance(entry, Edges):
        return list(vars(entry).values())
    if is_frame(entry):
        return [part for name in entry for part in (name, entry[name])]
    return [entry, getattr(entry, "mask", None)]
