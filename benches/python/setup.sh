#!/usr/bin/env bash
# Builds the release wheel into $PEERS/python, and installs PyTorch and the other areas' peers.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
root=$(cd "$(dirname "$0")/../.." && pwd)
own=$PEERS/python

[ -x "$own/bin/python" ] || python3 -m venv "$own"
"$own/bin/python" -c 'import maturin, numpy, scipy' 2> /dev/null ||
  "$own/bin/pip" install -q maturin numpy scipy
rm -rf "$own/wheels"
"$own/bin/maturin" build --quiet --release --interpreter "$own/bin/python" \
  --manifest-path "$root/crates/python/Cargo.toml" --out "$own/wheels"
"$own/bin/pip" install -q --force-reinstall --no-deps "$own"/wheels/feedline-*.whl

for area in recordio tfrecord batches; do
  bash "$root/benches/$area/setup.sh"
done

# conda-forge's build is for the CPU alone, and a fraction of the size of PyPI's.
[ -x "$PEERS/torch/bin/python" ] || micromamba create -y -q -p "$PEERS/torch" \
  -c conda-forge --override-channels python=3.12 pytorch-cpu pandas pyarrow numpy pip
"$PEERS/torch/bin/python" -c 'import accelerate, lightning, torchdata' 2> /dev/null ||
  "$PEERS/torch/bin/pip" install -q accelerate lightning torchdata
