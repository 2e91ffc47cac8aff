#!/usr/bin/env bash
# Makes the inputs in FOLDER (1 GB), times the peers, and prints: workload <TAB> peer <TAB> seconds
set -euo pipefail
: "${PEERS:?set PEERS to the folder of the peers}"
folder=${1:?usage: peers.sh FOLDER}
here=$(dirname "$0")

if [ ! -x "$PEERS/matrix/jdk8/bin/java" ]; then
  # It is installed last, and the originals also write the inputs.
  awk -F '\t' 'NR > 1 { print $1 "\t" $2 "\tmissing" }' "$here/workloads.tsv"
  exit
fi
mkdir -p "$folder"
exec "$PEERS/matrix/venv/bin/python" -B "$here/peers.py" "$folder"
