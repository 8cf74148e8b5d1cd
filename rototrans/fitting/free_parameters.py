"""Which parameters a fit frees, within which bounds, and the values of the others."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace

import numpy as np

from rototrans.fitting.measurement import Measured
from rototrans.fitting.options import BOUNDS
from rototrans.fitting.pair_field import REFUSED, finest_blur
from rototrans.fitting.search import Space
from rototrans.model.grid import Grid
from rototrans.runtime.errors import InputError, require_choice, require_positive
from rototrans.solvers.family import Family

_START = {
    "alpha": 1.2,
    "decay": 0.02,
    "source_width": 1.2,
    "source_angle": 0.15,
    "stray_share": 0.1,
    "twin_share": 0.2,
}


def parameter_space(
    grid: Grid,
    fixed: Mapping[str, float],
    free: Iterable[str] | None,
    bounds: Mapping[str, tuple[float, float]],
    usual: Collection[str],
    swept: bool,
    family: Family | None,
) -> Space:
    """Check the arguments of `FitProblem`.

    Args:
        usual: The parameters that are free unless `fixed` or `free` says otherwise.
        swept: The fields come from a family over sigma.
    """
    Measured(**{name: fixed[name] for name in REFUSED if name in fixed}).refuse("a fit", *REFUSED)
    fixed = {name: value for name, value in fixed.items() if name not in REFUSED}
    names = _free_names(fixed, free, bounds, [] if swept else usual, swept)
    base, limits = Measured(**fixed), dict(BOUNDS)
    if family is not None:
        family.model.refuse("a fit", *REFUSED)
        base, own = (Measured(**asdict(family.model) | given) for given in (dict(fixed), {}))
        if family.grid != grid or replace(base, sigma=own.sigma) != own:
            raise InputError("family must be swept on the histogram's grid, at the fixed values")
        limits["sigma"] = family.sigma_range
    least = {} if swept else finest_blur(grid)
    if least:
        box = 2 * math.pi / grid.angles / math.sqrt(6)
        limits["source_angle"] = max(least["source_angle"], box), BOUNDS["source_angle"][1]
        limits["source_width"] = least["source_width"], BOUNDS["source_width"][1] * grid.step
    limits |= {name: _interval(name, ends) for name, ends in bounds.items()}
    for name, value in least.items():
        if (limits[name][0] if name in names else getattr(base, name)) < value * (1 - 1e-3):
            raise InputError(
                f"{name} includes the blur of the bins, so on this grid it cannot be below "
                f"{value:.3g}; raise it"
            )
    base = replace(base, **{name: value for name, value in _START.items() if name in names})
    return Space(base, {name: limits[name] for name in names})


def require_names(label: str, names: Iterable[str]) -> None:
    """Refuse what is no parameter's name."""
    for name in names:
        if name in REFUSED:
            raise InputError(f"a fit cannot take {name}; leave it out of {label}")
        require_choice(f"each name in {label}", name, tuple(BOUNDS))


def _free_names(
    fixed: Mapping[str, float],
    free: Iterable[str] | None,
    bounded: Iterable[str],
    usual: Collection[str],
    swept: bool,
) -> list[str]:
    if free is None:
        free = [name for name in usual if name not in fixed]
    free = [free] if isinstance(free, str) else list(free)
    for label, given in (("fixed", fixed), ("free", free), ("bounds", bounded)):
        require_names(label, given)
    if both := fixed.keys() & free:
        raise InputError(f"{min(both)} is both fixed and free; choose one")
    names = [name for name in BOUNDS if name in (*free, "sigma") and name not in fixed]
    if swept and (others := [name for name in names if name != "sigma"]):
        raise InputError(f'a sweep varies sigma alone; to free {others[0]}, use method "spectral"')
    if idle := set(bounded) - set(names):
        raise InputError(f"{min(idle)} has bounds but is not free; free it, or drop them")
    return names


def _interval(name: str, ends: tuple[float, float]) -> tuple[float, float]:
    label, zero = f"each bound of {name}", BOUNDS[name][0] == 0
    values = [require_positive(label, end, or_zero=zero) for end in np.ravel(ends).tolist()]
    if len(values) != 2 or values[0] >= values[1]:
        raise InputError(f"the bounds of {name} must be (low, high), low < high; got {ends}")
    Measured(**{name: values[1]})  # refuses an end that the parameter cannot reach
    return values[0], values[1]
