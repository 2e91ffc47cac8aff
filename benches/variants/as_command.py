"""`as_command.py FEEDLINE FOLDER`: times the merge to a TFRecord as the command, three times."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path


def main(feedline: str, folder: str) -> None:
    os.chdir(folder)
    ours, theirs, times = Path("feedline.tfrecord"), Path("nucleus.tfrecord"), []
    merge = ["variants", "merge", "gvcf.tfrecord@16.gz", "--header", "header.vcf", "-o", str(ours)]
    for _ in range(3):
        ours.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run([feedline, *merge, "--no-sync", "--quiet"], check=True)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10

    printed = [subprocess.check_output([feedline, "cat", file]) for file in (ours, theirs)]
    assert printed[0] == printed[1], "the records differ from those of Nucleus"
    ours.unlink()
    records, size = json.loads(Path("counts.json").read_text())["blocks"], theirs.stat().st_size
    print("merge-to-tfrecord", "feedline", min(times), records, "records", size, peak, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
