"""Progress is a callback, so that the library prints nothing."""

from collections.abc import Callable

from rototrans.runtime.parallel import Comm, together

Progress = Callable[[str, int, int], None]
"""Called with (stage, steps done, steps in all). The total may grow as the work goes on."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""


def announce(comm: Comm, progress: Progress, stage: str, done: int, total: int) -> None:
    """Call `progress`; if it raises on any rank, raise on all. Collective.

    Where ranks report at their own pace, call `progress` itself inside `together`.
    """
    with together(comm, BaseException):
        progress(stage, done, total)
