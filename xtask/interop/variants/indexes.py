"""tabix and bcftools query a gVCF through feedline's index. usage: indexes.py FEEDLINE FOLDER"""

from __future__ import annotations

import gzip
import random
import subprocess
import sys
from pathlib import Path

from nucleus.io import tfrecord
from nucleus.protos import variants_pb2

CONTIGS = ["chr2", "chr10", "chr1"]
QUERIES = 40


def run(*command: str | Path) -> list[str]:
    """A warning, such as that of a stale index, is a failure too."""
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, f"{command}: {done.stderr}"
    return done.stdout.splitlines()


def record(contig: str, start: int, end: int, bases: str, allele: str) -> variants_pb2.Variant:
    variant = variants_pb2.Variant(
        reference_name=contig, start=start, end=end, reference_bases=bases, alternate_bases=[allele]
    )
    variant.calls.add(call_set_name="S", genotype=[0, 0], genotype_likelihood=[0, -1, -start % 50])
    return variant


def overlaps(cells: list[str], contig: str, first: int, last: int) -> bool:
    end = int(cells[7][4:]) if cells[7].startswith("END=") else int(cells[1]) + len(cells[3]) - 1
    return cells[0] == contig and int(cells[1]) <= last and end >= first


def check_queries(rng: random.Random, path: Path, suffix: str, length: int) -> None:
    assert Path(f"{path}.{suffix}").exists(), f"{path} has no .{suffix}"
    run("bgzip", "--test", path)
    text = gzip.decompress(path.read_bytes()).decode()
    rows = [line.split("\t") for line in text.splitlines() if not line.startswith("#")]
    assert run("tabix", "--list-chroms", path) == list(dict.fromkeys(row[0] for row in rows))
    assert run("bcftools", "index", "--nrecords", path) == [str(len(rows))]
    for _ in range(QUERIES):
        contig, first = rng.choice(CONTIGS), rng.randint(1, length)
        last = first + rng.choice([0, 99, 20_000, length // 9])
        region = f"{contig}:{first}-{last}"
        expected = ["\t".join(row) for row in rows if overlaps(row, contig, first, last)]
        assert run("tabix", path, region) == expected, f"tabix {path} {region}"
        assert run("bcftools", "view", "-H", "-r", region, path) == expected, f"{path} {region}"


def check_gvcf(feedline: str, rng: random.Random, folder: Path) -> None:
    length, reference = 600_000, folder / "ref.fa"
    bases = {contig: "".join(rng.choices("ACGT", k=length)) for contig in CONTIGS}
    reference.write_text("".join(f">{contig}\n{text}\n" for contig, text in bases.items()))
    run("bgzip", reference)
    calls, blocks = [], []
    for contig, text in bases.items():
        start = 0
        while start < length:
            end = min(length, start + (70_000 if rng.random() < 2e-4 else rng.randint(1, 60)))
            blocks.append(record(contig, start, end, text[start], "<*>"))
            start = end
        for start in sorted(rng.sample(range(length // 2), 900)):
            end = start + rng.randint(1, 30)
            calls.append(record(contig, start, end, text[start:end], "AC"))
    tfrecord.write_tfrecords(calls, f"{folder}/calls.tfrecord")
    tfrecord.write_tfrecords(blocks, f"{folder}/blocks.tfrecord@3.gz")
    vcf, gvcf = folder / "out.vcf.gz", folder / "out.g.vcf.gz"
    inputs = ["--calls", f"{folder}/calls.tfrecord", "--blocks", f"{folder}/blocks.tfrecord@3.gz"]
    outputs = ["--vcf", vcf, "--gvcf", gvcf, "--quiet"]
    run(feedline, "variants", "gvcf", *inputs, "--reference", f"{reference}.gz", *outputs)
    check_queries(rng, vcf, "tbi", length)
    check_queries(rng, gvcf, "tbi", length)
    # It fails on a REF that is not the reference's.
    check = ["bcftools", "norm", "--check-ref", "e", "-N", "-f", f"{reference}.gz", gvcf]
    subprocess.run(check, check=True, capture_output=True)


def check_long_contigs(feedline: str, rng: random.Random, folder: Path, length: int) -> None:
    fai, shard, output = folder / "long.fa.fai", folder / "long.tfrecord", folder / "long.vcf.gz"
    fai.write_text("".join(f"{contig}\t{length}\t0\t60\t61\n" for contig in CONTIGS))
    blocks = [
        record(contig, start, min(length, start + 10 ** rng.randint(0, 7)), "A", "<*>")
        for contig in CONTIGS[::2]
        for start in sorted(rng.sample(range(length), 6000))
    ]
    tfrecord.write_tfrecords(blocks, str(shard))
    run(feedline, "variants", "merge", shard, "--reference", fai, "--output", output, "--quiet")
    check_queries(rng, output, "tbi" if length <= 5e8 else "csi", length)


def main(feedline: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    rng = random.Random(4)
    check_gvcf(feedline, rng, folder)
    for length in (500_000_000, 510_000_000, 2_000_000_000):
        check_long_contigs(feedline, rng, folder, length)
    print(f"variants: tabix and bcftools answer {5 * QUERIES} queries through feedline's indexes")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
