#!/usr/bin/env bash
# Installs the peers of the batch iterator under $PEERS. Needs python3, and a JDK to run H2O.
set -euo pipefail
: "${PEERS:?set PEERS to the folder for the peers}"
mkdir -p "$PEERS/h2o" "$PEERS/dl"

[ -x "$PEERS/tf/bin/python" ] || python3 -m venv "$PEERS/tf"
"$PEERS/tf/bin/python" -c 'import numpy, pyarrow' 2> /dev/null ||
  "$PEERS/tf/bin/pip" install -q numpy pyarrow

# This release still has DeepWater. Its jar comes inside H2O's Python package.
version=3.28.1.3
jar=$PEERS/h2o/h2o-$version.jar
archive=$PEERS/dl/h2o-$version.tar.gz
if [ ! -s "$jar" ]; then
  [ -s "$archive" ] || "$PEERS/tf/bin/pip" download -q --no-deps -d "$PEERS/dl" "h2o==$version"
  tar xzOf "$archive" "h2o-$version/h2o/backend/bin/h2o.jar" > "$jar.part"
  mv "$jar.part" "$jar"
fi
