#!/usr/bin/env bash
# Installs PySpark 4 under $PEERS/spark4, beside the wheel and the two originals. Safe to run again.
set -euo pipefail
home="${PEERS:?set PEERS to the folder for the peers}/spark4"
for area in recordio matrix python; do "$(dirname "$0")/../$area/setup.sh"; done

[ -x "$home/bin/pip" ] || python3 -m venv "$home"
"$home/bin/python" -c 'import pandas, pyarrow, pyspark' 2>/dev/null ||
  "$home/bin/pip" install -q pyspark==4.3.0 pyarrow pandas numpy
