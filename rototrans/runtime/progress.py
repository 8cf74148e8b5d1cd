"""Progress is a callback, so that the library prints nothing."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, steps done, steps in all). The total may grow as the work goes on."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
