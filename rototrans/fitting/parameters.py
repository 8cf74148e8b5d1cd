"""Which parameters a fit frees, within which bounds, and the values of the others."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from rototrans.fitting.options import BOUNDS
from rototrans.fitting.pair_field import finest_blur
from rototrans.fitting.search import Space
from rototrans.model.grid import Grid
from rototrans.model.parameters import ANGLES, Model
from rototrans.runtime.errors import InputError, require_choice, require_positive
from rototrans.solvers.family import Family

_START = {"decay": 0.03, "source_angle": 0.15}


def parameter_space(
    grid: Grid,
    fixed: Mapping[str, float],
    free: Iterable[str] | None,
    bounds: Mapping[str, tuple[float, float]],
    swept: bool,
    family: Family | None,
) -> Space:
    """Check the arguments of `FitProblem`. If `swept`, the fields come from a family over sigma."""
    names = _free_names(fixed, free, bounds, swept)
    base = replace(Model(), **fixed)
    limits = dict(BOUNDS)
    if family is not None:
        base = replace(family.model, **fixed)
        if family.grid != grid or replace(base, sigma=family.model.sigma) != family.model:
            raise InputError("family must be swept on the histogram's grid, at the fixed values")
        limits["sigma"] = family.sigma_range
    least = {} if swept else finest_blur(grid)
    if least:
        box, usual = (2 * math.pi / angles / math.sqrt(6) for angles in (grid.angles, ANGLES))
        widest = math.sqrt(BOUNDS["source_angle"][1] ** 2 + box**2 - usual**2)
        limits["source_angle"] = max(least["source_angle"], box), widest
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
        require_choice(f"each name in {label}", name, tuple(BOUNDS))


def _free_names(
    fixed: Mapping[str, float], free: Iterable[str] | None, bounded: Iterable[str], swept: bool
) -> list[str]:
    if free is None:
        free = [] if swept else [name for name in BOUNDS if name not in fixed]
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
    return values[0], values[1]
