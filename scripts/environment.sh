# Sourced by the other scripts. `use_environment [EXTRA]` makes .venv from the pinned versions and puts it on the PATH.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
    local newest  # The last minor version of Python for which PyTorch and ONNX Runtime have wheels.
    case $(uname -smr) in
        Darwin*x86_64) newest=12 ;;
        "Darwin 22."*) newest=13 ;;  # macOS 13
        *) newest=14 ;;
    esac
    for candidate in ${PYTHON:+"$PYTHON"} python3 python3.{11..14} python; do
        if "$candidate" -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $newest))" 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Python 3.11 to 3.$newest is needed. Set PYTHON to its path." >&2
    return 2
}

use_environment() {
    local stamp="$root/.venv/installed${1:+-$1}" wanted python
    wanted=$({ echo "$root"; cat "$root"/{constraints.txt,pyproject.toml,setup.py}; } | cksum)
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing into $root/.venv" >&2
        python=$(find_python)
        [ -x "$root/.venv/bin/pip" ] || "$python" -m venv "$root/.venv"
        (cd "$root" && .venv/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".${1:+[$1]}") >&2
        echo "$wanted" > "$stamp"
    fi
    # The installation compiles nothing, so without bytecode every process would take seconds longer to start.
    unset PYTHONDONTWRITEBYTECODE
    export PATH="$root/.venv/bin:$PATH"
}
