"""Results as NetCDF files that carry their kind, parameters and format version."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from rototrans import __version__
from rototrans.files.labels import arranged, labelled
from rototrans.files.netcdf import read_netcdf, write_netcdf
from rototrans.model.parameters import Model
from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, Serial, on_root

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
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
            write_netcdf(labelled(_without_folders(dataset)), path)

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
            return cls.from_dataset(arranged(dataset))
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path}: this {kind} is incomplete or damaged: {error}") from None


def read_dataset(path: PathLike) -> xr.Dataset:
    """Read a file that `Stored.save` wrote."""
    dataset = read_netcdf(path)
    kind, found = dataset.attrs.get("kind"), dataset.attrs.get("format_version")
    if not isinstance(kind, str) or not isinstance(found, Integral):
        raise InputError(f"{path}: a NetCDF file, but not one that rototrans wrote")
    if int(found) > FORMAT_VERSION:
        raise InputError(
            f"{path}: written in format {found}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade rototrans"
        )
    return dataset


def _without_folders(dataset: xr.Dataset) -> xr.Dataset:
    """`dataset` with absolute paths cut down to what tells them apart: results get passed on."""
    texts = {name: v for name, v in dataset.data_vars.variables.items() if v.dtype.kind in "OU"}
    values = [*dataset.attrs.values(), *(text for v in texts.values() for text in v.values.flat)]
    paths = [text for text in values if isinstance(text, str) and os.path.isabs(text)]
    if not paths:
        return dataset
    top = os.path.join(os.path.commonpath([os.path.dirname(path) for path in paths]), "")
    start = re.compile(rf"(?<![^\s'\"(]){re.escape(top)}(?=\S)")  # a note may quote a path

    def cut(text: Any) -> Any:
        return start.sub("", text) if isinstance(text, str) else text

    each = np.frompyfunc(cut, 1, 1)
    arrays = {name: v.copy(data=np.asarray(each(v.values), v.dtype)) for name, v in texts.items()}
    return dataset.assign(arrays).assign_attrs({k: cut(v) for k, v in dataset.attrs.items()})


def model_from(attributes: Mapping[Any, Any]) -> Model:
    """The model that `dataclasses.asdict` put among a dataset's attributes."""
    values = {name: getattr(Model, name) for name in _SINCE_FORMAT_2} | dict(attributes)
    return Model(**{field.name: float(values[field.name]) for field in fields(Model)})
