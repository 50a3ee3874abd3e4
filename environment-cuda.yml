# What scripts/test-cuda installs on a machine that has no CUDA Toolkit.
name: graphir-cuda
channels:
  - conda-forge
dependencies:
  - cuda-cudart-dev
  - cuda-nvcc-impl  # nvcc without a host compiler of its own.
  - cuda-version =13.0
  - libcublas-dev
