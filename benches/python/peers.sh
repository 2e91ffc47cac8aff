#!/usr/bin/env bash
# peers.sh FOLDER: makes the inputs of the recordio, tfrecord and batches areas there, and prints
# `workload TAB peer TAB seconds`. That is numpy, for an epoch. The peer of an array workload is
# feedline's own Rust program, which workloads.py runs in turn with Python.
set -euo pipefail
: "${PEERS:?set PEERS to the folder of the peers}"
benches=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?usage: peers.sh FOLDER}"
folder=$(cd "$1" && pwd)
. "$benches/recordio/env.sh"
export TF_CPP_MIN_LOG_LEVEL=3

(cd "$folder" && "$SDK_PYTHON" "$benches/recordio/peers.py")
[ -s "$folder/clicks.txt" ] || PYTHONPATH=$benches/tfrecord "$PEERS/tf/bin/python" \
  -c 'import inputs, pathlib, sys; inputs.make(pathlib.Path(sys.argv[1]))' "$folder"
[ -s "$folder/table.csv" ] || "$PEERS/tf/bin/python" "$benches/batches/peers.py" make "$folder"
sync
"$PEERS/tf/bin/python" "$benches/batches/peers.py" time "$folder" | grep '^later_epoch'
