#!/usr/bin/env bash
# workloads.sh FOLDER [WORKLOAD]...: times feedline on the inputs that peers.sh left in FOLDER.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/env.sh"
cd "${1:?usage: workloads.sh FOLDER [WORKLOAD]...}"

PYTHONPATH=$(echo "$PEERS"/python/lib/python3*/site-packages)
export PYTHONPATH
with_python "$PEERS/spark4/bin/python" "$here/workloads.py" "${@:2}"
