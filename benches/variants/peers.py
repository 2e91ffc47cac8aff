"""Times Nucleus and bcftools on the inputs in the current folder, and checks what they write."""

from __future__ import annotations

import glob
import gzip
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nucleus.io import tfrecord, vcf
from nucleus.protos import variants_pb2


def best(runs: int, action: Callable[[], object]) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def report(workload: str, peer: str, seconds: float) -> None:
    print(f"{workload}\t{peer}\t{seconds:.4f}", flush=True)


def nucleus_merge(header: variants_pb2.VcfHeader, writer: Any) -> None:
    rank = {contig.name: place for place, contig in enumerate(header.contigs)}
    merged = tfrecord.read_shard_sorted_tfrecords(
        "gvcf.tfrecord@16.gz",
        lambda variant: (rank[variant.reference_name], variant.start, variant.end),
        variants_pb2.Variant,
    )
    with writer:
        for variant in merged:
            writer.write(variant)


def bcftools_merge(*options: str) -> None:
    shards = sorted(glob.glob("shard*.bcf"))
    subprocess.run(["bcftools", "concat", "-a", "--no-version", *options, *shards], check=True)


def main() -> None:
    header = vcf.VcfReader("header.vcf").header
    threads = str(len(os.sched_getaffinity(0)))

    seconds = best(1, lambda: nucleus_merge(header, tfrecord.Writer("nucleus.tfrecord")))
    report("merge-to-tfrecord", "nucleus", seconds)
    # A name that ends in .bcf would make it compress, despite -Ou.
    seconds = best(3, lambda: bcftools_merge("-Ou", "-o", "bcftools.out"))
    report("merge-to-tfrecord", "bcftools", seconds)

    seconds = best(1, lambda: nucleus_merge(header, vcf.VcfWriter("nucleus.vcf.gz", header=header)))
    report("merge-to-vcf.gz", "nucleus", seconds)
    seconds = best(3, lambda: bcftools_merge("--threads", threads, "-Oz", "-o", "bcftools.vcf.gz"))
    report("merge-to-vcf.gz", "bcftools", seconds)
    # DeepVariant's own gVCF merge cannot be installed alone, so this lighter job stands in.
    report("gvcf-merge", "bcftools", seconds)

    text = gzip.decompress(Path("nucleus.vcf.gz").read_bytes())
    records = text.count(b"\n") - Path("header.vcf").read_bytes().count(b"\n")
    assert records == json.loads(Path("counts.json").read_text())["blocks"]
    assert text == gzip.decompress(Path("bcftools.vcf.gz").read_bytes())
    assert text == subprocess.check_output(["bcftools", "view", "--no-version", "bcftools.out"])
    assert Path("bcftools.out").stat().st_size > len(text) / 2, "bcftools compressed its output"
    Path("bcftools.out").unlink()


if __name__ == "__main__":
    main()
