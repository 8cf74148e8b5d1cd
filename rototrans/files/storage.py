"""Results as NetCDF files that carry their kind, parameters and format version."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from rototrans import __version__
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError, LimitError
from rototrans.runtime.parallel import Comm, Serial, on_root

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
MAX_BYTES = 20_000_000_000
_SINCE_FORMAT_2 = ("alpha", "curvature", "speed", "tangent_diffusion", "normal_diffusion")


class Stored(ABC):
    """A result that can be saved and loaded."""

    kind: ClassVar[str]

    @abstractmethod
    def to_dataset(self) -> xr.Dataset:
        """The whole result, with its parameters as attributes."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""

    def save(self, path: PathLike, comm: Comm = None) -> None:
        """Write a NetCDF file, atomically. With `comm`, collective, and only rank 0 writes."""

        def write() -> None:
            dataset = self.to_dataset().assign_attrs(
                kind=self.kind,
                format_version=FORMAT_VERSION,
                rototrans_version=__version__,
            )
            for variable in dataset.variables.values():
                if variable.ndim and variable.size and variable.dtype.kind in "fiu":
                    # Damage then shows as an error on reading, and not as other numbers.
                    variable.encoding |= {"fletcher32": True, "contiguous": False}
            with atomic(path) as draft:
                dataset.to_netcdf(draft, engine="h5netcdf")

        on_root(comm or Serial(), write)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file of this kind."""
        return cls.decode(read_dataset(path), path)

    @classmethod
    def decode(cls, dataset: xr.Dataset, path: PathLike) -> Self:
        """Rebuild the result that was read from `path`."""
        if (kind := dataset.attrs["kind"]) != cls.kind:
            raise InputError(f"{path}: it holds a {kind}, but a {cls.kind} is needed here")
        try:
            return cls.from_dataset(dataset)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path}: this {kind} is incomplete or damaged: {error}") from None


def read_dataset(path: PathLike) -> xr.Dataset:
    """Read a file that `Stored.save` wrote."""
    import xarray as xr

    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        # Indexes would be read at once, before the size is checked.
        with xr.open_dataset(path, engine="h5netcdf", create_default_indexes=False) as dataset:
            _check_header(dataset, path)
            dataset.load()
        return dataset.assign_coords(dict(dataset.coords.variables))
    except InputError:
        raise
    except Exception as error:  # HDF5 reports damage through many types
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not a readable NetCDF-4 file: {cause}") from None


def _check_header(dataset: xr.Dataset, path: PathLike) -> None:
    kind, found = dataset.attrs.get("kind"), dataset.attrs.get("format_version")
    if not isinstance(kind, str) or not isinstance(found, Integral):
        raise InputError(f"{path}: a NetCDF file, but not one that rototrans wrote")
    if int(found) > FORMAT_VERSION:
        raise InputError(
            f"{path}: written in format {found}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade rototrans"
        )
    if dataset.nbytes > MAX_BYTES:
        raise LimitError(
            f"{path}: it holds {dataset.nbytes / 1e9:.3g} GB, over the limit of "
            f"{MAX_BYTES / 1e9:g} GB; open it with xarray"
        )


def model_from(attributes: Mapping[Any, Any]) -> Model:
    """The model that `dataclasses.asdict` put among a dataset's attributes."""
    values = {name: getattr(Model, name) for name in _SINCE_FORMAT_2} | dict(attributes)
    return Model(**{field.name: float(values[field.name]) for field in fields(Model)})
