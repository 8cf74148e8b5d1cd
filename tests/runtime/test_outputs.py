"""The rules for outputs, at the level of the two blocks that every command uses."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

import rototrans as rt
from rototrans.files.ledger import own_results
from rototrans.files.outputs import output_file, output_folder
from rototrans.runtime.atomic import atomic
from rototrans.runtime.parallel import Serial

SAFE = {"overwrite": False, "inputs": [], "comm": Serial()}
BOLD = SAFE | {"overwrite": True}


@pytest.fixture(autouse=True, params=["local", "no locks or links"])
def here(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if request.param != "local":
        monkeypatch.setattr(fcntl, "flock", refuse)
        monkeypatch.setattr(os, "link", refuse)


def write(path, text="result"):
    with atomic(path) as draft:
        draft.write_text(text)


def contents():
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


def test_a_file_that_appears_during_the_job_stays_and_so_does_the_result():
    with pytest.raises(rt.InputError, match=r"a\.nc exists.*a-2\.nc"):  # noqa: SIM117
        with output_file("a.nc", "x.nc", **SAFE) as out:
            Path("a.nc").write_text("theirs")
            write(out.path)
    assert contents() == {"a.nc": "theirs", "a-2.nc": "result"}


def test_a_job_may_write_its_own_file_again():
    with output_file("new/deep", "x.nc", **SAFE) as out:
        write(out.path, "first")
        write(out.path, "second")
    assert contents() == {"new/deep/x.nc": "second"}


def test_jobs_that_run_together_get_different_names():
    with output_file(None, "x.nc", **BOLD) as a, output_file(None, "x.nc", **BOLD) as b:
        assert (a.path.name, b.path.name) == ("x.nc", "x-2.nc")
    same = SAFE | {"job": "same"}
    with output_folder(None, ["x.nc"], **same) as a, output_folder(None, ["x.nc"], **same) as b:
        assert (a.folder.name, b.folder.name) == ("results", "results-2")
    assert os.listdir() == []


@pytest.mark.parametrize(
    "given",
    ["in/a.png", "link.png", "in", ".", "in/*.png", "**/a.*", "files", "folders", "files/*"],
)
def test_an_input_is_never_an_output(given):
    write("in/a.png", "photograph")
    for link, target in {
        "link.png": "in/a.png",
        "files/b.png": "in/a.png",
        "folders/b": "in",
    }.items():
        Path(link).parent.mkdir(exist_ok=True)
        Path(link).symlink_to(Path(target).absolute())
    block = output_file("in/../in/a.png", "x.nc", **BOLD | {"inputs": [None, given]})
    with pytest.raises(rt.InputError, match="is an input"), block:
        pass


def test_earlier_results_in_a_folder_of_inputs_can_be_replaced():
    for text in ("first", "second"):
        with output_folder("in/out", ["a.nc", "a.png"], **BOLD | {"inputs": ["in"]}) as out:
            for path in out.paths:
                write(path, text)
    assert Path("in/out/a.png").read_text() == Path("in/out/a.nc").read_text() == "second"


def test_results_are_recognised_by_their_content():
    with output_folder(None, ["a.png", "b.csv", "c.tif"], **SAFE) as out:
        for path in out.paths:
            write(path, path.name)
    os.rename("results", "moved")
    os.rename("moved/a.png", "moved/renamed.png")
    Path("moved/c.tif").write_text("other")  # of the same size
    assert own_results(map(str, Path().rglob("*"))) == {"moved/renamed.png", "moved/b.csv"}


@pytest.mark.parametrize("place", [None, "results"])
def test_only_the_same_job_takes_up_one_that_was_cut_short(place):
    def job(name):
        return output_folder(place, ["a.nc", "b.nc"], **SAFE, job=name)

    with pytest.raises(KeyboardInterrupt), job("first") as out:
        write(out.path)
        raise KeyboardInterrupt
    if place:
        with pytest.raises(rt.InputError, match="exists"), job("second"):
            pass
    else:
        with job("second") as out:
            assert out.folder.name == "results-2" and not out.has("a.nc")
    with job("first") as out:
        assert out.folder.name == "results" and out.has("a.nc") and not out.has("b.nc")
        write(out.paths[1])
    assert set(contents()) == {"results/a.nc", "results/b.nc"}


def test_a_resumed_job_does_not_take_what_it_meant_to_replace_for_its_own():
    write("out/a.nc", "another job's")
    with pytest.raises(KeyboardInterrupt), output_folder("out", ["a.nc"], **BOLD, job="j"):
        raise KeyboardInterrupt
    with output_folder("out", ["a.nc"], **BOLD, job="j") as out:
        assert not out.has("a.nc")


def test_another_jobs_checkpoint_is_left_alone():
    with pytest.raises(KeyboardInterrupt), output_file(None, "h.nc", **SAFE, job="first"):
        write("h.nc.checkpoint")
        raise KeyboardInterrupt
    with output_file(None, "h.nc", **SAFE, job="second") as out:
        assert out.path.name == "h-2.nc"
    block = output_file("h.nc", "h.nc", **SAFE, job="second")
    with pytest.raises(rt.InputError, match="unfinished job"), block:
        pass
