"""Times sagemaker-spark's `format("sagemaker")` on Spark 3.3. The argument is its jar."""

import sys
from pathlib import Path

from timing import session, time_write

with session({"spark.driver.extraClassPath": sys.argv[1]}) as spark:
    for kind in ("dense", "sparse"):
        Path(f"{kind}.digest").unlink(missing_ok=True)
        print(f"{kind}-write\tsagemaker-spark\t{time_write(spark, kind)[0]:.6f}")
