# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that run the peers. Sets SDK_PYTHON, MXNET_PYTHON, DMLC and spark_java.
PEER_ROOT="${PEERS:?set PEERS to the folder for the peers}/recordio"
SDK_PYTHON="$PEER_ROOT/py/bin/python"
MXNET_PYTHON="$PEER_ROOT/mx/bin/python"
DMLC="$PEER_ROOT/dmlc"
SPARK_JAR="$PEER_ROOT/sagemaker-spark.jar"

PYTHONPATH=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PYTHONPATH PYTHONDONTWRITEBYTECODE=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
export AWS_EC2_METADATA_DISABLED=true SPARK_LOCAL_IP=127.0.0.1

spark_java() {
  java -Xmx3g -cp "$SPARK_JAR:$(echo "$PEER_ROOT"/spark/lib/python3*/site-packages/pyspark/jars)/*" "$@"
}
