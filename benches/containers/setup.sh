#!/usr/bin/env bash
# Installs the originals of the containers under $PEERS. Safe to run again. Needs python3 (3.11).
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"

install() {
  local name=$1 probe=$2
  shift 2
  [ -x "$PEERS/$name/bin/python" ] || python3 -m venv "$PEERS/$name"
  "$PEERS/$name/bin/pip" show -q "$probe" 2>/dev/null || "$PEERS/$name/bin/pip" install -q --no-compile "$@"
}

install tfds tensorflow-datasets 'tensorflow-cpu==2.22.*' 'tensorflow-datasets==4.9.*' \
  'array_record==0.10.*' grain pillow importlib_resources
install containers webdataset torch torchvision pillow 'webdataset==1.0.*' 'datasets==5.2.*' \
  opencv-python-headless scikit-learn brotli python-snappy xxhash zstd catalogue transformers paramiko psutil
# These two ask for every cloud's client and for GPU libraries, which their file formats never use.
install containers megatron-core --no-deps 'megatron-core==0.16.*' 'mosaicml-streaming==0.13.*'
