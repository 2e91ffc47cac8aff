"""Has Spark write vectors, matrices and timestamps to the file named by the argument.

The rows are made in the JVM, so that neither NumPy nor a Python worker is needed.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession


def start() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1")
    return builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()


def write(spark: SparkSession, target: Path) -> None:
    jvm, gateway = spark._jvm, spark.sparkContext._gateway
    linalg, sql = jvm.org.apache.spark.ml.linalg, jvm.org.apache.spark.sql

    def array(kind: Any, items: Any) -> Any:
        result = gateway.new_array(kind, len(items))
        for index, item in enumerate(items):
            result[index] = item
        return result

    def ints(*items: int) -> Any:
        return array(jvm.int, items)

    def doubles(*items: float) -> Any:
        return array(jvm.double, [float(item) for item in items])

    def dense(*items: float) -> Any:
        return linalg.DenseVector(doubles(*items))

    by_columns = linalg.DenseMatrix(2, 3, doubles(1, 4, 2, 5, 3, 6), False)
    by_rows = linalg.DenseMatrix(2, 3, doubles(1, 2, 3, 4, 5, 6), True)
    csc = linalg.SparseMatrix(2, 3, ints(0, 1, 1, 2), ints(1, 0), doubles(7, 8), False)
    csr = linalg.SparseMatrix(2, 3, ints(0, 1, 2), ints(2, 0), doubles(8, 7), True)
    sparse = linalg.SparseVector(3, ints(1), doubles(5))
    rows = jvm.java.util.ArrayList()
    for row in [
        (1.0, dense(1, 2), dense(1, 0, 3), by_columns, csc),
        (0.0, None, None, None, None),
        (1.0, dense(3, 4), sparse, by_rows, csr),
    ]:
        rows.add(sql.RowFactory.create(array(jvm.java.lang.Object, row)))
    vector, matrix = linalg.SQLDataTypes.VectorType(), linalg.SQLDataTypes.MatrixType()
    schema = sql.types.StructType().add("label", "double").add("dense", vector)
    schema = schema.add("mixed", vector).add("matrix", matrix).add("sparse_matrix", matrix)
    spark._jsparkSession.createDataFrame(rows, schema).createOrReplaceTempView("made")
    query = "select *, timestamp'9999-12-31 23:59:59.000001' as until from made"
    with tempfile.TemporaryDirectory() as folder:
        frame = spark._jsparkSession.sql(query).coalesce(1)
        frame.write().mode("overwrite").parquet(f"file://{folder}")
        shutil.copy(next(Path(folder).glob("*.parquet")), target)


if __name__ == "__main__":
    write(start(), Path(sys.argv[1]))
