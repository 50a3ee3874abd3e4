# Source this from bash to build with the dependencies in .deps/:
#
#   source scripts/env.sh [dev]
#
# It installs what environment.yml lists if that is missing or has changed.
# `dev` adds environment-dev.yml and test/requirements.txt.
# Without micromamba, mamba or conda, it first installs py-rattler with pip.

GRAPHIR_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
GRAPHIR_ENV=$GRAPHIR_ROOT/.deps/env

_graphir_specs() {
  sed -n '/^dependencies:/,/^[a-z]/s/^ *- \([^#]*\).*/\1/p' "$@" | tr -d ' '
}

_graphir_install_with_rattler() {
  local folder=$GRAPHIR_ROOT/.deps/rattler pip=(python3 -m pip)
  if ! "${pip[@]}" --version >/dev/null 2>&1; then
    python3 -m venv "$folder-pip" >/dev/null 2>&1 || {
      echo "graphir: install micromamba, mamba or conda, or Python 3 with pip" >&2
      return 1
    }
    pip=("$folder-pip/bin/python" -m pip)
  fi
  [ -d "$folder/rattler" ] ||
    "${pip[@]}" install --quiet --target "$folder" py-rattler || return
  PYTHONPATH=$folder python3 "$GRAPHIR_ROOT/scripts/install_with_rattler.py" \
    "$GRAPHIR_ENV" "$@"
}

_graphir_install() {
  local client verb=create
  [ -d "$GRAPHIR_ENV/conda-meta" ] && verb=install
  for client in micromamba mamba conda; do
    if type -P "$client" >/dev/null; then
      command "$client" "$verb" --yes --quiet --prefix "$GRAPHIR_ENV" \
        --override-channels --channel conda-forge "$@"
      return
    fi
  done
  _graphir_install_with_rattler "$@"
}

_graphir_prepare() {
  local stamp=$GRAPHIR_ROOT/.deps/installed specs wanted
  local files=("$GRAPHIR_ROOT/environment.yml") requirements=/dev/null
  # Once the development tools are there, they stay.
  if [ "${1:-}" = dev ] || [ -x "$GRAPHIR_ENV/bin/pytest" ]; then
    files+=("$GRAPHIR_ROOT/environment-dev.yml")
    requirements=$GRAPHIR_ROOT/test/requirements.txt
  fi
  wanted=$(cat "${files[@]}" "$requirements")
  [ -d "$GRAPHIR_ENV" ] && [ "$wanted" = "$(cat "$stamp" 2>/dev/null)" ] && return

  echo "graphir: installing dependencies into .deps/" >&2
  mkdir -p "$GRAPHIR_ROOT/.deps"
  mapfile -t specs < <(for file in "${files[@]}"; do _graphir_specs "$file"; done)
  _graphir_install "${specs[@]}" || return
  if [ "$requirements" != /dev/null ]; then
    "$GRAPHIR_ENV/bin/python" -m pip install --quiet --root-user-action ignore \
      -r "$requirements" || return
  fi
  echo "$wanted" >"$stamp"
}

_graphir_prepare "${1:-}" || return

export PATH=$GRAPHIR_ENV/bin:$PATH
export CXX=$GRAPHIR_ENV/bin/g++
export CMAKE_PREFIX_PATH=$GRAPHIR_ENV
export VULKAN_PREFIX=$GRAPHIR_ENV
export CMAKE_GENERATOR=Ninja
export CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# Lets ccache work with precompiled headers.
export CCACHE_SLOPPINESS=pch_defines,time_macros
