#!/bin/bash
# Installs Nucleus under $PEERS, and Debian's bcftools and tabix unless they are on PATH.
set -euo pipefail
: "${PEERS:?set PEERS to the folder that holds the peers}"

if ! command -v bcftools >/dev/null || ! command -v tabix >/dev/null; then
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq bcftools tabix
fi

python=$PEERS/nucleus/bin/python
if ! "$python" -c 'import nucleus.io.vcf, nucleus.io.tfrecord' 2>/dev/null; then
  [ -x "$python" ] || micromamba create -y -q -p "$PEERS/nucleus" -c conda-forge python=3.8 pip
  # Nucleus cannot be built as a wheel, and replaces protobuf: an old pip, in its own environment.
  "$python" -m pip install -q pip==21.2.4 'setuptools<58'
  "$python" -m pip uninstall -q -y wheel
  "$python" -m pip install -q contextlib2 intervaltree absl-py mock 'numpy<1.24' six
  "$python" -m pip install -q --no-deps google-nucleus==0.6.0
fi
