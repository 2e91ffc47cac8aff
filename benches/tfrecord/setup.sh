#!/usr/bin/env bash
# Installs the TFRecord peers under $PEERS. Safe to run again. Needs python3 (3.11) and cargo.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
here=$(cd "$(dirname "$0")" && pwd)

[ -x "$PEERS/tf/bin/python" ] || python3 -m venv "$PEERS/tf"
pip=$PEERS/tf/bin/pip
if ! "$pip" show -q tensorflow-cpu 2>/dev/null || ! "$pip" show -q tfrecord 2>/dev/null; then
  "$pip" install -q 'tensorflow-cpu==2.21.*' 'tfrecord==1.14.6'
fi

# Built in a copy, so that no lock file or build output lands in the repository.
copy=$PEERS/tfrecord-rs/loop
mkdir -p "$copy"
cp -Rp "$here/rust-peer/." "$copy/"
cargo build -q --release --manifest-path "$copy/Cargo.toml" --target-dir "$copy/target"
