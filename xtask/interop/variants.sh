#!/bin/bash
# Nucleus and feedline read each other's records and VCF; bcftools and feedline, each other's BCF and indexes.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
for script in records indexes callers; do
  "$PEERS/nucleus/bin/python" "xtask/interop/variants/$script.py" "$FEEDLINE" "$WORK/$script"
done
