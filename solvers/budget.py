"""Refusing work that would not fit in memory, before it starts."""

import math

from mpi4py import MPI

from rototrans.meshes.tetrahedra import MAX_CELLS
from rototrans.runtime.errors import LimitError
from rototrans.runtime.memory import available_memory
from rototrans.runtime.parallel import Comm
from rototrans.solvers.problem import Problem

MAX_SAMPLES = 4e9  # sources × nodes of the grid: some minutes of work
_NODE_BYTES = 130  # for each node of the grid, on each rank and in each direction


def free_gigabytes(comm: Comm) -> float:
    """Three quarters of what the job's machines have free. Collective."""
    machines = dict(comm.allgather((MPI.Get_processor_name(), available_memory())))
    return 0.75e-9 * sum(machines.values())


class Budget:
    """The bytes that `problems` may take, on all ranks together. Collective."""

    def __init__(self, problems: list[Problem], comm: Comm) -> None:
        request, self._problems = problems[0].request, len(problems)
        self._bytes, self._degree = (
            1e9 * (request.max_memory or free_gigabytes(comm)),
            request.degree,
        )
        placements = [one for problem in problems for one in problem.placements.values()]
        nodes, copies = math.prod(request.grid.shape), sum(len(one.sources) for one in placements)
        reflected = len(problems) == 1 and all(one.unmoved for one in placements)
        self._fixed = _NODE_BYTES * nodes * comm.size * (1 if reflected else len(placements))
        if self._fixed > self._bytes:
            raise LimitError(
                f"the grid's {nodes:,} nodes need about {self._fixed / 1e9:.3g} GB, over the "
                f"limit of {self._bytes / 1e9:.2g} GB; use a coarser grid, or raise max_memory"
            )
        if nodes * copies > MAX_SAMPLES:
            raise LimitError(
                f"{copies // len(placements):,} sources on {nodes:,} nodes are over the finite "
                f"elements' limit of {MAX_SAMPLES:.0e} values; use the spectral method"
            )

    def afford(self, cells: float, purpose: str, factorisations: float = 1) -> None:
        """Refuse a mesh whose matrices and factors would not fit."""
        # The matrix grows as the unknowns, and the factors of a 3-D problem as their 4/3 power.
        size = cells * (min(self._degree + 1, 4) / 4) ** 3  # as cells of degree 4
        need = self._fixed + self._problems * factorisations * (5e4 * size + 6e3 * size ** (4 / 3))
        if need > self._bytes or cells > MAX_CELLS:
            raise LimitError(
                f"{purpose} needs {cells:,.0f} cells or more and about {need / 1e9:.3g} GB, over "
                f"the limit of {MAX_CELLS:,} cells or {self._bytes / 1e9:.2g} GB; raise tol or "
                "max_memory, use fewer sources, or use the spectral method"
            )
