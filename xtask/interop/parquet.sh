#!/bin/bash
# Exchanges Parquet files with pyarrow and Spark. It uses the environments that the TFRecord and
# RecordIO benchmarks set up.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=crates/tables/tests/vectors/parquet

rewrite=(cargo run --quiet -p feedline-tables --no-default-features --features parquet
  --example parquet_rewrite --)

"$PEERS/tf/bin/python" xtask/interop/parquet/with_pyarrow.py "$WORK" "${rewrite[@]}"
"$PEERS/recordio/spark/bin/python" xtask/interop/parquet/with_spark.py "$WORK" "${rewrite[@]}"
