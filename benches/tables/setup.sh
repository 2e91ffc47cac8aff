#!/usr/bin/env bash
# Installs pyarrow, pandas and scikit-learn under $PEERS. Safe to run again. Needs python3.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"

python=$PEERS/tf/bin/python
[ -x "$python" ] || python3 -m venv "$PEERS/tf"
"$python" -c 'import pandas, pyarrow, scipy, sklearn' 2>/dev/null ||
  "$python" -m pip install -q pandas pyarrow scikit-learn scipy
