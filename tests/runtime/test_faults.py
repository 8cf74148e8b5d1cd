"""Saving and caching on a full disk, under SIGTERM, and with a damaged or outdated cache."""

import os
import signal
import sys
from pathlib import Path

import pytest

import rototrans as rt
from rototrans.runtime import cache

STORED = Path(__file__).parents[1] / "stored"
# Past this limit a write fails as it does on a full disk.
CAPPED = """
import resource
def cap(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""


def test_a_disk_that_fills_at_any_moment_gives_one_error_and_no_draft(shell, tmp_path):
    code = f"""{CAPPED}
import rototrans as rt
result = rt.load({str(STORED / "histogram.nc")!r})
for size in (0, 10, 1000, 10_000, 30_000, 50_000):
    cap(size)
    try:
        result.save("h.nc")
    except rt.InputError as error:
        print(error)
"""
    done = shell(sys.executable, "-c", code)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == 6 * ["h.nc: cannot write it: File too large"]
    assert os.listdir(tmp_path) == []


def test_sigterm_during_a_save_ends_the_process_with_the_file_whole(shell, tmp_path):
    code = f"""
import os, signal, rototrans as rt
from rototrans.files.netcdf import _Draft
write = _Draft.write
_Draft.write = lambda *given: os.kill(os.getpid(), signal.SIGTERM) or write(*given)
rt.load({str(STORED / "solution.nc")!r}).save("a.nc")
"""
    done = shell(sys.executable, "-c", code)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, "")
    assert os.listdir(tmp_path) == ["a.nc"]
    assert rt.load(tmp_path / "a.nc").total.equals(rt.load(STORED / "solution.nc").total)


def test_files_are_read_without_asking_for_a_lock(tmp_path):
    import fcntl

    rt.load(STORED / "solution.nc").save(path := tmp_path / "a.nc")
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # so that HDF5's own request would fail
        assert rt.load(path).model.sigma == 0.3


def test_a_kernel_follows_its_code_and_survives_its_cache(script, tmp_path):
    def run(factor, first=""):
        (tmp_path / "inner.py").write_text(
            f"from rototrans.runtime.jit import kernel\nFACTOR = {factor}\n"
            "@kernel()\ndef scaled(x):\n    return FACTOR * x\n"
        )
        code = f"{CAPPED}{first}\nfrom outer import f\nprint(f(1), len(f.stats.cache_hits))"
        return script(code, env={"ROTOTRANS_CACHE": "cache", "PYTHONDONTWRITEBYTECODE": "1"})

    (tmp_path / "outer.py").write_text(
        "from inner import kernel, scaled\n@kernel()\ndef f(x):\n    return scaled(x) + 2\n"
    )
    assert run(2) == "4 0\n"
    assert run(2) == "4 1\n"
    assert run(3, "cap(100)") == "5 0\n"  # another file changed, and the disk is full


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b""])
def test_a_damaged_entry_is_no_entry(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("ROTOTRANS_CACHE", str(tmp_path))
    cache.remember_bytes("numba", "key", b"machine code")
    assert cache.recall_bytes("numba", "key") == b"machine code"
    (entry,) = tmp_path.glob("numba/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.recall_bytes("numba", "key") is None


def test_the_digest_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    sources = {
        "a/top.py": "def f():\n    from rototrans.b.middle import g",
        "b/middle.py": "from rototrans.c import (\n    bottom,\n)",
        "c/bottom.py": "",
        "c/apart.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def digest_after_editing(name):
        (tmp_path / name).write_text(sources[name] + "\nx = 1")
        return cache.code_digest.__wrapped__(tmp_path / "a")

    first = cache.code_digest.__wrapped__(tmp_path / "a")
    assert digest_after_editing("c/apart.py") == first
    assert digest_after_editing("c/bottom.py") != first


@pytest.mark.parametrize(
    ("line", "message", "left"),
    [
        ("ulimit -f 20; {}", "error: model.nc: cannot write it: File too large\n", []),
        ("{} > /dev/full", "error: cannot write the standard output: No space", ["model.nc"]),
        ("{} | true", "", ["model.nc"]),
    ],
)
def test_a_command_that_cannot_write_says_so_in_one_line(shell, tmp_path, line, message, left):
    command = "rototrans solve --method spectral --decay 0.3 --radius 8"
    done = shell("bash", "-o", "pipefail", "-c", line.format(command))
    assert done.stderr.startswith(message) and os.listdir(tmp_path) == left
    assert done.returncode == done.stderr.count("\n") == bool(message)
