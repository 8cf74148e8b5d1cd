"""Stored files: those of earlier releases, and damaged or foreign ones."""

import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.files.storage import Stored
from rototrans.loading import _CLASSES

STORED = Path(__file__).parents[1] / "stored"
FILES = sorted(STORED.glob("*.nc"))


def test_a_file_of_every_kind_is_kept():
    assert {rt.load(path).kind for path in FILES} == set(_CLASSES)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_stored_result_pickles(path):
    result = rt.load(path)
    xr.testing.assert_identical(
        pickle.loads(pickle.dumps(result)).to_dataset(), result.to_dataset()
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_stored_file_opens_whole_and_round_trips(path, tmp_path):
    rt.load(path).save(tmp_path / "again.nc")
    old, new = xr.load_dataset(path), xr.load_dataset(tmp_path / "again.nc")
    assert new.attrs["rototrans_version"] == rt.__version__
    for name, variable in old.variables.items():  # later formats may add to what was there
        xr.testing.assert_allclose(variable, new.variables[name])
    kept = {name: value for name, value in old.attrs.items() if not name.endswith("_version")}
    same = {name: new.attrs[name] for name in kept}
    xr.testing.assert_identical(xr.Dataset(attrs=kept), xr.Dataset(attrs=same))


def test_the_stored_solution_and_family_hold_what_they_say(distance):
    solution, family = rt.load(STORED / "solution.nc"), rt.load(STORED / "family.nc")
    assert solution.model == rt.Model(0.3, 0.2, 1.5, 0.5)
    exact = rt.solve(solution.model, method="spectral", grid=solution.grid, tol=1e-6)
    assert distance(solution.backward, exact.backward) < solution.tol
    assert distance(family(0.3).total, exact.total) < family.tol
    with pytest.raises(rt.InputError, match="grid values only"):
        solution.fem.evaluate([0, 0, 0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.assign_attrs(format_version=3), "format 3.*upgrade"),
        (lambda d: d.assign_attrs(format_version="new"), "not one that rototrans wrote"),
        (lambda d: d.assign_attrs(kind="hologram"), "hologram"),
        (lambda d: d.drop_attrs(), "not one that rototrans wrote"),
        (lambda d: d.drop_vars("backward"), "incomplete or damaged"),
    ],
)
def test_foreign_files_get_a_clear_message(tmp_path, change, cause):
    path = tmp_path / "odd.nc"
    change(xr.load_dataset(STORED / "solution.nc")).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(rt.InputError, match=f"odd.nc.*{cause}"):
        rt.load(path)


def test_netcdf_3_is_named(tmp_path):
    xr.Dataset({"a": 1.0}).to_netcdf(tmp_path / "a.nc", engine="scipy")
    with pytest.raises(rt.InputError, match="NetCDF-3"):
        rt.load(tmp_path / "a.nc")


def test_the_wrong_kind_is_named():
    with pytest.raises(rt.InputError, match="holds a solution, but a histogram is needed"):
        rt.Histogram.load(STORED / "solution.nc")


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    import h5netcdf

    with h5netcdf.File(path := tmp_path / "huge.nc", "w") as file:
        file.attrs.update(kind="solution", format_version=1)
        file.dimensions = {"x": 100_000, "y": 100_000}
        file.create_variable("forward", ("x", "y"), float, chunks=(10, 10))
    with pytest.raises(rt.LimitError, match="80 GB"):
        rt.load(path)


@given(st.sampled_from(FILES), st.floats(0, 0.999))
def test_a_truncated_file_is_refused(tmp_path_factory, path, share):
    data, cut = path.read_bytes(), tmp_path_factory.mktemp("cut") / "cut.nc"
    cut.write_bytes(data[: int(share * len(data))])
    with pytest.raises(rt.InputError, match=r"cut\.nc"):
        rt.load(cut)


@given(st.floats(0, 0.999), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(tmp_path_factory, at, flip):
    data = bytearray((STORED / "solution.nc").read_bytes())
    data[int(at * len(data))] ^= flip
    (path := tmp_path_factory.mktemp("flip") / "flip.nc").write_bytes(data)
    with suppress(rt.InputError):
        assert rt.load(path).total.equals(rt.load(STORED / "solution.nc").total)


def shuffled(dataset):
    """Every variable transposed, and every labelled dimension in another order."""
    rng = np.random.default_rng(0)
    orders = {dim: np.roll(rng.permutation(dataset.sizes[dim]), 1) for dim in dataset.indexes}
    return dataset.isel(orders).transpose().drop_encoding()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_file_is_read_by_label(path, saved_again, tmp_path):
    result = rt.load(path)
    if saved_again:
        result.save(path := tmp_path / "again.nc")
    dataset = xr.load_dataset(path)
    if not saved_again:  # a fit's parameters keep the order in which the old file names them
        dataset = shuffled(dataset).sel({d: dataset[d] for d in {"parameter"} & {*dataset.dims}})
    else:
        assert set(dataset.indexes) == set(dataset.dims)
        dataset = shuffled(dataset)
    if {"x", "y", "theta"} <= set(dataset.dims):
        dataset["theta"] = dataset["theta"].copy(data=dataset["theta"].values % (2 * np.pi))
    dataset.to_netcdf(tmp_path / "shuffled.nc", engine="h5netcdf")
    xr.testing.assert_allclose(rt.load(tmp_path / "shuffled.nc").to_dataset(), result.to_dataset())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("contours", lambda d: d.isel(spot=slice(1, None)), "along spot have been removed"),
        ("histogram", lambda d: d.isel(theta=slice(4)), "round the circle"),
        ("histogram", lambda d: d.isel(x=[0, 1, 3]), "even spacing"),
        ("solution", lambda d: d.drop_vars("y"), "no labels along y"),
    ],
)
def test_a_file_that_lost_some_labels_is_refused(tmp_path, name, change, cause):
    rt.load(STORED / f"{name}.nc").save(path := tmp_path / "a.nc")
    change(xr.load_dataset(path)).drop_encoding().to_netcdf(path, engine="h5netcdf")
    with pytest.raises(rt.InputError, match=cause):
        rt.load(path)


def test_a_stored_result_names_no_folder_of_this_machine(tmp_path):
    class Named(Stored):
        kind = from_dataset = "names"

        def to_dataset(self):
            notes = ["", "the same as /home/me/a/1.png", "3/4 masked"]
            names = ["/home/me/a/1.png", "/home/me/b/1.png", "image 2"]
            return xr.Dataset({"name": ("n", names), "note": ("n", notes)})

    Named().save(tmp_path / "a.nc")
    stored = xr.load_dataset(tmp_path / "a.nc")
    assert stored["name"].values.tolist() == ["a/1.png", "b/1.png", "image 2"]
    assert stored["note"].values.tolist() == ["", "the same as a/1.png", "3/4 masked"]
