#!/usr/bin/env bash
# peers.sh FOLDER: makes the inputs there, and prints `workload TAB peer TAB seconds`.
#
#   dense.parquet    40,000 vectors of 784 values and a label (127 MB as Records)
#   sparse.parquet   400,000 vectors of size 1,000,000 with 40 entries, and a label (133 MB)
#   matrix.bin       20,000 x 2,000 dense, in binary block (320 MB)
#
# Each side runs on `local[2]` in a session that has started and warmed up. A write goes from a
# cached DataFrame to a committed folder; cumsum goes from one stored matrix to another.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/env.sh"
mkdir -p "${1:?usage: peers.sh FOLDER}"
cd "$1"

"$PEERS/spark4/bin/python" "$here/inputs.py"
if [ -e "$PEERS/recordio/sagemaker-spark.jar" ]; then
  with_python "$PEERS/recordio/spark/bin/python" "$here/jar_peer.py" "$PEERS/recordio/sagemaker-spark.jar"
else
  printf '%s\tsagemaker-spark\tmissing\n' dense-write dense-write-1000 sparse-write
fi

matrix=$PEERS/matrix
if [ -d "$matrix/ds" ]; then
  opened=(java.{nio,io,util,util.concurrent,lang,lang.ref,lang.invoke} sun.nio.ch)
  opened=("${opened[@]/#/--add-opens=java.base/}")
  echo rootLogger.level=off >log4j2.properties
  java -Xmx4g --add-modules=jdk.incubator.vector "${opened[@]/%/=ALL-UNNAMED}" \
    -cp ".:$matrix/ds/SystemDS.jar:$matrix/spark3/*:$matrix/ds/lib/*" \
    "$here/SystemDsOnSpark.java" | grep '^cumsum'
else
  printf 'cumsum\tSystemDS\tmissing\n'
fi
