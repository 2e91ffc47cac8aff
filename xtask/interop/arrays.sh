#!/usr/bin/env bash
# NumPy, SciPy, pandas and pyarrow read feedline's .npy, .npz and JSON Lines, and the reverse.
set -euo pipefail
"$PEERS/tf/bin/python" -B xtask/interop/arrays/exchange.py "$FEEDLINE" "$WORK"
