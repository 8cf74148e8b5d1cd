"""Several ranks, threads, and life beside the user's own PETSc and Gmsh."""

import gc
from concurrent.futures import ThreadPoolExecutor

import gmsh
import numpy as np
import psutil
import pytest

import rototrans as rt

QUICK = {"model": rt.Model(3, 0, 3, 0.8), "grid": rt.Grid.centred(8, 8), "tol": 0.05}


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_the_solution_is_continuous_round_the_circle(script, ranks):
    printed = script(
        """
        import numpy as np
        import rototrans as rt
        from mpi4py import MPI

        model, grid = rt.Model(0.5, 0.3, 2, 0.5), rt.Grid.centred(6, 16)
        plane = np.random.default_rng(0).uniform(-4, 4, (200, 2))
        for source in (None, [0, 0.5, 3.0]):  # a half mesh, and a whole one
            found = rt.solve(model, grid=grid, source=source, margin=30, tol=0.02)
            exact = rt.solve(model, grid=grid, source=source, method="spectral", tol=1e-5)
            for seam in (np.pi, 0):
                below, above = (
                    found.fem.evaluate(np.column_stack([plane, np.full(200, seam + side)]))
                    for side in (-1e-9, 1e-9)
                )
                assert np.abs(below - above).max() < 1e-5 * np.abs(below).max()
            assert np.linalg.norm(found.total - exact.total) < 0.02 * np.linalg.norm(exact.total)
            assert len(set(MPI.COMM_WORLD.allgather(found.total.values.tobytes()))) == 1
        print("same")
        """,
        ranks=ranks,
    )
    assert printed.count("same") == ranks


def test_a_sub_communicator_needs_no_other_rank(script):
    printed = script(
        """
        import rototrans as rt
        from mpi4py import MPI

        world = MPI.COMM_WORLD
        comm = world.Split(world.rank // 2)
        if world.rank < 2:
            found = rt.solve(rt.Model(2), tol=0.002, grid=rt.Grid.centred(8, 8), comm=comm)
            print(found.fem.function.function_space.mesh.comm.size, end="")
        world.Barrier()
        """,
        ranks=3,
        timeout=120,
    )
    assert printed == "22"


def test_a_sweep_on_two_ranks_equals_one_on_one(script):
    script(
        """
        import numpy as np
        import rototrans as rt
        from mpi4py import MPI

        request = dict(sigma_range=(2, 10), tol=0.05, grid=rt.Grid.centred(8, 8), cache=False)
        shared, alone = rt.sweep(**request), rt.sweep(**request, comm=MPI.COMM_SELF)
        np.testing.assert_allclose(shared(4).total, alone(4).total, atol=1e-9)
        """,
        ranks=2,
    )


def test_an_error_on_one_rank_is_raised_on_all(script):
    printed = script(
        """
        import rototrans as rt
        from mpi4py import MPI

        def source(x, y, theta):
            if MPI.COMM_WORLD.rank == 1:
                raise KeyError
            return 1 / (1 + x**2 + y**2)

        try:
            rt.solve(rt.Model(1, 1), source=source)
        except KeyError:
            print("raised")
        """,
        ranks=2,
        timeout=120,
    )
    assert printed.count("raised") == 2


def test_corners_and_a_users_term_on_two_ranks_equal_those_on_one(script):
    script(
        """
        import numpy as np
        import rototrans as rt
        from mpi4py import MPI

        model = rt.Model(0.8, 0, 2, 0.6, 0.7, tangent_diffusion=0.3)
        for term in (None, lambda p, x: 0.1 * p.dx(2)):
            request = dict(grid=rt.Grid.centred(6, 8), tol=0.05, term=term)
            shared, alone = (rt.solve(model, **request, comm=c) for c in (None, MPI.COMM_SELF))
            assert np.linalg.norm(shared.total - alone.total) < 1e-3 * np.linalg.norm(alone.total)
        """,
        ranks=2,
    )


def test_progress_that_raises_on_one_rank_ends_all(script):
    printed = script(
        """
        import rototrans as rt
        from mpi4py import MPI

        def progress(*step):
            if MPI.COMM_WORLD.rank == 0:
                raise KeyError

        for call in (rt.solve, rt.sweep):
            try:
                call(rt.Model(3, 0.1, 3), tol=0.05, grid=rt.Grid.centred(4, 8), progress=progress)
            except KeyError:
                print("raised")
        """,
        ranks=2,
        timeout=120,
    )
    assert printed.count("raised") == 4


def test_threads(script):
    script(
        """
        from concurrent.futures import ThreadPoolExecutor
        import rototrans as rt

        def solve(sigma):
            return rt.solve(rt.Model(sigma, 0, 3, 0.8), tol=0.05).total

        with ThreadPoolExecutor(3) as pool:  # MPI and PETSc start off the main thread
            first, other, second = pool.map(solve, [3, 4, 3])
        assert first.equals(second) and first.equals(solve(3)) and not first.equals(other)
        """
    )


def test_the_users_gmsh_model_is_left_alone():
    expected = rt.solve(**QUICK).total
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.model.add("mine")
        gmsh.model.occ.addSphere(0, 0, 0, 1)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.MeshSizeMax", 0.1)
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(rt.solve, **QUICK).result().total
        assert gmsh.model.getCurrent() == "mine"
        assert gmsh.model.getEntities(3) == [(3, 1)]
        assert gmsh.option.getNumber("Mesh.MeshSizeMax") == 0.1
    finally:
        gmsh.finalize()
    np.testing.assert_array_equal(found, expected)


def test_repeated_solves_do_not_grow_memory():
    def resident_after(solves):
        for _ in range(solves):
            rt.solve(**QUICK)
        gc.collect()
        return psutil.Process().memory_info().rss

    before = resident_after(5)
    assert resident_after(25) - before < 25e6  # one solve's factors take about 20 MB
