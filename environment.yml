# What it takes to build the graphir command.
name: graphir
channels:
  - conda-forge
dependencies:
  - ccache
  - cli11 >=2.4
  - cmake >=3.25
  - flatbuffers
  - gxx =14
  - libabseil
  - libboost-headers >=1.81
  - libhwy
  - libonnx =1.22
  - libprotobuf
  - libzip
  - ninja
  - nlohmann_json
  - openblas
  - patchelf >=0.18  # For libgraphir.so.
  - zlib
