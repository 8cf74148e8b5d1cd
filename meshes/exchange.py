"""Mesh files, through meshio. Their coordinates are (x, y, theta), in px and rad."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import meshio
import numpy as np

from rototrans.meshes.formats import mesh_suffix
from rototrans.meshes.tetrahedra import CLOSE, MAX_CELLS, Tetrahedra, on_seam, twins
from rototrans.runtime.atomic import PathLike, atomic
from rototrans.runtime.errors import InputError, LimitError

MAX_BYTES = 2_000_000_000
_WRITERS = {  # each makes a single file
    ".msh": partial(meshio.gmsh.write, fmt_version="2.2", binary=False),
    ".xdmf": partial(meshio.xdmf.write, data_format="XML"),
    ".vtu": meshio.vtu.write,
}
_FACES = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]


def write_mesh(mesh: Tetrahedra, path: PathLike) -> None:
    """Write the whole box x circle, atomically."""
    mesh, suffix = mesh.whole().oriented(), mesh_suffix(path)
    cells = mesh.cells
    # DOLFINx reads only the cells of a .msh file that are in a physical group.
    tags = {f"gmsh:{name}": [np.ones(len(cells), int)] for name in ("physical", "geometrical")}
    content = meshio.Mesh(
        mesh.nodes, [("tetra", cells)], cell_data=tags if suffix == ".msh" else {}
    )
    with atomic(path) as draft, redirect_stderr(io.StringIO()):
        _WRITERS[suffix](draft, content)


def _read_gmsh(path: str) -> meshio.Mesh:
    """Without the entities' physical groups: meshio trips if only some entities have one."""
    head, _, rest = Path(path).read_bytes().partition(b"$Entities")
    with TemporaryDirectory() as folder:
        (bare := Path(folder, "bare.msh")).write_bytes(
            head + rest.partition(b"$EndEntities")[2].lstrip()
        )
        return meshio.gmsh.read(bare)


def _read_xdmf(path: str) -> meshio.Mesh:
    """The first grid alone: DOLFINx writes each set of mesh tags as a further one."""
    root = ElementTree.parse(path).getroot()
    for domain in root.iter("Domain"):
        for grid in domain.findall("Grid")[1:]:
            domain.remove(grid)
    for item in root.iterfind(".//DataItem[@Format='XML']"):
        item.set("Precision", "8")  # text has all its digits
    reader = meshio.xdmf.main.XdmfReader(path)
    return (reader.read_xdmf2 if root.attrib["Version"].startswith("2") else reader.read_xdmf3)(
        root
    )


_READERS = {".msh": _read_gmsh, ".xdmf": _read_xdmf, ".vtu": meshio.vtu.read}


def read_mesh(path: PathLike) -> Tetrahedra:
    """Read tetrahedra that fill a box x [-π, π], and check that their theta faces match."""
    read = _READERS[mesh_suffix(path)]
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    if Path(path).stat().st_size > MAX_BYTES:
        raise LimitError(f"{path}: over the limit of {MAX_BYTES / 1e9:g} GB for a mesh file")
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            content = read(str(path))
        solids = {block.type for block in content.cells if block.dim == 3}
        blocks = [block.data[:, :4] for block in content.cells if block.dim == 3]
        used, cells = np.unique(np.vstack(blocks or [np.zeros((0, 4), int)]), return_inverse=True)
        nodes = np.array(content.points[used], dtype=float)
    except Exception as error:  # meshio's parsers raise whatever they trip over
        raise InputError(f"{path}: not a readable mesh: {error or type(error).__name__}") from None
    if not solids or not all(kind.startswith("tetra") for kind in solids):
        found = ", ".join(sorted(solids)) or "no 3-D cells"
        raise InputError(f"{path}: it has {found}; mesh the volume with tetrahedra only")
    if cells.size > 4 * MAX_CELLS:
        raise LimitError(f"{path}: {cells.size // 4:,} cells, over the limit of {MAX_CELLS:,}")
    if not np.isfinite(nodes).all():
        raise InputError(f"{path}: a node's coordinates are not finite")
    ends = np.array([nodes[:, 2].min(), nodes[:, 2].max()])
    if not np.allclose(ends, [-np.pi, np.pi], rtol=0, atol=1e-4):
        raise InputError(
            f"{path}: its third coordinate runs from {ends[0]:g} to {ends[1]:g}; "
            "it must be theta in rad, from -π to π"
        )
    nodes[:, 2] = np.interp(nodes[:, 2], ends, [-np.pi, np.pi])  # π may have been rounded
    cells = cells.reshape(-1, 4)  # format 2.2 lists a cell once for each group that it is in
    once = np.unique(np.sort(cells, axis=1), axis=0, return_index=True)[1]
    mesh = Tetrahedra(nodes, cells[np.sort(once)])
    _check_seam(mesh, path)
    volumes = mesh.volumes
    if volumes.min() <= 0 or abs(volumes.sum() / np.prod(np.ptp(nodes, axis=0)) - 1) > 100 * CLOSE:
        raise InputError(f"{path}: its cells are flat, overlap or do not fill a box; mesh it again")
    return mesh


def _check_seam(mesh: Tetrahedra, path: PathLike) -> None:
    """Both theta faces must have the same nodes, joined into the same triangles."""
    seam = np.flatnonzero(on_seam(mesh.nodes, half=False))
    twin = np.full(len(mesh.nodes), -1)
    twin[seam] = np.append(seam, -1)[twins(mesh.nodes[seam], half=False)]
    faces = mesh.cells[:, _FACES].reshape(-1, 3)
    faces = faces[np.isin(faces, seam).all(axis=1) & (np.ptp(mesh.nodes[faces, 2], axis=1) < 1)]
    ours, theirs = (np.unique(np.sort(f, axis=1), axis=0) for f in (faces, twin[faces]))
    if not np.array_equal(ours, theirs):
        raise InputError(
            f"{path}: its faces at theta = -π and π do not match; make one a periodic copy of "
            "the other (Periodic Surface, in Gmsh)"
        )
