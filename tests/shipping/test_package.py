"""What is installed, and what works without the finite elements' libraries."""

import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import rototrans as rt

ROOT = Path(__file__).parents[2]
LIBRARIES = (
    "numpy scipy xarray pandas matplotlib numba dolfinx ufl basix mpi4py petsc4py PIL skimage"
)
SKIPPED = ",".join(f"{name}.*" for name in [*LIBRARIES.split(), "tifffile", "imagecodecs", "rich"])
SKIP = "follow_imports = skip\nfollow_imports_for_stubs = true\n"


def test_the_wheel_holds_one_name_and_works_outside_the_checkout(shell, script, tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "out", "results", "results-*")
    shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    done = shell(
        sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "./source"
    )
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"rototrans"}
    assert {"rototrans/py.typed", "rototrans/figures/report.html"} <= names
    code = """
        import rototrans as rt
        for name in rt.__all__:
            getattr(rt, name)
        print(rt.model.grid.__file__)
    """
    assert script(code, env={"PYTHONPATH": "site"}).startswith(str(tmp_path / "site"))

    # A user's type checker sees through the lazy names. Other libraries are skipped, for speed.
    (tmp_path / "user.py").write_text(
        "import rototrans as rt\n"
        "reveal_type(rt.solve(rt.Model(0.2)).model.sigma)\n"
        "reveal_type(rt.cooccurrence([]))\n"
        "rt.Model(sigma='wide')\n"
    )
    (tmp_path / "mypy.ini").write_text(f"[mypy]\n[mypy-{SKIPPED}]\n{SKIP}")
    done = shell(sys.executable, "-m", "mypy", "user.py", env={"PYTHONPATH": "site"})
    lines = done.stdout.replace("builtins.", "").splitlines()
    assert len(lines) == 4, done.stdout
    assert '"float"' in lines[0] and "rototrans.histogram.result.Histogram" in lines[1]
    assert '"sigma" to "Model" has incompatible type' in lines[2]


def test_help_loads_no_numerical_library(script):
    printed = script(
        """
        import sys
        from rototrans.cli import app
        for command in app.commands:
            app([command, "--help"], standalone_mode=False)
        assert not {"numpy", "numba", "matplotlib", "dolfinx", "mpi4py"} & set(sys.modules)
        print(len(app.commands))
        """
    )
    assert printed.count("Usage:") == int(printed.split()[-1]) >= 8


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("enhance in.png", {"xarray", "pandas", "h5py", "scipy.optimize"}),
        ("mend in.png", {"xarray", "h5py"}),
        ("histogram in.png", {"matplotlib", "scipy.ndimage"}),
        ("solve --method spectral --decay 0.1", {"matplotlib", "scipy.linalg"}),
    ],
)
def test_a_command_loads_only_the_libraries_that_it_uses(script, tmp_path, command, unused):
    code = f"""
        import sys
        from rototrans.cli import app
        app({command.split()}, standalone_mode=False)
        print({unused} & set(sys.modules))
        """
    rt.write_image(tmp_path / "in.png", np.eye(40))
    script(code)  # compiling loads more
    assert script(code).endswith("set()\n")


def test_without_dolfinx(script):
    printed = script(
        """
        import sys
        sys.modules |= dict.fromkeys(["dolfinx", "mpi4py", "petsc4py", "gmsh", "meshio", "ufl"])
        import numpy as np
        import rototrans as rt

        histogram = rt.cooccurrence([rt.simulate_edges(0.2, rng=0)])
        assert 0.1 < rt.fit(histogram, bootstrap=0, sensitivity=False).sigma < 0.3
        assert rt.solve(rt.Model(decay=0.1), method="spectral").forward.max() > 0
        turns = np.arange(10) * np.pi / 5
        assert len(rt.closed_contours(np.c_[np.cos(turns), np.sin(turns)]).contours) == 1
        try:
            rt.solve()
        except rt.MissingDependencyError as error:
            print(error)
        """
    )
    assert "conda install" in printed and "fenics-dolfinx" in printed


def test_an_oversized_grid_is_refused_under_a_memory_cap(shell):
    command = "ulimit -v 3000000; exec rototrans solve --radius 100000"
    done = shell("bash", "-c", command, env={"OMP_NUM_THREADS": "1"})
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "over the limit" in done.stderr
