#!/bin/bash
# Nucleus and feedline read each other's records and VCF, and htslib queries feedline's indexes.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
for script in records indexes; do
  "$PEERS/nucleus/bin/python" "xtask/interop/variants/$script.py" "$FEEDLINE" "$WORK/$script"
done
