#!/usr/bin/env bash
# peers.sh FOLDER: makes the inputs there, and prints `workload TAB peer TAB seconds`.
#
#   dense.pbr    20,000 rows of 784 float32 and a label (64 MB)
#   sparse.pbr   100,000 rows of 1,000,000 columns, about 40 entries and a label (33 MB)
#   raw100.rec   1,000,000 records of 100 bytes (108 MB)
#
# Writers go from rows in memory to a new file, with no fsync. Readers go from the page cache to one
# matrix and its labels, or visit each raw record. The SDK makes the inputs, so it must be installed.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/env.sh"
mkdir -p "${1:?usage: peers.sh FOLDER}"
cd "$1"

missing() {
  for workload in "${@:2}"; do printf '%s\t%s\tmissing\n' "$workload" "$1"; done
}

"$SDK_PYTHON" "$here/peers.py"
if [ -e "$SPARK_JAR" ]; then
  spark_java "$here/SparkConverter.java"
else
  missing sagemaker-spark dense-write sparse-write dense-read-array sparse-read-array
fi
if [ -x "$DMLC" ]; then
  "$DMLC" time raw100.rec peer.out
else
  missing dmlc raw100-read raw100-write
fi
