import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Taken before MPI starts in this process and adds variables that would mislead a child job.
ENVIRONMENT = dict(os.environ)


@pytest.fixture
def shell(tmp_path):
    """Run a command in tmp_path, under mpirun when `ranks` is given."""

    def run(*command, ranks=None, env=None, timeout=600):
        launcher = ["mpirun", "-n", str(ranks)] if ranks else []
        return subprocess.run(
            [*launcher, *map(str, command)],
            cwd=tmp_path,
            env=ENVIRONMENT | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return run


@pytest.fixture
def start(tmp_path):
    """Start a command in tmp_path, in a process group that ends with the test."""
    jobs = []

    def begin(*command, env=None):
        variables = ENVIRONMENT | (env or {})
        jobs.append(subprocess.Popen(command, cwd=tmp_path, env=variables, start_new_session=True))
        return jobs[-1]

    yield begin
    for job in jobs:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGTERM)
            job.wait()


@pytest.fixture
def script(shell):
    """Run Python code that must succeed, and return what it prints."""

    def run(code, **options):
        runner = ["-m", "mpi4py"] if options.get("ranks") else []  # an exception ends all ranks
        done = shell(sys.executable, *runner, "-c", textwrap.dedent(code), **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def distance():
    """The relative l2 distance of a field from the truth."""

    def between(found, truth):
        found, truth = np.ravel(found), np.ravel(truth)
        return np.linalg.norm(found - truth) / np.linalg.norm(truth)

    return between
