#!/usr/bin/env bash
# SystemDS, SystemML and SciPy read the matrices that feedline writes, and the reverse.
set -euo pipefail
: "${PEERS:?}" "${WORK:?}" "${FEEDLINE:?}"

cargo build -q -p feedline-sparse-matrix --example migrate
MIGRATE=${CARGO_TARGET_DIR:-$PWD/target}/debug/examples/migrate PYTHONPATH=benches/matrix \
  "$PEERS/matrix/venv/bin/python" -B xtask/interop/matrix/exchange.py
