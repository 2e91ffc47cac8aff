#!/usr/bin/env bash
# Installs H2O under $PEERS, after benches/setup.sh. A JDK runs it.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
mkdir -p "$PEERS/h2o" "$PEERS/dl"

# This release still has DeepWater. Its jar comes inside H2O's Python package.
version=3.28.1.3
jar=$PEERS/h2o/h2o-$version.jar
archive=$PEERS/dl/h2o-$version.tar.gz
if [ ! -s "$jar" ]; then
  [ -s "$archive" ] || "$PEERS/python/bin/pip" download -q --no-deps -d "$PEERS/dl" "h2o==$version"
  tar xzOf "$archive" "h2o-$version/h2o/backend/bin/h2o.jar" > "$jar.part"
  mv "$jar.part" "$jar"
fi
