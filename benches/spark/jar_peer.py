"""Times sagemaker-spark's `format("sagemaker")` on Spark 3.3. The argument is its jar."""

import sys
from pathlib import Path

from timing import session, time_write

with session({"spark.driver.extraClassPath": sys.argv[1]}) as spark:
    # The jar does not use Arrow, so the size of its batches makes no difference.
    for kind, variants in (("dense", ("", "-1000")), ("sparse", ("",))):
        Path(f"{kind}.digest").unlink(missing_ok=True)
        seconds = time_write(spark, kind)[0]
        for variant in variants:
            print(f"{kind}-write{variant}\tsagemaker-spark\t{seconds:.6f}")
