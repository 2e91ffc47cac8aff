#!/usr/bin/env bash
# The originals of the containers read what feedline writes, and feedline reads what TFDS writes.
set -euo pipefail
: "${PEERS:?}" "${WORK:?}" "${FEEDLINE:?}"
export TF_CPP_MIN_LOG_LEVEL=3 HF_HUB_OFFLINE=1 NO_GCE_CHECK=true TFDS_DISABLE_GCS=1

"$PEERS/containers/bin/python" -B xtask/interop/containers/with_torch.py
"$PEERS/tfds/bin/python" -B xtask/interop/containers/with_tensorflow.py
