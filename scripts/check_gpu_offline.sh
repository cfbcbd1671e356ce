#!/usr/bin/env bash
# The GPU tests and figures, and the figures for many cores, on a Linux machine without a network.
#
#   scripts/check_gpu_offline.sh --download WHEELS [PYTHON_VERSION]    on a machine with a network
#   scripts/check_gpu_offline.sh WHEELS [OPTIONS OF benchmarks/gpu.py]  on the other, with this checkout and WHEELS
#
# Its python3 must have the large packages: NumPy, Numba, PyTorch, ONNX, ONNX Runtime, Matplotlib and pytest-xdist, and
# with them click, filelock, safetensors, threadpoolctl and tqdm. Nothing is installed outside a temporary folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [ "${1:?Name the folder of wheels.}" = --download ]; then
    small_packages=(annotated-types chess donfig google-crc32c numcodecs platformdirs pydantic pydantic-core setproctitle
        setuptools starlette tensorboardX typing-extensions typing-inspection uvicorn zarr zstandard)
    exec python3 -m pip download --quiet --dest "$2" --no-deps --only-binary :all: --constraint "$root/constraints.txt" \
        --python-version "${3:-3.12}" --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 "${small_packages[@]}"
fi

wheels=$(cd "$1" && pwd)
shift
site=$(mktemp -d)
trap 'rm -r "$site"' EXIT
export PYTHONPATH="$site" PYTHONUNBUFFERED=1
install=(python3 -m pip install --quiet --no-index --no-deps --no-compile --no-build-isolation --upgrade --target "$site")
"${install[@]}" "$wheels"/*.whl
"${install[@]}" "$root"

# A failure of one part must not cost the other's figures.
cd "$root"
status=0
timeout 460 python3 benchmarks/gpu.py "$@" || status=1
timeout $((590 - SECONDS)) python3 benchmarks/growth.py || status=1
exit "$status"
