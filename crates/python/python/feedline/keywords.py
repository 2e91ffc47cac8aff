"""The keyword arguments of feedline's functions, for editors and type checkers.

None stands for the default. This file is made by ``make_keywords.py``: do not edit it.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import DTypeLike

Format: TypeAlias = Literal[
    "recordio",
    "sagemaker",
    "tfrecord",
    "binary-block",
    "binary-cell",
    "mtx",
    "ijv",
    "csv",
    "libsvm",
    "jsonl",
    "lines",
    "npy",
    "npz",
    "parquet",
    "arrow",
    "arrow-stream",
    "vcf",
    "bcf",
    "webdataset",
    "arrayrecord",
    "tfds",
    "mds",
    "hf",
    "megatron",
    "files",
]
Content: TypeAlias = Literal[
    "raw",
    "record",
    "image",
    "example",
    "sequence-example",
    "variant",
    "call-variants-output",
]
JsonForm: TypeAlias = Literal[
    "lines",
    "objects",
    "array",
    "columns",
    "index",
    "split",
    "table",
    "series",
]


class Limits(TypedDict, total=False):
    """What any job may use."""

    threads: int | None
    """The threads to use. By default there is one for each core."""
    sync: bool | None
    """Waits for outputs to reach the disk, as is the default."""
    memory: int | str | None
    """What a sort, a shuffle or a dataset may hold before it spills to disk. The default is
    1073741824.
    """
    temp_dir: str | os.PathLike[str] | None
    """Where to spill. By default it is the system's temporary folder."""
    encoding: str | None
    """The encoding of text inputs that have no byte-order mark, such as windows-1252 or shift_jis.
    By default it is UTF-8.
    """
    max_record_size: int | str | None
    """The most bytes in one record. The default is 1073741824."""
    max_line_length: int | str | None
    """The most bytes in one line or row of text. The default is 268435456."""
    max_nesting: int | str | None
    """The most levels of nesting in JSON or a Parquet schema. The default is 100."""
    max_columns: int | str | None
    """The most columns in a table, or in a sparse row that is made dense. The default is 16777216.
    """
    max_cells: int | str | None
    """The most cells that sparse data may fill when it is made dense. The default is 17179869184.
    """
    max_block_size: int | str | None
    """The most bytes that one compressed block may inflate to. The default is 1073741824."""
    max_pixels: int | str | None
    """The most pixels in one picture. The default is 134217728."""


class _Input(Limits, total=False):
    """How inputs are read."""

    from_: Format | None
    """The format. By default it is found from the content, a .mtd or the name."""
    as_: Content | None
    """What the payloads of RecordIO or TFRecord are. By default the first ones tell."""
    columns: str | Sequence[str] | None
    """Reads only these columns, in this order."""
    exclude: str | Sequence[str] | None
    """Reads all columns but these."""
    rename: Mapping[str, str] | None
    """Gives a column a new name. The other options of reading take the old one."""
    where: str | None
    """Reads only the rows for which a condition in SQL is true, such as "age >= 18 and city in
    ('Oslo', 'Bergen')".
    """
    sample: float | None
    """Reads each row with this chance, from 0 to 1."""
    seed: int | None
    """The seed of a sample or a shuffle, which gives the same rows in every release. The default is
    0.
    """
    skip: int | None
    """Leaves out the first rows, after where=, sample= and any shuffle. The default is 0."""
    partitions: bool | None
    """Reads every key=value folder in a path as a column. By default only those are that lie within
    the folder or the pattern that is named, or in which the inputs differ.
    """
    inference: Literal["sample", "all"] | None
    """How much to read for the schema. Only a pipe ever needs all. The default is sample."""
    salvage: bool | None
    """Skips damage and says what was dropped, instead of failing."""
    some_shards: bool | None
    """Reads the shards that are named, even if others of their set are missing."""
    member: str | None
    """The files of a ZIP archive that are read, as a name or a glob. By default all its data files
    are, if they are alike.
    """
    shrink: int | None
    """Makes each larger picture's shorter side so many pixels."""
    quality: int | None
    """The quality of the JPEGs that are shrunk, from 1 to 100. By default it is 95."""
    check_images: bool | None
    """Decodes each picture, so that a damaged one is an error."""
    image_columns: str | Sequence[str] | None
    """The columns whose pictures are shrunk or checked. By default the first rows tell."""
    na: str | Sequence[str] | None
    """A spelling of a missing value."""
    column_type: Mapping[str, DTypeLike] | None
    """A column's type, such as zip=text or x=float32."""
    multipart: Literal["auto", "escaped", "chunked"] | None
    """What lies between the parts of a record. The default is auto."""
    shape: int | tuple[int, int] | str | None
    """The shape of the stored matrix, in place of the one in a .mtd."""
    duplicates: Literal["last", "sum", "error"] | None
    """What a cell that is stored twice means. By default Matrix Market's are added, and others
    refused.
    """
    checksums: bool | None
    """Verifies Hadoop's .NAME.crc files where they exist, as is the default."""
    decimal_comma: bool | None
    """Numbers are written as 1.234,5."""
    delimiter: str | None
    """The ASCII character between cells, `tab`, or `space` for any run of spaces and tabs."""
    quote: str | None
    """The character that encloses cells, such as " or '."""
    escape: str | None
    """The character before a quote within a quoted cell, such as the backslash that Spark writes.
    """
    header: bool | None
    """The first row holds names."""
    header_rows: int | None
    """The rows that the header takes. The first has the names, and the others, such as units, are
    skipped.
    """
    thousands: bool | None
    """Numbers are written as 1,234.5."""
    skip_lines: int | None
    """The lines of each input that stand above the data."""
    skip_footer: int | None
    """The lines of each input that stand below the table, such as totals and notes."""
    trim: bool | None
    """Spaces around unquoted text are padding. By default they are if most cells have them."""
    literal_quotes: bool | None
    """A quotation mark is an ordinary character."""
    keep_empty_rows: bool | None
    """A row of bare delimiters is a row of missing values, so that later rows keep their places."""
    keep_formula_guards: bool | None
    """An apostrophe before a formula is part of the text, and no guard to be taken off."""
    index_base: Literal[0, 1] | None
    """The index of the first feature. By default it is 1, unless a file has an index 0."""
    width: int | None
    """The number of features. By default the largest index gives it."""
    unlabelled: bool | None
    """The lines have no label, so a first 1:0.5 is a feature and not a label with its weight."""
    weighted: bool | None
    """The lines start with label:weight, even if each could also start with a feature."""
    json_form: JsonForm | None
    """How the rows lie in a JSON file: as lines, objects or an array, or in pandas's forms columns,
    index, split, table and series. By default each file's start tells.
    """
    json_key: str | None
    """Each file is one object, and the rows are the list under this key."""
    regions: str | Sequence[str] | None
    """Keeps the variants that overlap these regions: chr1, chr1:100-200 or a BED file. A .tbi or
    .csi is used if there is one.
    """
    split: str | None
    """The split of a data set, such as train, train+test or all. TFDS also takes train[:10%]."""
    stored_keys: bool | None
    """Reads the keys of the Examples as they are stored, and not by features.json."""
    root: str | None
    """The folder in which the paths of a .lst start. By default it is the list's own."""


class _Output(Limits, total=False):
    """How outputs are written."""

    to: Format | None
    """The format. By default it follows from the name."""
    label: str | None
    """The label: a column, or in a matrix a position from 1 or `last`. For Records and LIBSVM the
    other columns form the features. By default it is the column called label.
    """
    dtype: DTypeLike | None
    """The type of a vector of features, such as float32, float64 or int32."""
    lossy: bool | None
    """Takes the nearest value, and counts it, where one does not fit its new type."""
    compression: str | None
    """One of none, gzip, zlib, zstd, bzip2, xz and zip; binary matrices and Parquet also take
    snappy, lz4 and others. By default it follows from the name.
    """
    level: int | None
    """The level of that compression."""
    shards: int | None
    """Writes so many shards, as a name such as train@4.csv does. Their numbers of rows differ by at
    most one.
    """
    shard_size: int | str | None
    """Writes shards of at most this size, before compression."""
    limit: int | None
    """Writes only the first rows, after any shuffle."""
    shuffle: bool | None
    """Shuffles all rows, on disk if they exceed memory=."""
    seed: int | None
    """The seed of a sample or a shuffle, which gives the same rows in every release. The default is
    0.
    """
    partition_by: str | Sequence[str] | None
    """Writes a folder with a key=value folder for each value of these columns."""
    force: bool | None
    """Goes on even if an input would be replaced or deleted, or the keys of an index lost."""
    label_type: DTypeLike | None
    """The type of the label: float32, which is the default, float64 or int32."""
    extras: bool | None
    """Puts columns such as uid back in their places in a Record, and not among the features."""
    feature_lists: str | Sequence[str] | None
    """Writes these columns as the feature lists of SequenceExamples. Lists of lists always are."""
    generation: Literal["ibm", "systemml", "tugraz", "systemds"] | None
    """Whose class names a binary format gets. By default the newest that can read it."""
    block_size: int | tuple[int, int] | str | None
    """The rows and columns of a block, as N or ROWSxCOLUMNS. By default both are 1000."""
    codec_mode: Literal["record", "block"] | None
    """What the codec compresses at a time. By default each block, but a batch of cells."""
    empty_blocks: bool | None
    """Whether blocks of zeros are stored. By default they are, as in the original, until they
    outnumber the cells by a million.
    """
    output_delimiter: str | None
    """The ASCII character between cells, or `tab`. By default it follows from a file's name, or is
    a comma.
    """
    output_header: bool | None
    """Starts each file with the names. By default only a matrix has none."""
    guard_formulas: bool | None
    """Puts ' before text and names that a spreadsheet would run as a formula, as is the default."""
    output_index_base: Literal[0, 1] | None
    """The index of the first feature. The default is 1."""
    weights: str | None
    """The column that is written as label:weight."""
    qid: str | None
    """The column of integers that is written as qid:N."""
    zero_labels: bool | None
    """Gives each row the label 0 if there is no label column, as for rows to be predicted."""
    non_finite: Literal["quoted", "bare", "null"] | None
    """How NaN and the infinities are written. The default is quoted."""
    row_group_rows: int | None
    """The most rows in a row group. The default is 1048576."""
    spark_vectors: bool | None
    """Writes dense vectors as Spark's vectors, and not as lists. Sparse ones always are."""
    file_column: str | None
    """The column whose values become files. By default it is the only one of bytes."""
    name_column: str | None
    """The column that names the files. By default it is path or __key__, or else they are numbered.
    """


class _Inspect(TypedDict, total=False):
    """What is described."""

    exact: bool | None
    """Reads all rows, and not just the first."""
    label: str | None
    """The column whose values are all counted. By default it is the one called label."""
    contact_sheet: str | os.PathLike[str] | None
    """Writes up to 64 of the pictures on one page, as a .jpg, .png or .webp."""


class CumulativeArray(Limits, total=False):
    """Of `feedline.cumulative_array`."""

    along_rows: bool | None
    """Goes along each row instead of down each column."""


class Fit(TypedDict, total=False):
    """What an encoder learns."""

    label: str | None
    """The label, by default a column called label. A categorical one becomes the index of its
    class.
    """
    weights: str | None
    """The weights, which are numbers from 0 up. A row of weight 0 is not kept."""
    ignore: str | Sequence[str] | None
    """Columns that are no features, even if they are also named as categorical."""
    categorical: str | Sequence[str] | None
    """Columns that are categorical although they hold numbers."""
    hash: str | Sequence[str] | None
    """Categorical columns whose levels are hashed into buckets, and not listed."""
    buckets: int | None
    """The number of buckets of each hashed column. The default is 262144."""
    calendar: str | Sequence[str] | None
    """Columns of seconds since 1970, or of text, that are times. Typed times, and text that can
    only be dates, are taken for times unasked.
    """
    calendar_parts: str | Sequence[str] | None
    """The parts of a time that become categorical features, of year, month, day, weekday, hour and
    minute. By default they are month, day, weekday and hour.
    """
    date_order: Literal["dmy", "mdy", "ymd"] | None
    """The order of the numbers in dates such as 01/02/2026. By default each column's dates must
    show it.
    """
    na: str | Sequence[str] | None
    """A spelling of a missing value."""
    transform: Literal["none", "standardize", "normalize", "demean", "descale"] | None
    """How numeric features are scaled. The default is standardize."""
    label_transform: Literal["none", "standardize", "normalize", "demean", "descale"] | None
    """How a numeric label is scaled. The default is none."""
    missing: Literal["mean", "mean-mode", "skip"] | None
    """What becomes of a missing feature. The default is mean."""
    drop_first_level: bool | None
    """Gives the first level of each column no slot."""
    missing_bucket: bool | None
    """Gives each column a last slot for missing and unseen levels, as is the default."""
    weighted_stats: bool | None
    """Scales by the weighted mean and deviation. Missing numbers still get the plain mean."""
    max_levels: int | None
    """Keeps only so many of each feature's most frequent levels. The others count as unseen."""
    min_frequency: int | None
    """Keeps only a feature's levels that occur in so many rows. The others count as unseen. The
    default is 1.
    """


class EncodeRows(TypedDict, total=False):
    """How an encoder is applied."""

    form: Literal["dense", "sparse", "indexes"] | None
    """Dense or sparse one-hot rows, or the levels' indexes beside the numbers. The default is
    dense.
    """
    refuse_unseen: bool | None
    """Fails on a level or class that the encoder does not have."""
    allow_absent: bool | None
    """Takes a column that the table lacks for missing in every row, instead of failing."""
    missing_label: Literal["refuse", "skip", "keep"] | None
    """What becomes of a row whose label is missing. By default Records, TFRecord and LIBSVM refuse
    it, and tables and arrays keep it as NaN.
    """
    label_dtype: DTypeLike | None
    """The type of the labels, such as int64 for a classifier. By default it is float32."""
    lossy: bool | None
    """Takes the nearest value, and counts it, where one does not fit its new type."""
    keep_weights: bool | None
    """Adds the weights as a last column, called weight. Training batches always have them."""


class _Dataset(TypedDict, total=False):
    """What a dataset holds, and where."""

    label: str | None
    """Without an encoder, the label. By default it is the column called label, if there is one."""
    weights: str | None
    """Without an encoder, the weights: numbers from 0 up. A row of weight 0 is not kept."""
    dtype: DTypeLike | None
    """The type of a vector of features, such as float32, float64 or int32."""
    lossy: bool | None
    """Takes the nearest value, and counts it, where one does not fit its new type."""
    extra_columns: str | Sequence[str] | None
    """Columns of any type that each batch carries as they are, such as images or query ids. Without
    an encoder they are then no features.
    """
    missing_label: Literal["refuse", "skip", "keep"] | None
    """What becomes of a row whose label is missing. By default it is refused."""
    cache: str | os.PathLike[str] | None
    """A local file that keeps the rows for later runs and for other ranks. It is built again when
    the source, the encoder or any option has changed.
    """
    in_place: bool | None
    """Keeps only the ids of the rows, and reads each batch from files that have random access, or
    from arrays, which must then not change.
    """
    form: Literal["dense", "sparse", "indexes"] | None
    """Dense or sparse one-hot rows, or the levels' indexes beside the numbers. The default is
    dense.
    """
    refuse_unseen: bool | None
    """Fails on a level or class that the encoder does not have."""
    allow_absent: bool | None
    """Takes a column that the table lacks for missing in every row, instead of failing."""
    label_dtype: DTypeLike | None
    """The type of the labels, such as int64 for a classifier. By default it is float32."""
    keep_weights: bool | None
    """Adds the weights as a last column, called weight. Training batches always have them."""


class Batches(TypedDict, total=False):
    """Of `feedline.Dataset.batches`."""

    shuffle: bool | None
    """Gives each epoch an order of its own, as is the default."""
    seed: int | None
    """The seed, which must be the same on every rank. With the epoch and the number of rows it
    decides the order, on every platform and in every release. The default is 0.
    """
    epochs: float | None
    """The number of epochs, which may be infinite. A fraction is the first batches of one more
    epoch, rounded up. The default is 1.
    """
    first_epoch: int | None
    """The epoch to start at, counted from 0, for a loop that makes an iterator for each. The
    default is 0.
    """
    last_batch: Literal["short", "drop", "pad", "slide"] | None
    """What becomes of the rows that do not fill a last batch on every rank. The default is short.
    """
    rank: int | None
    """Whose share of each global batch to give. The default is 0."""
    world_size: int | None
    """The number of ranks. The default is 1."""
    worker: int | None
    """Whose turns at the rank's batches to give. The default is 0."""
    workers: int | None
    """The number of workers on each rank. The default is 1."""
    prefetch: int | None
    """How many batches other threads make ahead. By default it is a few for each thread, and fewer
    if they are large. With 0 the caller's thread does all the work.
    """


class _Stream(TypedDict, total=False):
    """How a stream reads."""

    bad_rows: Literal["error", "mask"] | None
    """What becomes of a record or line that is damaged: an `error`, or a `mask` in its place. The
    default is error.
    """
    whole_files: bool | None
    """Reads each file of records or lines from its start, for records that hold other records."""
    copied_files: bool | None
    """Loads a state that was saved on a copy of the files, if their names and sizes are the same.
    """
    cache: str | os.PathLike[str] | None
    """A local folder that keeps fetched bytes, and counts that took a pass. Processes may share it.
    """
    cache_size: int | str | None
    """The most that the cache holds. The default is 10737418240."""


class _Merge(Limits, total=False):
    """What a merge of variants writes."""

    sample: str | None
    """The sample of DeepVariant's header, when no record names it."""
    to: Literal["vcf", "bcf", "jsonl", "tfrecord"] | None
    """The format. By default it goes by the name, and is VCF for a pipe."""
    regions: str | Sequence[str] | None
    """Keeps the variants that overlap these regions: chr1, chr1:100-200 or a BED file. A .tbi or
    .csi is used if there is one.
    """
    force: bool | None
    """Lets an output replace an input."""
    some_shards: bool | None
    """Reads the shards that are named, even if others of their set are missing."""
    round_qual: bool | None
    """Rounds QUAL in a VCF to one decimal, as DeepVariant does."""
    index: bool | None
    """Writes a .tbi or .csi beside a .vcf.gz or a .bcf, as is the default."""
    compression: Literal["none", "gzip", "zlib", "zstd", "bzip2", "xz", "zip"] | None
    """The compression, whatever the name says. In a VCF, gzip is BGZF."""
    level: int | None
    """The level of compression."""
    lossy: bool | None
    """Accepts the changes to values that the output's format makes, which are otherwise errors."""


class Gvcf(Limits, total=False):
    """Of `feedline.variants.gvcf`."""

    sample: str | None
    """The sample of DeepVariant's header, when no record names it."""
    pass_only: bool | None
    """Keeps in the VCF only the calls whose one filter is PASS. The gVCF is unchanged."""
    somatic: bool | None
    """Filters germline calls, as DeepSomatic does."""
    index: bool | None
    """Writes a .tbi or .csi beside a .vcf.gz or a .bcf, as is the default."""
    level: int | None
    """The level of compression."""
    force: bool | None
    """Lets an output replace an input."""
    some_shards: bool | None
    """Reads the shards that are named, even if others of their set are missing."""


class Postprocess(Limits, total=False):
    """Of `feedline.variants.postprocess`."""

    release: Literal["1.9.0", "1.10.0-beta"] | None
    """The release of DeepVariant whose output is given. The default is 1.9.0."""
    sample_name: str | None
    """The sample, when no record names it."""
    regions: str | Sequence[str] | None
    """Keeps what starts in these regions: chr1, chr1:100-200 or a BED file."""
    only_keep_pass: bool | None
    """Keeps in the VCF only the calls whose filter is PASS. The gVCF is unchanged."""
    qual_filter: float | None
    """The QUAL below which a call is filtered as LowQual. The default is 1."""
    multi_allelic_qual_filter: float | None
    """The QUAL below which one of a site's several ALTs is removed. The default is 1."""
    cnn_homref_call_min_gq: float | None
    """The GQ below which a reference call is written as no call. The default is 20."""
    haploid_contigs: str | Sequence[str] | None
    """The contigs on which no call is heterozygous."""
    process_somatic: bool | None
    """Filters germline calls, as DeepSomatic does."""
    group_variants: bool | None
    """Makes one site of the records that cover the same bases, as is the default."""
    disable_haplotype_resolution: bool | None
    """Leaves overlapping calls as they are, even if no two haplotypes can hold them."""
    debug_output_all_candidates: Literal["ALT", "INFO"] | None
    """Shows the ALTs that were removed, in this column."""
    multiallelic_mode: Literal["min", "product"] | None
    """How the predictions for several ALTs are combined. Only 1.10.0-beta has the product. The
    default is min.
    """
    resolve_call_variants_outputs_by_model: bool | None
    """Chooses between the two models' predictions for each site, in 1.10.0-beta."""
    small_model_gq_threshold: float | None
    """The GQ from which the small model's prediction is then chosen. The default is -1."""
    use_multiallelic_model: bool | None
    """Is refused, since it needs the weights of a network in DeepVariant's release."""
    index: bool | None
    """Writes a .tbi or .csi beside a .vcf.gz or a .bcf, as is the default."""
    level: int | None
    """The level of compression."""
    force: bool | None
    """Lets an output replace an input."""


class _InputAndSpec(_Input, total=False):
    spec: Mapping[str, Any] | None
    """Parses Examples by these features of `feedline.tfrecord`."""
    sequence_spec: Mapping[str, Any] | None
    """The same for the feature lists of SequenceExamples."""


class Read(_InputAndSpec, total=False):
    """Of `feedline.read`, and of all else that only reads."""

    format: Format | None
    """The same as ``from_``."""


class Write(_Output, total=False):
    """Of `feedline.Writer`."""

    format: Format | None
    """The same as ``to``."""


class WriteRows(Write, total=False):
    """Of `feedline.write`, which picks rows and columns as `feedline.read` does."""

    where: str | None
    sample: float | None
    skip: int | None
    columns: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    rename: Mapping[str, str] | None


class Merge(_Merge, total=False):
    """Of `feedline.variants.merge`."""

    format: str | None
    """The same as ``to``."""


class Convert(_InputAndSpec, _Output):
    """Of `feedline.convert`."""


class Inspect(_Inspect, Read):
    """Of `feedline.inspect`."""


class Cumulative(CumulativeArray, Convert):
    """Of `feedline.cumulative`."""


class FitFiles(Fit, Read):
    """Of `feedline.Encoder.fit`."""


class Dataset(_Dataset, Read):
    """Of `feedline.Dataset`."""


class Stream(_Stream, Read):
    """Of `feedline.stream`."""


class EncodeBatch(EncodeRows, Read):
    """Of `feedline.Encoder.encode_batch`."""


class Encode(EncodeRows, Convert):
    """Of `feedline.Encoder.encode`."""
