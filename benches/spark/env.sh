# shellcheck shell=bash
# Sourced by the scripts that start Spark, which stays on loopback.
: "${PEERS:?set PEERS to the folder for the peers}"
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost AWS_EC2_METADATA_DISABLED=true
export PYTHONDONTWRITEBYTECODE=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
unset SPARK_HOME

# with_python PYTHON ARGUMENT...: runs it as Spark's driver and as its workers.
with_python() {
  PYSPARK_PYTHON=$1 "$@"
}
