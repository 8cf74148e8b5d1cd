"""Launchers, control groups, locks, and failures on one rank."""

import errno
import fcntl
import math
import os
import socket
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rototrans as rt
from rototrans.runtime import cgroups, cores
from rototrans.runtime.locks import locked
from rototrans.runtime.petsc import require_real_petsc

V2 = {
    "job/memory.max": "1000",
    "job/memory.current": "700",
    "job/memory.stat": "anon 500\nactive_file 50\ninactive_file 150",
    "job/step/memory.max": "max",
    "job/cpu.max": "250000 100000",
    "job/step/cpu.max": "max 100000",
}
V1 = {
    "memory/job/memory.limit_in_bytes": "1000",
    "memory/job/memory.usage_in_bytes": "700",
    "memory/job/memory.stat": "inactive_file 1\ntotal_active_file 50\ntotal_inactive_file 150",
    "cpu/cpu.cfs_quota_us": "250000",  # a container sees its own group at the top
    "cpu/cpu.cfs_period_us": "100000",
    "cpu/job/cpu.cfs_quota_us": "-1",
    "cpu/job/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", V2, (500, 2.5)),
        ("5:memory:/job/step\n3:cpu,cpuacct:/job\n1:name=systemd:/x\n0::/", V1, (500, 2.5)),
        ("0::/", {}, (math.inf, math.inf)),
    ],
)
def test_control_groups(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    assert (cgroups.memory_left(), cgroups.cpu_quota()) == expected


@pytest.mark.parametrize(
    ("variables", "quota", "expected"),
    [
        ({}, math.inf, 16),
        ({}, 2.5, 3),
        ({"SLURM_STEP_NUM_TASKS": "1", "SLURM_CPUS_PER_TASK": "8"}, math.inf, 8),
        ({"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "4", "SLURM_CPUS_PER_TASK": "2"}, math.inf, 2),
        ({"SLURM_STEP_NUM_TASKS": "4"}, math.inf, 1),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}, math.inf, 16),
        ({"PMI_SIZE": "8", "MPI_LOCALNRANKS": "8", "SLURM_CPUS_PER_TASK": "8"}, math.inf, 1),
    ],
)
def test_cores(monkeypatch, variables, quota, expected):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert cores.available_cores() == expected


@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"])
def test_a_launcher_that_mpi4py_cannot_join_is_refused(shell, tmp_path, variable):
    done = shell("rototrans", "solve", "--method", "spectral", env={variable: "4"})
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "started 4 ranks" in done.stderr and variable in done.stderr
    assert os.listdir(tmp_path) == []


def test_complex_petsc_is_named(monkeypatch):
    petsc = types.SimpleNamespace(PETSc=types.SimpleNamespace(ScalarType=np.complex128))
    monkeypatch.setitem(sys.modules, "petsc4py", petsc)
    with pytest.raises(rt.MissingDependencyError, match="complex build"):
        require_real_petsc()


@pytest.fixture(params=[None, errno.ENOLCK, 524])
def lock(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, "no locks")

    if request.param:
        monkeypatch.setattr(fcntl, "flock", refuse)
    return tmp_path / "lock"


def test_a_lock_has_one_owner_at_a_time(lock):
    (count := lock.with_name("count")).write_text("0")

    def add(_):
        with locked(lock):
            count.write_text(str(int(count.read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(100)))
    assert count.read_text() == "100" and os.listdir(lock.parent) == ["count"]


@pytest.mark.parametrize("here", [True, False])
def test_a_killed_owner_holds_nothing_up(lock, here):
    with subprocess.Popen(["true"]) as dead:
        lock.touch()
    owner = lock.with_name("lock.owner")
    owner.symlink_to(f"{socket.gethostname() if here else 'elsewhere'} {dead.pid}")
    if not here:
        os.utime(owner, (0, 0), follow_symlinks=False)
    with locked(lock, wait=False) as held, locked(lock, wait=False) as again:
        assert held and not again


def test_a_forked_worker_can_multiply_after_its_parent_has(script):
    code = """
        import multiprocessing, numpy as np, rototrans as rt
        def work(n):
            return rt.Model().alpha * (np.ones((n, n)) @ np.ones((n, n)))[0, 0]
        work(400)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(work, [400]).get(20))
    """
    assert script(code, env={"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}) == "800.0\n"


def test_an_interrupt_that_lands_in_a_destructor_is_not_lost(script):
    code = """
        import signal, time
        from rototrans.runtime.process import take_over_process
        take_over_process()
        class Doomed:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        try:
            Doomed()
            time.sleep(20)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert script(code) == "interrupted\n"
