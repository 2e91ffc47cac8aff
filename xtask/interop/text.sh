#!/usr/bin/env bash
# Exchanges CSV with pyarrow and pandas, and LIBSVM with scikit-learn, in both directions.
# Run benches/tables/setup.sh first.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
: "${WORK:?set WORK to an empty folder}"
: "${FEEDLINE:?set FEEDLINE to the feedline command}"

"$PEERS/tf/bin/python" xtask/interop/text/exchange.py "$FEEDLINE" "$WORK"
