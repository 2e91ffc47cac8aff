"""Random records go through Nucleus and feedline, both ways. usage: records.py FEEDLINE FOLDER"""

from __future__ import annotations

import gzip
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

from nucleus.io import tfrecord, vcf
from nucleus.protos import variants_pb2

CONTIGS = ["chr2", "chr10", "chr1"]
SAMPLES = ["A", "B", "C"]
INFO = {"DP": "Integer", "END": "Integer", "AF": "Float", "DB": "Flag", "NOTE": "String"}
FORMAT = {"PL": "Integer", "AD": "Integer", "GT": "String", "GL": "Float", "VAF": "Float"}
FORMAT["FT"] = "String"
SHARDS = 5


def make_header() -> variants_pb2.VcfHeader:
    header = variants_pb2.VcfHeader(sample_names=SAMPLES)
    for name in CONTIGS:
        header.contigs.add(name=name, n_bases=10**7)
    header.filters.add(id="q10", description="q10")
    for declared, fields in ((header.infos, INFO), (header.formats, FORMAT)):
        for name, kind in fields.items():
            number = {"Flag": "0", "String": "1"}.get(kind, "1" if name == "END" else ".")
            declared.add(id=name, number=number, type=kind, description=name)
    return header


def number(rng: random.Random) -> float:
    """Of any size, and often on a tie or a border of the six digits that are printed."""
    border = 10.0 ** rng.randint(-6, 7) * rng.choice([1, 1 - 1e-7, 1 - 5e-7, 1 - 1e-6, 1 + 1e-7])
    ordinary = rng.random() * 10.0 ** rng.randint(-12, 12)
    return rng.choice([1, 1, -1]) * rng.choice([border, ordinary, rng.randint(0, 512) / 512])


def fill(rng: random.Random, info: Any, fields: dict[str, str], count: int) -> None:
    for name, kind in fields.items():
        if name in ("END", "GT", "GL", "PL") or rng.random() < 0.4:
            continue
        for _ in range(count if kind in ("Integer", "Float") else 1):
            value = info[name].values.add()
            if kind == "Integer":
                value.int_value = rng.randint(-9, 99) * 10 ** rng.randint(0, 7)
            elif kind == "Float":
                value.number_value = number(rng)
            elif kind == "Flag":
                value.bool_value = rng.random() < 0.5
            else:
                value.string_value = rng.choice(["ok", "a b", "100%", "é", ".", ""])


def make_variant(rng: random.Random, contig: str, start: int) -> variants_pb2.Variant:
    bases = "".join(rng.choices("ACGTNa", k=rng.randint(1, 3)))
    alternates = rng.choice([[], ["C"], ["c", "TT"], ["<*>"], ["<DEL>"], ["G", "<*>"], ["*"]])
    is_symbolic = len(alternates) == 1 and alternates[0].startswith("<")
    variant = variants_pb2.Variant(
        reference_name=contig,
        start=start,
        end=start + (rng.randint(1, 9000) if is_symbolic else len(bases)),
        reference_bases=bases,
        alternate_bases=alternates,
        names=rng.choice([[], ["rs1"], ["rs1", "rs2"]]),
        quality=rng.choice([-1, 0, abs(number(rng)), rng.randint(0, 2000) / 20]),
        filter=rng.choice([[], ["PASS"], ["q10", "PASS"]]),
    )
    count = rng.randint(1, 3)
    fill(rng, variant.info, INFO, count)
    for sample in SAMPLES:
        call = variant.calls.add(call_set_name=sample, is_phased=rng.random() < 0.3)
        call.genotype.extend(rng.randint(-1, len(alternates)) for _ in range(rng.randint(1, 3)))
        if rng.random() < 0.7:
            call.genotype_likelihood.extend(-rng.expovariate(0.1) for _ in range(count))
        fill(rng, call.info, FORMAT, count)
    return variant


def check_same(what: str, ours: list[Any], theirs: list[Any]) -> None:
    assert len(ours) == len(theirs), f"{what}: {len(ours)} records, not {len(theirs)}"
    for mine, other in ((ours[at], theirs[at]) for at in range(len(ours))):
        assert mine == other, f"{what}: feedline has\n{mine}\nand Nucleus\n{other}"


def main(feedline: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    rng, header = random.Random(4), make_header()
    variants = [make_variant(rng, name, start) for name in CONTIGS for start in range(0, 9000, 3)]
    for shard in range(SHARDS):
        name = f"{folder}/v.tfrecord-{shard:05}-of-{SHARDS:05}.gz"
        tfrecord.write_tfrecords(variants[shard::SHARDS], name)
    shards, theirs = f"{folder}/v.tfrecord@{SHARDS}.gz", folder / "nucleus.vcf"

    def merge(source: str | Path, name: str, *options: str) -> Path:
        command = [feedline, "variants", "merge", source, "--header", theirs, "--quiet", *options]
        subprocess.run([*command, "--output", folder / name], check=True)
        return folder / name

    def read(path: Path) -> list[variants_pb2.Variant]:
        return list(tfrecord.read_tfrecords(str(path), proto=variants_pb2.Variant))

    for options in (["--round-qual"], []):
        with vcf.VcfWriter(str(theirs), header=header, round_qualities=bool(options)) as writer:
            for variant in variants:
                writer.write(variant)
        ours = gzip.decompress(merge(shards, "feedline.vcf.gz", *options).read_bytes())
        check_same("VCF written", ours.splitlines(), theirs.read_bytes().splitlines())
    for name in ("merged.tfrecord", "merged.tfrecord.gz"):
        check_same(name, read(merge(shards, name)), variants)

    # Other writers leave out the missing fields at the end of a sample.
    shortened = folder / "shortened.vcf"
    shortened.write_bytes(theirs.read_bytes().replace(b":.:.:.\t", b"\t"))
    for path in (theirs, shortened):
        with vcf.VcfReader(str(path)) as reader:
            parsed = merge(path, "parsed.tfrecord", "--lossy")
            check_same(path.name, read(parsed), list(reader))
    print(f"variants: {len(variants)} records agree with Nucleus, both ways")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
