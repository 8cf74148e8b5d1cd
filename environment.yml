name: rototrans
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  # Finite elements
  - fenics-dolfinx=0.11
  - mpich=5.0
  - mpi4py=4.1
  - petsc4py=3.25
  - python-gmsh=4.15
  - meshio=5.3
  # Numerics, images, files, command line
  - libblas=*=*openblas  # the solver may pick a generic BLIS, which is six times slower
  - numpy=2.5
  - scipy=1.18
  - numba=0.68
  - matplotlib-base=3.11
  - pillow=12.3
  - tifffile=2026.9
  - scikit-image=0.26
  - xarray=2026.9
  - h5netcdf=1.8
  - h5py=3.16
  - click=8.5
  - rich=15.0
  - jinja2=3.1
  - platformdirs=4.13
  - lazy-loader=0.6
  - psutil=7.2
  - threadpoolctl=3.7
  # Building and testing
  - pip
  - setuptools=84
  - pytest=9.1
  - pytest-xdist=3.8
  - hypothesis=6.170
  - ruff=0.16
  - mypy=1.20
  - pip:
      # conda-forge's build needs other C libraries than DOLFINx's does.
      - imagecodecs==2026.11.11
