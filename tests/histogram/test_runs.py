"""Whole runs: folders, bad files, checkpoints, threads, ranks and the command."""

import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import rototrans as rt
from rototrans.histogram import job

SMALL = {"radius": 6, "angles": 8}
KILLED_AT_A_CHECKPOINT = """
import os
from rototrans import cli
from rototrans.histogram import checkpoint, job
job._ROUNDS, save = (0.1, 0.1), checkpoint.Checkpoint.save
checkpoint.Checkpoint.save = lambda *both: (save(*both), os.kill(os.getpid(), 9))
cli.main()
"""
needs_mpi = pytest.mark.skipif(not find_spec("mpi4py"), reason="needs MPI")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "images").mkdir()
    rng = np.random.default_rng(0)
    for index in range(9):
        pixels = rng.integers(0, 256, (30 + 20 * index, 40), np.uint8)
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def assert_identical(first, second):
    assert np.array_equal(first.counts, second.counts)
    assert np.array_equal(first.observed, second.observed)
    assert np.array_equal(first.density, second.density, equal_nan=True)


def test_folders_are_searched_past_stray_files(folder):
    expected = rt.cooccurrence(folder, **SMALL)
    (folder / "more" / "__MACOSX").mkdir(parents=True)
    (folder / "8.png").rename(folder / "more" / os.fsdecode(b"\xe9[1].PNG"))
    (folder / "more" / "loop").symlink_to(folder)
    for stray in ("._0.png", "Thumbs.db", "README.txt", "0.edges.png", "more/__MACOSX/1.png"):
        (folder / stray).write_text("not an image")
    (folder / "exposures.csv").write_text("1,2,3\n2,2,1\n")
    found = rt.cooccurrence(folder, **SMALL)
    assert_identical(found, expected)
    found.save(folder / "h.nc")
    assert rt.cooccurrence(folder / "[0-2].png", **SMALL).n_images == 3


def test_tables_of_edges_equal_their_lists(tmp_path):
    rows = np.random.default_rng(0).uniform(0, (30, 20, 2 * np.pi), (3, 200, 3))
    np.savetxt(tmp_path / "a.csv", rows[0], delimiter=",")
    np.savetxt(tmp_path / "b.txt", rows[1] * [1, 1, 180 / np.pi], header="x y theta_deg")
    np.savetxt(tmp_path / "c.dat", rows[2])
    (tmp_path / "d.csv").write_text("x,y,theta\n")  # a blank image
    (tmp_path / "README.txt").write_text("2 lists, made in 2020\n")
    expected = rt.cooccurrence([rt.Edges(*one.T, (20, 30)) for one in rows], **SMALL)
    assert_identical(rt.cooccurrence(tmp_path, shape=(20, 30), **SMALL), expected)
    assert rt.Edges.read(tmp_path / "a.csv").shape == (20, 30)
    (tmp_path / "e.csv").write_text("col,row,angle\n1,2,3\n")
    with pytest.warns(UserWarning, match=r"passed over 1 tables .*e\.csv"):
        assert rt.cooccurrence(tmp_path, **SMALL).n_images == 4


def test_images_in_other_formats_are_not_passed_over_in_silence(folder):
    (folder / "IMG_1.HEIC").write_bytes(b"ftypheic")
    (folder / "IMG_2.dng").write_bytes(b"II*\0")
    with pytest.warns(UserWarning, match="IMG_1.HEIC: HEIC files are not read; convert"):
        histogram = rt.cooccurrence(folder, **SMALL)
    assert (histogram.n_images, len(histogram.failures)) == (9, 2)


def test_a_bad_file_costs_only_itself(folder):
    expected = rt.cooccurrence(folder, **SMALL)
    (folder / "4b.png").write_bytes((folder / "4.png").read_bytes()[:200])
    (folder / "gone.jpg").symlink_to("nowhere")
    Image.new("L", (4, 4)).save(folder / "tiny.png")
    with pytest.warns(UserWarning, match=r"left out 2 of 12 .*4b\.png"):
        histogram = rt.cooccurrence(folder, **SMALL)
    assert_identical(histogram, expected)
    assert [os.path.basename(one.name) for one in histogram.failures] == ["4b.png", "gone.jpg"]
    assert histogram.sources[-1].status == "too small"


def test_nothing_to_count_is_an_error_that_names_the_input(tmp_path):
    for items, message in [
        (tmp_path, "no images or edge lists in this folder"),
        (tmp_path / "gone.png", "gone.png: no such file"),
        ([], "no images were given"),
        ([np.eye(4)], "image 0: too small"),
        (rt.Edges([0, 90], [0, 0], [0, 0], (9, 99)), "no two edges lie within 32 px"),
        (rt.Edges([], [], [], (9, 9)), "no edges"),
    ]:
        with pytest.raises(rt.InputError, match=message):
            rt.cooccurrence(items)


def interrupted(folder, monkeypatch):
    """Stop a run after some checkpoints, and return the file."""

    def stop(stage, done, total):
        if done >= 5:
            raise KeyboardInterrupt
        time.sleep(0.02 * (done % 2))

    monkeypatch.setattr(job, "_ROUNDS", (0.01, 0.01))
    with pytest.raises(KeyboardInterrupt):
        rt.cooccurrence(folder, **SMALL, checkpoint=folder / "c", threads=1, progress=stop)
    monkeypatch.undo()
    return folder / "c"


def test_a_run_resumes_to_identical_counts(folder, monkeypatch):
    checkpoint, steps = interrupted(folder, monkeypatch), []
    resumed = rt.cooccurrence(
        folder, **SMALL, checkpoint=checkpoint, progress=lambda _, done, __: steps.append(done)
    )
    assert 0 < steps[0] < steps[-1] == 9
    assert_identical(resumed, rt.cooccurrence(folder, **SMALL))
    assert checkpoint.exists()  # saving the result may yet fail


@pytest.mark.parametrize("change", ["inputs", "settings", "damaged"])
def test_a_checkpoint_of_another_job_is_not_used(folder, monkeypatch, change):
    checkpoint, options = interrupted(folder, monkeypatch), SMALL | {"thin": change == "settings"}
    if change == "inputs":
        Image.open(folder / "0.png").rotate(180).save(folder / "0.png")
    if change == "damaged":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-300])
    with pytest.warns(UserWarning, match=change):
        histogram = rt.cooccurrence(folder, **options, checkpoint=checkpoint)
    assert_identical(histogram, rt.cooccurrence(folder, **options))


def test_another_file_is_never_taken_for_a_checkpoint(folder):
    with pytest.raises(rt.InputError, match="not a checkpoint"):
        rt.cooccurrence(folder, checkpoint=folder / "0.png")
    assert (folder / "0.png").exists()


def test_threads_change_nothing(folder):
    one, five = (rt.cooccurrence([folder] * 20, **SMALL, threads=n) for n in (1, 5))
    assert_identical(one, five)


@needs_mpi
def test_ranks_change_nothing_and_fail_together(folder, script):
    rt.cooccurrence([folder] * 20, **SMALL).save(folder / "serial.nc")
    script(
        """
        import time
        import numpy as np, pytest, rototrans as rt
        from mpi4py import MPI
        from rototrans.histogram import job

        comm, small, work = MPI.COMM_WORLD, {"radius": 6, "angles": 8}, job.Job._work
        assert rt.cooccurrence("images/0.png", **small).n_images == 1  # more ranks than images
        job._ROUNDS = (0.03, 0.03)
        ours = rt.cooccurrence(["images"] * 20, **small, checkpoint="c")
        serial = rt.load("images/serial.nc")
        assert np.array_equal(ours.counts, serial.counts)
        assert np.array_equal(ours.density, serial.density, equal_nan=True)

        taken = []
        def slow_on_one(self, batch):
            taken.extend(batch)
            time.sleep(0.5 * (comm.rank == 1))
            work(self, batch)
        job.Job._work = slow_on_one
        rt.cooccurrence(["images"] * 4, **small)
        assert comm.allgather(len(taken))[1] < 6

        for failing in (0, 2):
            job.Job._work = lambda *_: time.sleep(0.05) or 1 / (comm.rank != failing)
            with pytest.raises(ZeroDivisionError):
                rt.cooccurrence(["images"] * 4, **small)
        job.Job._work = work
        with pytest.raises(ZeroDivisionError):
            rt.cooccurrence("images", **small, progress=lambda _, done, __: 1 / (done < 2))
        with pytest.raises(rt.InputError, match="gone"):
            rt.cooccurrence("gone")
        """,
        ranks=3,
        timeout=120,
    )


@pytest.mark.parametrize("ranks", [None, pytest.param(2, marks=needs_mpi)])
def test_the_command_names_a_bad_file_once_and_keeps_the_rest(folder, shell, ranks):
    (folder / "bad.tif").write_bytes(b"II*\0\xff\xff\0\0")
    options = ("--radius", 6, "--angles", 8, "--thin", "--no-polarity", "-o", "h.nc")
    done = shell("rototrans", "histogram", folder, *options, ranks=ranks)
    assert done.returncode == 3
    assert done.stderr.count("bad.tif") == done.stdout.count("in 9 images") == 1
    with pytest.warns(UserWarning):
        expected = rt.cooccurrence(folder, **SMALL, thin=True, polarity=False)
    assert_identical(rt.load(folder.parent / "h.nc"), expected)
    done = shell("rototrans", "histogram", folder / "bad.tif", ranks=ranks)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1


def test_the_command_draws_adds_and_imports(folder, shell, tmp_path):
    command = ("rototrans", "histogram")
    assert shell(*command, folder / "0.png", "--show-edges", "edges").returncode == 0
    assert rt.read_image(tmp_path / "edges" / "0.edges.png").shape[1] > 500
    assert shell(*command, "histogram.nc", "histogram.nc", "-o", "sum.nc").returncode == 0
    single = rt.load(tmp_path / "histogram.nc")
    assert rt.load(tmp_path / "sum.nc").n_pairs == 2 * single.n_pairs
    np.save(tmp_path / "theirs.npy", single.density.values.T)
    assert "state axes" in shell(*command, "theirs.npy").stderr
    shell(*command, "theirs.npy", "--axes", "theta,y,x", "--zero-index", 15, "-o", "ours.nc")
    np.testing.assert_allclose(rt.load(tmp_path / "ours.nc").density, single.density)


@needs_mpi
def test_a_killed_command_resumes_on_other_ranks(tmp_path, shell):
    for index, image in enumerate(np.random.default_rng(0).random((3, 400, 400))):
        np.save(tmp_path / f"{index}.npy", image)
    arguments = ["histogram", *["."] * 100, "--radius", "6", "--angles", "8", "-o", "h.nc"]
    assert shell(sys.executable, "-c", KILLED_AT_A_CHECKPOINT, *arguments).returncode == -9
    remarks = shell("rototrans", *arguments, ranks=2).stderr
    assert remarks.startswith("resuming from")
    assert "warning" not in remarks
    assert_identical(rt.load(tmp_path / "h.nc"), rt.cooccurrence([tmp_path] * 100, **SMALL))


def test_a_new_run_leaves_a_killed_runs_checkpoint_alone(tmp_path, shell):
    for index, image in enumerate(np.random.default_rng(0).random((2, 400, 400))):
        np.save(tmp_path / f"{index}.npy", image)
    killed = ["histogram", *["0.npy"] * 300, "--radius", "6", "--angles", "8"]
    assert shell(sys.executable, "-c", KILLED_AT_A_CHECKPOINT, *killed).returncode == -9
    kept = (tmp_path / "histogram.nc.checkpoint").read_bytes()
    assert "wrote histogram-2.nc" in shell("rototrans", "histogram", "1.npy", "--radius", 6).stdout
    assert "unfinished job" in shell("rototrans", "histogram", "1.npy", "-o", "histogram.nc").stderr
    assert (tmp_path / "histogram.nc.checkpoint").read_bytes() == kept
    assert shell("rototrans", *killed).stderr.startswith("resuming from histogram.nc.checkpoint")


def test_ctrl_c_ends_the_command_at_once_and_leaves_a_checkpoint(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((1000, 1000)))
    command = ["env", "--default-signal=INT"]  # which a shell's background job ignores
    command += ["rototrans", "histogram", *["a.npy"] * 5000, "-o", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (tmp_path / "out" / "histogram.nc.checkpoint").exists():
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) != 0
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert [file.name for file in (tmp_path / "out").glob("[!.]*")] == ["histogram.nc.checkpoint"]
