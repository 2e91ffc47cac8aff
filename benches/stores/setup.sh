#!/usr/bin/env bash
# Installs SeaweedFS, an S3 server, under $PEERS. Safe to run again. Needs micromamba.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"

[ -x "$PEERS/seaweedfs/bin/weed" ] ||
  micromamba create -q -y -p "$PEERS/seaweedfs" -c conda-forge seaweedfs
