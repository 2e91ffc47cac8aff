"""The merge and gVCF, against Nucleus's and DeepVariant's output."""

import gzip
import json
from pathlib import Path

import feedline
import pytest
from feedline import variants

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]


def test_merge_and_read(vectors):
    case = vectors("variant-merge") / "merge" / "contig-order"
    shards, expected = case / "v.tfrecord@4.gz", (case / "expected.jsonl").read_text().splitlines()
    assert variants.merge(shards, "out.vcf", header=case / "header.vcf") == len(expected)
    assert Path("out.vcf").read_bytes() == (case / "expected.vcf").read_bytes()
    merged = variants.read(shards, contigs=["chr2", "chr10", "chrX", "chr1", "chrM"])
    assert list(merged) == list(map(json.loads, expected))
    with pytest.raises(feedline.DataError, match="v.tfrecord-"):
        list(variants.read(shards, contigs=["chr1"]))


@pytest.mark.parametrize(
    ("run", "options"),
    [("expected", {}), ("pass-only", {"pass_only": True}), ("somatic", {"somatic": True})],
)
def test_gvcf(run, options, vectors):
    case = vectors("variant-merge") / "gvcf" / "splits"
    counts = variants.gvcf(
        calls=case / "calls.tfrecord",
        blocks=case / "blocks.tfrecord@2.gz",
        reference=case / "ref.fa",
        header=case / "header.vcf",
        vcf="out.vcf",
        gvcf="out.g.vcf",
        **options,
    )
    for suffix, count in ((".vcf", counts.vcf_records), (".g.vcf", counts.gvcf_records)):
        expected = (case / f"{run}{suffix}").read_text()
        assert Path(f"out{suffix}").read_text() == expected
        assert sum(not line.startswith("#") for line in expected.splitlines()) == count


def test_gvcf_on_a_store(vectors, bucket):
    case, url = vectors("variant-merge") / "gvcf" / "random", bucket.url
    bucket.fs.pipe({f"{url}/{path.name}": path.read_bytes() for path in case.iterdir()})
    variants.gvcf(
        calls=f"{url}/calls.tfrecord",
        blocks=f"{url}/blocks.tfrecord@4.gz",
        reference=f"{url}/ref.fa.gz",
        header=f"{url}/header.vcf",
        vcf=f"{url}/out/x.vcf.gz",
        gvcf=f"{url}/out/x.g.vcf.gz",
        storage_options=bucket.options,
    )
    assert {"out/x.vcf.gz.tbi", "out/x.g.vcf.gz.tbi"} < set(bucket.keys())
    written = gzip.decompress(bucket.fs.cat(f"{url}/out/x.g.vcf.gz"))
    assert written == (case / "expected.g.vcf").read_bytes()
