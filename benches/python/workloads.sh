#!/usr/bin/env bash
# workloads.sh FOLDER [WORKLOAD]...: times the wheel on the files that peers.sh left there.
set -euo pipefail
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
here=$(cd "$(dirname "$0")" && pwd)
exec "${PEERS:?set PEERS to the folder of the peers}/python/bin/python" -B \
  "$here/workloads.py" "${CARGO_TARGET_DIR:-$here/../../target}/release" "$@"
