"""The limits that containers and Slurm set through Linux's control groups, version 1 or 2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

_MEMORY_FILES = (  # the limit, the use, and the prefix of the statistics; for versions 2 and 1
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def memory_left() -> float:
    """The bytes that this process's groups may still take. Cached files give way, so count free."""
    left = [math.inf]
    for folder in _groups("memory"):
        for limit, use, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version, or "max"
                left.append(int((folder / limit).read_text()))
                left[-1] -= int((folder / use).read_text())
                rows = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                left[-1] += sum(int(rows.get(f"{prefix}{n}active_file", 0)) for n in ("", "in"))
    return max(min(left), 0)


def cpu_quota() -> float:
    """How many cores' worth of time this process's groups may use."""
    quotas = [math.inf]
    for folder in _groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                time, period = (int(n) for f in files for n in (folder / f).read_text().split())
                quotas.append(time / period if time > 0 else math.inf)
    return min(quotas)


def _groups(controller: str) -> Iterator[Path]:
    """The process's group and those above it. In a container only the topmost may exist."""
    with suppress(OSError, ValueError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group, top = Path(name.lstrip("/")), ROOT / controller if controllers else ROOT
                yield from (top / folder for folder in (group, *group.parents))
