"""Distributed cumulative aggregates: SystemDS's bits where it is right, and NumPy's elsewhere."""

import feedline
import numpy as np
import pytest
from feedline.spark import DistributedMatrix
from pyspark.ml.linalg import DenseMatrix
from spark_support import MATRIX, mtx, of_cells

ACCUMULATE = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def computed(spark, case, aggregate, **options):
    matrix = DistributedMatrix.read(spark, MATRIX / f"cum/{case}/in.bin", partitions=2)
    result = matrix.cumulative(aggregate, **options)
    return of_cells(result.to_cells().collect(), result.shape)


@pytest.mark.parametrize("aggregate", ACCUMULATE)
@pytest.mark.parametrize("case", ["missing", "nonfinite"])
def test_absent_blocks_and_nan_take_part(spark, case, aggregate):
    with np.errstate(all="ignore"):
        expected = ACCUMULATE[aggregate].accumulate(mtx(MATRIX / f"cum/{case}/in.mtx"))
    np.testing.assert_array_equal(computed(spark, case, aggregate), expected)


def test_three_levels_give_the_bits_of_systemds(spark):
    # 70 rows in blocks of 4 give 18, 5 and 2, and only the last fit.
    found = computed(spark, "reals", "sum", driver_bytes=1500)
    np.testing.assert_array_equal(found, mtx(MATRIX / "cum/reals/cumsum.spark.mtx"))


def test_absent_blocks_with_nothing_on_the_driver(spark):
    found = computed(spark, "missing", "max", driver_bytes=0)
    np.testing.assert_array_equal(found, mtx(MATRIX / "cum/missing/cummax.mtx"))


@pytest.mark.parametrize("driver_bytes", [1 << 20, 2000])
def test_sumprod_is_the_result_of_one_node(spark, driver_bytes):
    found = computed(spark, "sumprod", "sumprod", driver_bytes=driver_bytes)
    np.testing.assert_array_equal(found, mtx(MATRIX / "cum/sumprod/cumsumprod.mtx"))


def test_along_rows(spark):
    found = computed(spark, "missing", "sum", along_rows=True)
    np.testing.assert_array_equal(found, mtx(MATRIX / "cum/missing/rowcumsum.mtx"))


def test_what_has_no_aggregate_is_refused(spark):
    twice = [(0, 0, DenseMatrix(1, 1, [1.0]))] * 2
    frame = spark.createDataFrame(twice, ["block_row", "block_column", "block"])
    matrix = DistributedMatrix.from_blocks(frame, shape=(1, 1))
    with pytest.raises(feedline.Error, match="sumprod"):
        matrix.cumulative("sumprod")
    with pytest.raises(feedline.UsageError, match="mean"):
        matrix.cumulative("mean")
    with pytest.raises(feedline.MalformedError, match="occurs twice"):
        matrix.cumulative("sum")
