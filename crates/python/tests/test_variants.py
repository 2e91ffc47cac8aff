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


def test_postprocess(vectors):
    case = vectors("variant-merge") / "postprocess"
    counts = variants.postprocess(
        infile=case / "in/beta_cnn@2.tfrecord.gz",
        small_model_cvo_records=case / "in/beta_small@1.tfrecord.gz",
        nonvariant_site_tfrecord_path=case / "in/gvcf.tfrecord@3.gz",
        phased_reads_input_path=case / "in/reads@3.tsv",
        ref=case / "ref.fa",
        outfile="out.vcf",
        gvcf_outfile="out.g.vcf",
        release="1.10.0-beta",
        multiallelic_mode="product",
    )
    for suffix, count in ((".vcf", counts.vcf_records), (".g.vcf", counts.gvcf_records)):
        expected = gzip.decompress(
            (case / f"expected/beta.product_stitched{suffix}.gz").read_bytes()
        )
        assert Path(f"out{suffix}").read_bytes() == expected
        assert sum(not line.startswith(b"#") for line in expected.splitlines()) == count


def test_a_vcf_needs_no_reference(vectors):
    file = vectors("variant-merge") / "bcf" / "tabix.vcf.gz"
    assert [variant["end"] for variant in variants.read(file, regions="b:30000-")] == [
        700000,
        400000,
    ]
    with pytest.raises(feedline.DataError, match="lossy=True"):
        list(variants.read(file))
    assert len(list(variants.read(file, lossy=True))) == 5


def test_genotypes_are_arrays(vectors):
    file = vectors("variant-merge") / "bcf" / "bcftools.bcf"
    table = feedline.read(file, columns=["pos", "format.GT", "dosage"], where="qual > 1")
    assert table["pos"].tolist() == [1, 400000]
    assert table["format.GT"][0].tolist() == [[0, 1, -2], [1, 1, -2]]
    assert table["dosage"][0].tolist() == [1, 2]


def test_genotypes_are_training_batches(vectors):
    file = vectors("variant-merge") / "bcf" / "tabix.vcf.gz"
    batches = list(feedline.stream(file, columns=["pos", "dosage"]).batches(5))
    dosages = dict(zip(batches[0]["pos"].tolist(), batches[0]["dosage"].tolist(), strict=True))
    assert len(dosages) == 5 and dosages[1] == [1, 2]
