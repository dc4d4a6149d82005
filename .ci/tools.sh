# Installing programs into .tools/. Source it with $repo set to the checkout.

# conda_env NAME PACKAGE...: one environment each, because Ollama's and llama.cpp's ggml libraries clash.
conda_env() {
  local prefix="$repo/.tools/$1"
  shift
  command -v micromamba >/dev/null || { echo "Installing $* needs micromamba on PATH." >&2; exit 1; }
  [ -e "$prefix/.installed" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
  touch "$prefix/.installed"
}

# python_for VERSION: the path of a working interpreter, installed if there is none.
python_for() {
  for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python; do
    "$candidate" -c 'import sys, ensurepip; print(sys.executable)' 2>/dev/null && return
  done
  conda_env "python$1" "python=$1" pip
  echo "$repo/.tools/python$1/bin/python"
}

install_servers() {
  conda_env ollama 'ollama=0.24.0=cpu*'
  conda_env llama.cpp 'llama.cpp=9222=cpu*'
}
