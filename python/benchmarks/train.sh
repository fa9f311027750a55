#!/usr/bin/env bash
# The work that `maturin build --pgo` profiles: the clients' tests, which use the simulators too, and their benchmarks.
set -euo pipefail
cd "$(dirname "$0")/../.."
python -m pip install --quiet --requirement python/tests/requirements.txt
python -B -m pytest --quiet --ignore python/tests/test_rustc.py
for client in triton-nvidia-large triton-amd-large; do
  TRITON_ALWAYS_COMPILE=1 python -B python/benchmarks/clients.py --ours "$client"
done
