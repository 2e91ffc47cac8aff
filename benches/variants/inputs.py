"""Writes a sample's worth of DeepVariant-like data into the current folder, with Nucleus.

About a million reference blocks are dealt in regions of 1 kb to 16 gzip shards, as make_examples
deals them. The same records go to BCF shards for bcftools.
"""

from __future__ import annotations

import json
import math
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from nucleus.io import tfrecord, vcf
from nucleus.protos import reference_pb2, variants_pb2

CONTIGS = {"chr1": 5_500_000, "chr2": 4_500_000, "chr10": 2_500_000, "chrX": 1_500_000}
SHARDS = 16
REGION = 1000
SAMPLE = "HG003"
FORMATS = {
    "GT": ("1", "String"),
    "GQ": ("1", "Integer"),
    "DP": ("1", "Integer"),
    "MIN_DP": ("1", "Integer"),
    "AD": ("R", "Integer"),
    "VAF": ("A", "Float"),
    "PL": ("G", "Integer"),
}

Region = tuple  # A contig and the first base.


def make_header() -> variants_pb2.VcfHeader:
    header = variants_pb2.VcfHeader(sample_names=[SAMPLE])
    header.contigs.extend(reference_pb2.ContigInfo(name=n, n_bases=c) for n, c in CONTIGS.items())
    header.filters.add(id="RefCall", description="Called as the reference")
    header.infos.add(id="END", number="1", type="Integer", description="END")
    for name, (number, kind) in FORMATS.items():
        header.formats.add(id=name, number=number, type=kind, description=name)
    return header


def write_reference(rng: random.Random) -> dict[str, str]:
    bases = {name: "".join(rng.choices("ACGT", k=length)) for name, length in CONTIGS.items()}
    with open("ref.fa", "w") as fasta, open("ref.fa.gz.fai", "w") as fai:
        for name, text in bases.items():
            fasta.write(f">{name}\n")
            fai.write(f"{name}\t{len(text)}\t{fasta.tell()}\t60\t61\n")
            fasta.writelines(text[at : at + 60] + "\n" for at in range(0, len(text), 60))
    subprocess.run(["bgzip", "--force", "--index", "ref.fa"], check=True)
    return bases


def blocks(
    rng: random.Random, bases: dict[str, str], regions: list[Region]
) -> Iterator[variants_pb2.Variant]:
    """Yields one message again and again, since making each anew would take minutes."""
    block = variants_pb2.Variant(alternate_bases=["<*>"])
    call = block.calls.add(call_set_name=SAMPLE, genotype=[0, 0])
    quality, least_depth = call.info["GQ"].values.add(), call.info["MIN_DP"].values.add()
    for contig, start in regions:
        block.reference_name, stop, depth = contig, start + REGION, rng.randint(8, 40)
        while start < stop:
            length = 1 if rng.random() < 0.45 else 1 + int(rng.expovariate(1 / 24.5))
            depth, errors = max(1, depth + rng.randint(-2, 2)), rng.choice([0, 0, 0, 0, 1, 1, 2])
            one_alt = min(-0.1, -0.30059548 * depth + 2.7 * errors)
            two_alts = min(-0.2, -2.9995655 * depth + 6 * errors)
            call.genotype_likelihood[:] = [-(10**one_alt) / math.log(10), one_alt, two_alts]
            quality.int_value, least_depth.int_value = min(50, int(-10 * one_alt)), depth
            block.start, block.end = start, min(stop, start + length)
            block.reference_bases = bases[contig][start]
            yield block
            start = block.end


def make_call(
    rng: random.Random, bases: dict[str, str], contig: str, start: int
) -> variants_pb2.Variant:
    end = start + rng.choice([1] * 7 + [rng.randint(2, 20)])
    variant = variants_pb2.Variant(
        reference_name=contig,
        start=start,
        end=end,
        reference_bases=bases[contig][start:end],
        alternate_bases=[rng.choice("ACGT".replace(bases[contig][start], ""))],
        quality=rng.random() * 70,
        filter=[rng.choice(["PASS", "PASS", "RefCall"])],
    )
    call = variant.calls.add(call_set_name=SAMPLE, genotype=rng.choice([[0, 0], [0, 1], [1, 1]]))
    call.genotype_likelihood.extend(math.log10(rng.random() ** 5 + 1e-10) for _ in range(3))
    depth = rng.randint(5, 90)
    alt_depth = rng.randint(0, depth)
    numbers = {"GQ": [rng.randint(0, 70)], "DP": [depth], "AD": [depth - alt_depth, alt_depth]}
    for key, values in numbers.items():
        for value in values:
            call.info[key].values.add(int_value=value)
    call.info["VAF"].values.add(number_value=alt_depth / depth)
    return variant


def main() -> None:
    rng, header = random.Random(16), make_header()
    bases = write_reference(rng)
    with vcf.VcfWriter("header.vcf", header=header):
        pass
    regions = [(name, at) for name, length in CONTIGS.items() for at in range(0, length, REGION)]
    count = 0
    for shard in range(SHARDS):
        name, bcf = f"gvcf.tfrecord-{shard:05}-of-{SHARDS:05}.gz", f"shard{shard:02}.bcf"
        with tfrecord.Writer(name) as records, vcf.VcfWriter("shard.vcf", header=header) as text:
            for block in blocks(rng, bases, regions[shard::SHARDS]):
                records.write(block)
                text.write(block)
                count += 1
        command = ["bcftools", "view", "--no-version", "-Ob", "-o", bcf, "shard.vcf"]
        subprocess.run(command, check=True)
        subprocess.run(["bcftools", "index", "--force", bcf], check=True)
    Path("shard.vcf").unlink()
    calls = [
        make_call(rng, bases, contig, start + offset)
        for contig, start in regions
        for offset in sorted(rng.sample(range(REGION - 30), rng.randint(0, 5)))
    ]
    tfrecord.write_tfrecords(calls, "calls.tfrecord")
    counts = {"blocks": count, "calls": len(calls), "bases": sum(CONTIGS.values())}
    Path("counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    main()
