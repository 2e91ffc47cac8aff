#!/usr/bin/env bash
# Makes the inputs in FOLDER, times the peers, and prints: workload <TAB> peer <TAB> seconds
set -euo pipefail
: "${PEERS:?set PEERS to the folder of the peers}"
folder=${1:?usage: peers.sh FOLDER}
here=$(dirname "$0")

if [ ! -x "$PEERS/tf/bin/python" ]; then
  # TensorFlow also writes the inputs.
  awk 'NR > 1 { print $1 "\tTensorFlow\tmissing" }' "$here/workloads.tsv"
  exit
fi
mkdir -p "$folder"
export TF_CPP_MIN_LOG_LEVEL=3 TF_ENABLE_ONEDNN_OPTS=0
exec "$PEERS/tf/bin/python" -B "$here/peers.py" "$folder" \
  "$PEERS/tfrecord-rs/loop/target/release/tfrecord-loop"
