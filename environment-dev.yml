# What tests, benchmarks and linters need on top of environment.yml.
name: graphir
channels:
  - conda-forge
dependencies:
  - benchmark
  - catch2 =3
  - clang =22  # For the sanitizer build, and the headers that clang-tidy needs.
  - clang-format =22
  - clang-tools =22
  - libboost-devel  # Boost.Context, for the CUDA emulator.
  - compiler-rt =22
  - doxygen  # For scripts/reference.
  - libvulkan-loader
  - mesa-lavapipe  # A software device, for ONNX Runtime's WebGPU provider.
  - pip
  - python =3.12
  - sysroot_linux-64 <=2.34  # The newest glibc that the archives may need.
