"""DeepVariant's sharded variants: the sorted merge, VCF and gVCF."""

from __future__ import annotations

import atexit
import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from feedline import _files, _native, _options
from feedline._errors import UsageError
from feedline._files import PathName, Source, StorageOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from feedline import keywords

__all__ = ["GvcfCounts", "gvcf", "merge", "read"]


class GvcfCounts(NamedTuple):
    """The calls and blocks that `gvcf` read, and the records that it wrote to each file."""

    calls: int
    blocks: int
    vcf_records: int
    gvcf_records: int


def merge(
    source: Source,
    target: PathName,
    *,
    header: Source | None = None,
    reference: PathName | None = None,
    contigs: Iterable[str] | None = None,
    storage_options: StorageOptions = None,
    **options: Unpack[keywords.Merge],
) -> int:
    """Merges sorted shards, each a TFRecord or a VCF, into one file, and counts the records.

    Args:
        source: The shards, as for `feedline.read`.
        target: A ``.vcf``, ``.vcf.gz``, ``.jsonl`` or TFRecord file.
        header: A VCF whose header is written. By default that of a shard, else DeepVariant's.
        reference: A FASTA file or its ``.fai``, for the order of contigs.
        contigs: That order as names.
        storage_options: What fsspec needs for URLs.
        **options: Those of `feedline.keywords.Merge`, such as ``round_qual=True``.
    """
    parsed = _options.parse(options, "merge")
    given = {
        "header": None if header is None else _files.inputs(header, storage_options),
        "reference": None if reference is None else _files.location(reference, storage_options),
        "output": _files.location(target, storage_options),
        "contigs": None if contigs is None else _options.names(contigs),
    }
    return _native.merge_variants(_files.inputs(source, storage_options), given, parsed)


def gvcf(
    *,
    calls: Source,
    blocks: Source,
    reference: PathName,
    vcf: PathName,
    gvcf: PathName,
    header: Source | None = None,
    regions: Source | None = None,
    storage_options: StorageOptions = None,
    **options: Unpack[keywords.Gvcf],
) -> GvcfCounts:
    """Writes calls as a VCF, and with the reference blocks cut around them as a gVCF.

    Args:
        calls: The calls, as a TFRecord or a VCF.
        blocks: The shards of reference blocks.
        reference: The FASTA file, plain or compressed.
        vcf: Where the calls go.
        gvcf: Where the calls and the blocks go.
        header: As for `merge`.
        regions: A BED file. Only what starts in its regions is kept.
        storage_options: As for `merge`.
        **options: Those of `feedline.keywords.Gvcf`, such as ``pass_only=True``.
    """
    parsed = _options.parse(options, "gvcf")
    sources = {"calls": calls, "blocks": blocks, "header": header, "regions": regions}
    paths = {"reference": reference, "vcf": vcf, "gvcf": gvcf}
    given: dict[str, Any] = {
        name: None if source is None else _files.inputs(source, storage_options)
        for name, source in sources.items()
    }
    given |= {name: _files.location(path, storage_options) for name, path in paths.items()}
    return GvcfCounts(*_native.write_gvcf(given, parsed))


def read(
    source: Source,
    *,
    reference: PathName | None = None,
    contigs: Iterable[str] | None = None,
    storage_options: StorageOptions = None,
    **limits: Unpack[keywords.Limits],
) -> Iterator[dict[str, Any]]:
    """The variants of sorted shards in merged order, as dicts in the form of ``feedline cat``.

    The order of contigs comes from `reference` or `contigs`, as for `merge`.
    """
    order: _files.Location | list[str]
    if contigs is not None:
        order = _options.names(contigs)
    elif reference is not None:
        order = _files.location(reference, storage_options)
    else:
        raise UsageError("the order of contigs is not known", hint="give reference= or contigs=")
    inputs = _files.inputs(source, storage_options)
    reader = _native.VariantReader(inputs, order, _options.parse(limits))
    # Its threads may call Python, so they must end before the interpreter does.
    atexit.register(reader.close)
    try:
        yield from map(json.loads, iter(reader.read, None))
    finally:
        atexit.unregister(reader.close)
        reader.close()
