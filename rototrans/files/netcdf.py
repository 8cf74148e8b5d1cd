"""Datasets to and from NetCDF-4 files.

HDF5 is given an open file, never a name. It then takes no file locks, which many cluster file
systems lack, and never sees a failed write, which it does not survive.
"""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError, LimitError
from rototrans.runtime.signals import uninterrupted

if TYPE_CHECKING:
    import xarray as xr

MAX_BYTES = 20_000_000_000


class _Draft(io.FileIO):
    """A file that keeps its first error for later."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and self.error is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


def write_netcdf(dataset: xr.Dataset, path: PathLike) -> None:
    """Write `dataset` atomically, with checksums, so that damage cannot pass for other numbers."""
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    # Beside pandas 3, older releases of xarray cannot write texts that are held as objects.
    texts = {name: array.astype(str) for name, array in dataset.items() if array.dtype.kind == "O"}
    dataset = dataset.assign(texts).drop_encoding()
    for variable in dataset.variables.values():
        if variable.ndim and variable.size and variable.dtype.kind in "fiu":
            variable.encoding = {"fletcher32": True, "contiguous": False}
            if variable.dtype.kind != "f":  # counts are mostly small numbers; floats hardly shrink
                variable.encoding |= {"zlib": True, "complevel": 1, "shuffle": True}
    with atomic(path) as name, _Draft(name, "w+") as draft:
        try:
            with h5netcdf.File(draft, "w") as file:
                dataset.dump_to_store(H5NetCDFStore(file, mode="w"))
        finally:
            if draft.error:
                raise draft.error


def read_netcdf(path: PathLike) -> xr.Dataset:
    """The whole of a file, in memory."""
    import h5netcdf
    import h5py
    import xarray as xr
    from xarray.backends import H5NetCDFStore, StoreBackendEntrypoint

    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        with uninterrupted(), open(path, "rb") as stream:
            if stream.read(3) == b"CDF":
                raise ValueError('it is NetCDF-3; save it from xarray with engine="h5netcdf"')
            with h5py.File(stream, "r") as raw:
                size = sum(getattr(array, "nbytes", 0) for array in raw.values())
            if size > MAX_BYTES:
                raise LimitError(
                    f"{path}: it holds {size / 1e9:.3g} GB, over the limit of "
                    f"{MAX_BYTES / 1e9:g} GB; open it with xarray"
                )
            with h5netcdf.File(stream, "r", decode_vlen_strings=True) as file:
                store = H5NetCDFStore(file, mode="r")
                with xr.open_dataset(store, engine=StoreBackendEntrypoint) as dataset:
                    return dataset.load()
    except LimitError, MemoryError:
        raise
    except Exception as error:  # HDF5 reports damage through many types
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not a readable NetCDF-4 file: {cause}") from None
