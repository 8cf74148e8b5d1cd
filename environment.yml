name: rototrans
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # h5py, mpi4py and scikit-image have no release built for 3.15 yet
  # The finite elements, and the libraries that share their BLAS or HDF5
  - fenics-dolfinx=0.11
  - mpich=5.0
  - mpi4py=4.1
  - petsc4py=3.25  # the newest that DOLFINx is built for
  - libblas=*=*openblas  # the solver may pick a generic BLIS, which is six times slower
  - numpy=2.5
  - scipy=1.18
  - h5py=3.16
  # Gmsh links to these even when it opens no window.
  - fontconfig
  - libgl
  - libglu
  - xorg-libxcursor
  - xorg-libxft
  - xorg-libxinerama
  - pip
  - pip:
      - click==8.5.*
      - gmsh==5.0.*
      - h5netcdf==1.9.*
      - imagecodecs==2027.1.*
      - jinja2==3.1.*
      - lazy-loader==0.6.*
      - matplotlib==3.11.*
      - meshio==5.3.*
      - numba==0.68.*
      - pandas==3.1.*
      - pillow==13.1.*
      - platformdirs==4.16.*
      - psutil==7.2.*
      - rich==15.0.*
      - scikit-image==0.26.*
      - threadpoolctl==3.8.*
      - tifffile==2027.1.*
      - xarray==2026.12.*
      # Building and testing
      - hypothesis==6.179.*
      - mypy==2.5.*
      - pytest==9.2.*
      - pytest-xdist==3.9.*
      - ruff==0.17.*
      - setuptools==84.*
      - vtk==9.7.*  # reads the ParaView files back
