"""Life on a cluster: cold caches, killed compilers and interrupts."""

import contextlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import rototrans as rt
from rototrans.files.outputs import output_file

QUICK = ["solve", "--sigma", "3", "--source-width", "2", "--radius", "8", "--tol", "0.05"]


def wait_for(condition, job):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_jobs_start_together_on_a_cache_that_a_killed_compile_left(shell, start, tmp_path):
    env = {"ROTOTRANS_CACHE": str(cache := tmp_path / "cache")}
    job = start("rototrans", *QUICK, env=env)
    wait_for(lambda: list(cache.glob("forms/*.c")), job)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    assert not list(cache.glob("forms/*.cached"))

    def run(ranks):
        return shell("rototrans", *QUICK, "-o", f"{ranks}.nc", ranks=ranks, env=env, timeout=400)

    with ThreadPoolExecutor(2) as pool:
        for done in pool.map(run, (1, 2)):
            assert done.returncode == 0, done.stderr
    first, second = (rt.load(tmp_path / f"{ranks}.nc").total for ranks in (1, 2))
    assert abs(first - second).max() < 1e-8


@pytest.mark.parametrize("target", ["launcher", "one rank"])
def test_an_interrupt_ends_every_rank_and_leaves_no_file(start, tmp_path, target):
    job = start("mpirun", "-n", "2", "rototrans", "solve", "--sigma", "0.02", "--tol", "0.001")

    def working():
        ranks = [p for p in psutil.Process(job.pid).children(True) if p.name() == "rototrans"]
        loaded = [any("libgmsh" in part.path for part in p.memory_maps()) for p in ranks]
        return ranks if loaded == [True, True] else None

    ranks = wait_for(working, job)
    time.sleep(1)
    (job if target == "launcher" else ranks[1]).send_signal(signal.SIGINT)
    try:
        job.wait(100)
    except subprocess.TimeoutExpired:
        pytest.fail("the job hangs")
    assert job.returncode != 0
    _, alive = psutil.wait_procs(ranks, timeout=10)
    assert all(rank.status() == psutil.STATUS_ZOMBIE for rank in alive)
    # A rank that is killed outright cannot give up its name, but the next job takes it over.
    with (
        contextlib.chdir(tmp_path),
        output_file(None, "model.nc", overwrite=False, inputs=[]) as out,
    ):
        assert out.path.name == "model.nc"
    assert not list(tmp_path.iterdir())


def test_results_get_a_new_name_unless_told_to_overwrite(shell, tmp_path):
    command = ["rototrans", "solve", "--method", "spectral", "--decay", "0.3", "--radius", "4"]
    for sigma in (0.1, 0.2):
        assert shell(*command, "--sigma", sigma).returncode == 0
    assert rt.load(tmp_path / "model.nc").model.sigma == 0.1
    assert rt.load(tmp_path / "model-2.nc").model.sigma == 0.2
    assert shell(*command, "--sigma", 0.3, "-o", ".", "--overwrite").returncode == 0
    assert rt.load(tmp_path / "model.nc").model.sigma == 0.3


def test_runs_that_start_together_both_keep_their_results(shell, tmp_path):
    def run(sigma):
        return shell("rototrans", "solve", "--method", "spectral", "--decay", 0.3, "--sigma", sigma)

    with ThreadPoolExecutor(2) as pool:
        assert [done.returncode for done in pool.map(run, (0.1, 0.2))] == [0, 0]
    assert sorted(rt.load(path).model.sigma for path in tmp_path.iterdir()) == [0.1, 0.2]


def test_a_progress_callback_that_raises_on_one_rank_ends_the_call_on_all(script):
    code = """
        import numpy as np, rototrans as rt
        from mpi4py import MPI

        class Stop(Exception):
            def __init__(self, *, rank):  # so that it cannot be unpickled
                super().__init__(rank)

        model, grid = rt.Model(1, 0.3, 2, 0.5), rt.Grid.centred(6, 8)
        small = dict(grid=grid, tol=0.05)
        images = [rt.simulate_edges(0.2, shape=(128, 128), rng=seed) for seed in range(4)]
        counts = rt.cooccurrence(images, radius=8, angles=16)
        fitted = rt.fit(counts, bootstrap=0, sensitivity=False)
        calls = {
            "solve": lambda p: rt.solve(model, **small, progress=p),
            "sweep": lambda p: rt.sweep(model, (1, 1.2), **small, cache=False, progress=p),
            "evolve": lambda p: rt.evolve(model, [0.5], **small, progress=p),
            "enhance": lambda p: rt.enhance(np.eye(40), comm=MPI.COMM_WORLD, progress=p),
            "cooccurrence": lambda p: rt.cooccurrence(images, radius=4, progress=p),
            "fit": lambda p: rt.fit(counts, bootstrap=0, sensitivity=False, progress=p),
            "report": lambda p: rt.write_report(fitted, "report.html", progress=p),
        }
        for name, call in calls.items():
            for rank in (0, 1):
                def progress(*_):
                    if MPI.COMM_WORLD.rank == rank:
                        raise Stop(rank=rank)
                try:
                    call(progress)
                    stopped = False
                except (Stop, RuntimeError) as error:
                    stopped = "Stop" in repr(error)
                # A call may report on rank 0 alone.
                agreed = set(MPI.COMM_WORLD.allgather(stopped))
                assert agreed == {True} or (rank and agreed == {False}), name
    """
    script(code, ranks=2, timeout=120)
