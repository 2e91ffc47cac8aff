#!/usr/bin/env bash
# peers.sh FOLDER: makes a table of a million rows there, and times the peers on it.
#
# 13 numeric and 12 categorical columns become shuffled, standardised batches of 256 x 303 floats.
#   csv_to_first_batch  open the CSV, fit levels and statistics, deliver the first batch
#   later_epoch         one more epoch, in a new order
# The workloads `memory_*` have no peer.
set -euo pipefail
: "${PEERS:?set PEERS to the folder of the peers}"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: peers.sh FOLDER}"
folder=$(cd "$1" && pwd)
export DO_NOT_TRACK=1 AWS_EC2_METADATA_DISABLED=true PYTHONDONTWRITEBYTECODE=1

[ -s "$folder/table.csv" ] || "$PEERS/tf/bin/python" "$here/peers.py" make "$folder"
"$PEERS/tf/bin/python" "$here/peers.py" time "$folder"

jar=$PEERS/h2o/h2o-3.28.1.3.jar
if [ ! -s "$jar" ] || ! command -v javac > /dev/null; then
  printf '%s\tH2O DeepWater\tmissing\n' csv_to_first_batch later_epoch
  exit
fi
classes=$(mktemp -d "$folder/h2o.XXXXXX")
trap 'rm -rf "$classes"' EXIT
javac -proc:none -nowarn -cp "$jar" -d "$classes" "$here/DeepWater.java" >&2
java -Xmx5g -XX:+UseParallelGC --add-opens java.base/java.lang=ALL-UNNAMED \
  -Djava.io.tmpdir="$classes" -cp "$classes:$jar" DeepWater "$folder/table.csv" "$classes" |
  grep $'\tH2O DeepWater\t'
