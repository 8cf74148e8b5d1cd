"""Tables of oriented points: the sources and sinks of the equation."""

import numpy as np

from rototrans.files.tables import read_points
from rototrans.model.points import oriented_points
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError


def read_sources(path: PathLike, degrees: bool = False) -> np.ndarray:
    """`oriented_points` from a text table."""
    table = read_points(path, degrees)
    if "theta" not in table:
        raise InputError(f"{path}: oriented points need a column theta beside x and y")
    columns = [table[name] for name in ("x", "y", "theta", "weight") if name in table]
    return oriented_points(np.column_stack(columns), str(path))
