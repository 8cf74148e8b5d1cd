"""The errors that rototrans raises. Each message is one line: the input, the cause, the remedy."""

import math
from numbers import Integral, Real


class RototransError(Exception):
    """Base of every error that rototrans raises on purpose."""


class InputError(RototransError, ValueError):
    """A file, array or parameter cannot be used."""


class LimitError(InputError):
    """An input is past a stated size limit, or a job past its memory budget."""


class SolverError(RototransError, RuntimeError):
    """A computation failed, or could not reach its tolerance."""


class MissingDependencyError(RototransError, ImportError):
    """The call needs a library that is not installed."""


def require_positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """Return `value` as a float, if it is a finite number above zero."""
    if isinstance(value, Real) and math.isfinite(number := float(value)):  # noqa: SIM102
        if number > 0 or (or_zero and number == 0):
            return number
    bound = "0 or more" if or_zero else "greater than 0"
    raise InputError(f"{name} must be a finite number, {bound}; got {value}")


def require_count(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, Integral) and int(value) >= least:
        return int(value)
    raise InputError(f"{name} must be a whole number, {least} or more; got {value}")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
