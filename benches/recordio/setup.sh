#!/usr/bin/env bash
# Installs the RecordIO peers under $PEERS/recordio. Needs Python 3.11, Java 17 and g++.
set -euo pipefail
root="${PEERS:?set PEERS to the folder for the peers}/recordio"
mkdir -p "$root"

once() {
  [ -e "$root/.done-$1" ] || { "install_$1"; touch "$root/.done-$1"; }
}

pip_into() {
  [ -x "$root/$1/bin/pip" ] || python3 -m venv "$root/$1"
  "$root/$1/bin/pip" install -q "${@:2}"
}

# Without its dependencies the SDK has no boto3, and so cannot call AWS.
install_sdk() {
  pip_into py --no-deps sagemaker==2.257.7
  pip_into py --no-warn-conflicts 'protobuf>=6.31,<7' 'numpy>=2,<3' scipy
}

# mxnet does not import with NumPy 1.24 or later.
install_mx() {
  pip_into mx numpy==1.23.5 mxnet==1.9.1
}

install_spark() {
  pip_into spark wheel
  pip_into spark pyspark==3.3.0
}

# Only the writer's jar is unpacked, none of the AWS SDK's.
install_jar() {
  local source="$PEERS/dl/sagemaker_pyspark-1.4.5.tar.gz"
  [ -e "$source" ] ||
    "$root/spark/bin/pip" download -q --no-deps -d "$PEERS/dl" sagemaker-pyspark==1.4.5
  tar xzOf "$source" --wildcards '*/deps/jars/sagemaker-spark_2.12-*.jar' >"$root/sagemaker-spark.jar"
}

for peer in sdk mx spark jar; do once "$peer"; done

# A caller of the dmlc classes that the mxnet wheel exports.
driver="$(dirname "$0")/dmlc.cc"
if ! cmp -s "$driver" "$root/dmlc.cc"; then
  mxnet=$(echo "$root"/mx/lib/python3*/site-packages/mxnet)
  g++ -O2 -std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0 -I"$mxnet/include" "$driver" \
    -L"$mxnet" -lmxnet -Wl,-rpath,"$mxnet" -pthread -o "$root/dmlc"
  cp "$driver" "$root/dmlc.cc"
fi
