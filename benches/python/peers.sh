#!/usr/bin/env bash
# peers.sh FOLDER: makes the inputs of the recordio, tfrecord and batches areas there, and prints
# `workload TAB peer TAB seconds`. The peer of an array workload is feedline's own Rust program for
# it, and that of an epoch is numpy.
set -euo pipefail
: "${PEERS:?set PEERS to the folder of the peers}"
benches=$(cd "$(dirname "$0")/.." && pwd)
programs=${CARGO_TARGET_DIR:-$benches/../target}/release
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

in_rust() {
  for workload in "${@:2}"; do
    seconds=missing
    if [ -x "$programs/$1-workloads" ]; then
      seconds=$("$programs/$1-workloads" "$folder" "$workload" | cut -f 3)
    fi
    printf '%s\tfeedline in Rust\t%s\n' "$workload" "$seconds"
  done
}
in_rust recordio dense-write dense-read-array sparse-write sparse-read-array
in_rust tfrecord parse_criteo_plain encode_criteo_plain
