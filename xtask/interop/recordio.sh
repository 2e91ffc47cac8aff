#!/usr/bin/env bash
# Exchanges files both ways with the SageMaker SDK, sagemaker-spark, mxnet and dmlc.
set -euo pipefail
: "${WORK:?set WORK to an empty folder}" "${FEEDLINE:?set FEEDLINE to the command}"
. benches/recordio/env.sh

pack_images=(cargo run --quiet --package feedline-recordio --example pack_images --)

"$SDK_PYTHON" xtask/interop/recordio/with_sdk.py
for kind in dense sparse; do
  spark_java benches/recordio/SparkConverter.java write "$WORK/$kind.pbr" >/dev/null
done
DMLC="$DMLC" "$MXNET_PYTHON" xtask/interop/recordio/with_mxnet.py "${pack_images[@]}"
echo "recordio: the originals agree"
