"""bcftools and feedline agree on VCFs of any caller. usage: callers.py FEEDLINE FOLDER

Random lines go through both programs' BCF, indexes and tables, and through feedline's gVCF.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

CONTIGS, LENGTH, SAMPLES = ["chr2", "chr10", "1"], 3_000_000, ["A", "B", "C"]
INFO = {"DP": ("1", "Integer"), "AF": ("A", "Float"), "TAGS": (".", "String")}
FORMAT = {
    "GQ": ("1", "Integer"),
    "AD": ("R", "Integer"),
    "GP": ("G", "Float"),
    "FT": ("1", "String"),
}


def run(*command: str | Path) -> list[str]:
    """A warning, such as that of a stale index, is a failure too."""
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, f"{command}: {done.stderr}"
    return done.stdout.splitlines()


def header() -> str:
    lines = ["##fileformat=VCFv4.2", '##FILTER=<ID=PASS,Description="All filters passed">']
    lines += [f"##contig=<ID={name},length={LENGTH}>" for name in sorted(CONTIGS)]
    lines += ['##FILTER=<ID=low,Description="Low">']
    info = {**INFO, "END": ("1", "Integer"), "DB": ("0", "Flag")}
    for section, fields in (("INFO", info), ("FORMAT", {**FORMAT, "GT": ("1", "String")})):
        for name, (number, kind) in fields.items():
            lines.append(f'##{section}=<ID={name},Number={number},Type={kind},Description="x">')
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split() + SAMPLES
    return "\n".join([*lines, "\t".join(columns), ""])


def value(rng: random.Random, field: tuple[str, str], alleles: int, ploidy: int) -> str:
    number, kind = field
    genotypes = alleles if ploidy == 1 else alleles * (alleles + 1) // 2
    count = {"1": 1, "A": alleles - 1, "R": alleles, "G": genotypes}.get(number, rng.randint(1, 20))

    def item() -> str:
        if kind == "String":
            return "x" * rng.randint(1, 9)
        if rng.random() < 0.1:
            return "."
        whole = rng.randint(-(size := rng.choice([9, 130, 33_000, 10**9])), size)
        return str(whole) if kind == "Integer" else f"{rng.randint(0, 9999) / 8:g}"

    return "." if rng.random() < 0.1 else ",".join(item() for _ in range(count))


def line(rng: random.Random, contig: str, position: int) -> str:
    alternates = rng.choice([["C"], ["G", "AT"], ["<DEL>"], ["A[chr2:9["]])
    alleles, keys = 1 + len(alternates), [key for key in FORMAT if rng.random() < 0.7]
    info = [f"{key}={value(rng, INFO[key], alleles, 2)}" for key in INFO if rng.random() < 0.6]
    info += ["DB"] * (rng.random() < 0.3)
    info += [f"END={min(LENGTH, position + rng.randint(1, 90_000))}"] * (alternates == ["<DEL>"])
    cells = [contig, str(position), rng.choice([".", "rs1;rs2"]), "A", ",".join(alternates)]
    cells += [rng.choice([".", "0", "31.25"]), rng.choice([".", "PASS", "low"])]
    cells += [";".join(info) or ".", ":".join(["GT", *keys])]
    for _ in SAMPLES:
        ploidy = rng.choice([1, 2, 2])
        called = rng.choices([".", *map(str, range(alleles))], k=ploidy)
        fields = [value(rng, FORMAT[key], alleles, ploidy) for key in keys]
        cells.append(":".join([rng.choice("/|").join(called), *fields]))
    return "\t".join(cells)


def shown(cell: Any) -> str:
    """A value of the table as bcftools prints it."""
    if isinstance(cell, list):
        return ",".join(map(shown, cell))
    return "." if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)


def check_table(feedline: str, path: Path) -> None:
    site = ["chrom", "pos", "end", "id", "ref", "alt", "qual", "filter"]
    site += [f"info.{key}" for key in INFO]
    query = "\t".join("%" + name.upper().replace(".", "/") for name in site)
    query += "\t%INFO/DB[\t%GT" + "".join(f"\t%{key}" for key in FORMAT) + "]\n"
    rows = [json.loads(row) for row in run(feedline, "cat", path)]
    theirs = run("bcftools", "query", "--format", query, path)
    assert len(rows) == len(theirs) > 0
    for row, expected in zip(rows, theirs):  # noqa: B905 - Nucleus's Python is 3.8
        cells = [shown(row.get(name)) for name in site] + ["1" if row["info.DB"] else "."]
        for sample, alleles in enumerate(row["format.GT"]):
            called = ["." if allele == -1 else str(allele) for allele in alleles if allele != -2]
            cells.append("/|"[row["format.phased"][sample]].join(called))
            fields = (row.get(f"format.{key}") for key in FORMAT)
            cells += [shown(field and field[sample]) for field in fields]
        assert "\t".join(cells) == expected, f"{path}: {cells} is not {expected}"


def check_regions(rng: random.Random, feedline: str, path: Path) -> None:
    for _ in range(15):
        first = rng.randint(1, LENGTH)
        region = f"{rng.choice(CONTIGS)}:{first}-{first + rng.choice([0, 999, 400_000])}"
        ours = run(feedline, "variants", "merge", "-q", path, "--regions", region, "-o", "-")
        theirs = run("bcftools", "view", "-H", "--regions", region, path)
        assert [it for it in ours if not it.startswith("#")] == theirs, f"{path} {region}"


def check_gvcf(feedline: str, calls: Path) -> None:
    """bcftools splits a site by its alleles only if each field has the right number of values."""
    fasta, blocks, gvcf = (calls.with_name(name) for name in ("ref.fa", "blocks.vcf", "o.g.vcf"))
    fasta.write_text("".join(f">{name}\n{'A' * LENGTH}\n" for name in CONTIGS))
    block = f"\t1\t.\tA\t<NON_REF>\t.\t.\tEND={LENGTH}\tGT" + "\t0/0" * len(SAMPLES)
    blocks.write_text(header() + "".join(f"{name}{block}\n" for name in sorted(CONTIGS)))
    text = [it for it in calls.read_text().splitlines(True) if not it.startswith("#")]
    ordered = calls.with_name("ordered.vcf")
    ordered.write_text(header() + "".join(sorted(text, key=lambda it: it.split("\t")[0])))
    inputs = "--calls", ordered, "--blocks", blocks, "--reference", fasta
    run(feedline, "variants", "gvcf", "-q", *inputs, "--vcf", "/dev/null", "--gvcf", gvcf)
    subprocess.run(["bcftools", "norm", "-m-", "-o", "/dev/null", gvcf], check=True)


def main(feedline: str, folder: Path) -> None:
    rng = random.Random(21)
    folder.mkdir(parents=True, exist_ok=True)
    places = [(name, at) for name in CONTIGS for at in sorted(rng.sample(range(1, LENGTH), 1200))]
    lines, source = [line(rng, *place) for place in places], folder / "lines.vcf"
    source.write_text(header() + "".join(f"{it}\n" for it in lines))
    for suffix, kind in (("bcf", "-Ob"), ("vcf.gz", "-Oz")):
        ours, theirs = folder / f"feedline.{suffix}", folder / f"bcftools.{suffix}"
        run(feedline, "convert", "-q", source, ours)
        run("bcftools", "view", "--no-version", kind, "-o", theirs, source)
        assert run("bcftools", "view", "-H", ours) == lines
        assert run(feedline, "convert", "-q", theirs, "-", "--to", "vcf")[-len(lines) :] == lines
        check_table(feedline, theirs)
        check_regions(rng, feedline, ours)
        for indexer in (("bcftools", "index", "--force"), (feedline, "index", "-q")):
            run(*indexer, theirs)
            contigs = run("bcftools", "index", "--stats", theirs)
            assert sum(int(contig.split()[-1]) for contig in contigs) == len(lines)
            check_regions(rng, feedline, theirs)
    check_gvcf(feedline, source)
    print(f"{len(lines)} lines agree with bcftools as BCF, through indexes and as a table")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
