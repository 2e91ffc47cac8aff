#!/usr/bin/env bash
# Makes the inputs in FOLDER, and prints `workload, peer, seconds` for pyarrow and scikit-learn.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
folder=${1:?usage: peers.sh FOLDER}
here=$(cd "$(dirname "$0")" && pwd)

python=$PEERS/tf/bin/python
if "$python" -c 'import pyarrow, sklearn' 2>/dev/null; then
  mkdir -p "$folder"
  "$python" "$here/peers.py" "$folder"
else
  awk -F'\t' 'NR > 1 { print $1 "\t" $2 "\tmissing" }' "$here/workloads.tsv"
fi
