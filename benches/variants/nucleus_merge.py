"""`nucleus_merge.py HEADER SHARDS OUTPUT`: merges with Nucleus, and prints the seconds."""

import sys
import time

from nucleus.io import tfrecord, vcf
from nucleus.protos import variants_pb2


def main(header_file: str, shards: str, output: str) -> None:
    header = vcf.VcfReader(header_file).header
    rank = {contig.name: place for place, contig in enumerate(header.contigs)}
    start = time.perf_counter()
    merged = tfrecord.read_shard_sorted_tfrecords(
        shards,
        lambda variant: (rank[variant.reference_name], variant.start, variant.end),
        variants_pb2.Variant,
    )
    is_vcf = ".vcf" in output
    with vcf.VcfWriter(output, header=header) if is_vcf else tfrecord.Writer(output) as writer:
        for variant in merged:
            writer.write(variant)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
