# All that backplane, its tests and its examples are built with. ./run uses whichever conda environment is active:
#   conda env create -f environment.yml && conda activate backplane && ./run test
name: backplane
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - armadillo
  - cli11>=2.1
  - libboost-devel>=1.74
  - libhwy>=1.0
  - nlohmann_json>=3.11
  - xxhash
  - tomlplusplus>=3.3
  - zlib
  # For its copy of pocketfft's header
  - pythran
  # This build shares backplane's threads. The default one works too, but keeps a second pool.
  - openblas=*=openmp*
  # Plugins that are built only where these are found
  - eigen=3.4
  - fortran-compiler
  - openmpi
  - rust
  # Examples and tests
  - dlpack
  - numpy
  - pcre2
  - pkg-config
  - python>=3.11
