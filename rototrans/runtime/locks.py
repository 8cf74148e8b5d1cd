"""Locks between processes, which die with their owner, on any file system."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_POLL = 0.05  # s
_HEARTBEAT = 5.0  # s
_SILENCE = 60.0  # s without a heartbeat, after which an owner on another machine counts as dead


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold the lock named `path` during the block. Without `wait`, yield False if it is taken.

    The lock leaves no file behind, unless its owner is killed; the next owner removes that.
    """
    with ExitStack() as release:
        while not (held := _take(path, release)) and wait:
            time.sleep(_POLL)
        yield held


def _take(path: Path, release: ExitStack) -> bool:
    with ExitStack() as attempt:
        try:
            file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:  # another user's, in a shared folder
            if not path.exists():
                raise
            file = os.open(path, os.O_RDONLY)
        attempt.callback(os.close, file)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(file), path.stat()):
                return False  # its last owner removed it meanwhile
        except BlockingIOError, FileNotFoundError:
            return False
        except OSError:  # NFS, Lustre and Cray's DVS may have no locks
            _remove(path)
            return _take_by_name(path.with_name(f"{path.name}.owner"), release)
        attempt.callback(_remove, path)
        release.push(attempt.pop_all())
        return True


def _take_by_name(path: Path, release: ExitStack) -> bool:
    """The lock is a link to "host pid", which is made in one step and touched while it is held."""
    if _abandoned(path):
        _remove(path)
    try:
        path.symlink_to(f"{socket.gethostname()} {os.getpid()}")
    except FileExistsError:
        return False
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT):
            with suppress(OSError):
                os.utime(path, follow_symlinks=False)

    release.callback(_remove, path)
    release.callback(done.set)
    threading.Thread(target=beat, daemon=True).start()
    return True


def _abandoned(path: Path) -> bool:
    try:
        if time.time() - path.lstat().st_mtime > _SILENCE:
            return True
        host, _, pid = os.readlink(path).rpartition(" ")
        if host == socket.gethostname():
            os.kill(int(pid), 0)  # sends nothing
    except ProcessLookupError:
        return True
    except OSError, ValueError:
        pass
    return False


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
