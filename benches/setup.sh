#!/usr/bin/env bash
# Builds the release wheel into the environment $PEERS/python, where most sides run.
set -euo pipefail
own=${PEERS:?set PEERS to the folder for the peers}/python

[ -x "$own/bin/python" ] || python3 -m venv "$own"
"$own/bin/pip" install -q maturin duckdb numpy pillow polars pyarrow scipy
rm -rf "$own/wheels"
"$own/bin/maturin" build --quiet --release --interpreter "$own/bin/python" \
  --manifest-path "$(dirname "$0")/../crates/python/Cargo.toml" --out "$own/wheels"
"$own/bin/pip" install -q --force-reinstall --no-deps "$own"/wheels/feedline-*.whl
