#!/usr/bin/env bash
# TensorFlow and the tfrecord package read what feedline writes, and the reverse.
set -euo pipefail
: "${PEERS:?}" "${WORK:?}" "${FEEDLINE:?}"
export TF_CPP_MIN_LOG_LEVEL=3 TF_ENABLE_ONEDNN_OPTS=0
python=("$PEERS/tf/bin/python" -B)

cargo run -q -p feedline-tfrecord --example write_columns -- "$WORK/columns.tfrecord"
"${python[@]}" xtask/interop/tfrecord/with_tensorflow.py
# The package cannot be imported beside TensorFlow.
"${python[@]}" xtask/interop/tfrecord/with_package.py
