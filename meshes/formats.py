"""The mesh formats. Imports nothing heavy."""

from pathlib import Path

from rototrans.runtime.atomic import PathLike
from rototrans.runtime.errors import require_choice


def mesh_suffix(path: PathLike) -> str:
    """The suffix, in lower case, if it is that of a mesh format."""
    suffix = Path(path).suffix.lower()
    require_choice(f"{path}: a mesh file's suffix", suffix, (".msh", ".xdmf", ".vtu"))
    return suffix
