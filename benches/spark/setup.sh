#!/usr/bin/env bash
# Installs PySpark 4 beside the wheel, and the two originals. Safe to run again.
set -euo pipefail
for area in recordio matrix; do bash "$(dirname "$0")/../$area/setup.sh"; done
"$PEERS/python/bin/pip" install -q pyspark==4.3.0 pandas
