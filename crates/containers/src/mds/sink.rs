//! Rows as samples.

use feedline_columns::{Batch, Column, DataType, Field, Layout, Scan, Schema, Sink};
use feedline_io::{Context, EncodedRows, Error, ErrorKind, Location, Pipeline, Result, Sharding};

use super::encoding::{Encoding, EncodingName};
use super::index::{FileEntry, Index, ShardEntry, VERSION, to_json};
use super::{INDEX, hashes};
use crate::Codec;
use crate::cells::{number_bytes, number_size, shape_of_row};
use crate::codec::Deflater;
use crate::outputs::{FolderOutput, cannot_hold, refuse_nulls};

feedline_io::options! {
    /// How an [`MdsSink`] writes.
    pub struct MdsWriteOptions {
        /// How rows are dealt to shards. By default each has at most 64 MiB.
        sharding: Sharding = Sharding::Size(64 << 20),
        /// The compression of each shard. By default there is none.
        codec: Codec = Codec::None,
        /// Its level.
        level: Option<u32>,
    }
}

/// Writes a folder of shards with their index, and a hash for each. They replace an earlier set.
///
/// Text is `str`, numbers keep their type, and arrays and lists of numbers are `ndarray`. A boolean
/// becomes `uint8`. There are no nulls. Images, JSON and pickles that came from MDS keep their
/// encoding.
#[derive(Debug)]
pub struct MdsSink {
    /// The columns in the order of their names, each with whether its size varies.
    columns: Vec<(usize, bool)>,
    shards: ShardFolder,
}

/// The encoding by which the original's reader gives the objects that it gave for the input.
fn kept_encoding(field: &Field) -> Option<&str> {
    let name = match &*field.stored_form::<EncodingName>()?.0 {
        "pil" => "png",
        "list[pil]" => "list[png]",
        "jpeg_array" | "jpegarray" => "list[jpeg]",
        "str_int" if field.data_type == DataType::Text => return Some("str_int"),
        name => name,
    };
    let (data_type, layout) = Encoding::parse(name).ok()?.usual_form();
    let is_strings = matches!(data_type, DataType::Text | DataType::Bytes);
    (is_strings && (data_type, &layout) == (field.data_type, &field.layout)).then_some(name)
}

fn encoding_of(field: &Field) -> Option<String> {
    if let Some(name) = kept_encoding(field) {
        return Some(name.into());
    }
    let data_type = if field.data_type == DataType::Bool { DataType::U8 } else { field.data_type };
    let is_scalar = field.layout == Layout::SCALAR;
    match (data_type, &field.layout) {
        (DataType::Text, _) if is_scalar => Some("str".into()),
        (DataType::Bytes, _) if is_scalar => Some("bytes".into()),
        (DataType::I64, _) if is_scalar => Some("int".into()),
        _ if number_size(data_type).is_none() => None,
        _ if is_scalar => Some(data_type.to_string()),
        (_, Layout::Dense(shape)) if !shape.contains(&0) => {
            let sizes = Vec::from_iter(shape.iter().map(usize::to_string));
            Some(format!("ndarray:{data_type}:{}", sizes.join(",")))
        }
        (_, Layout::Ragged(..64)) => Some(format!("ndarray:{data_type}")),
        _ => None,
    }
}

impl MdsSink {
    /// A sink for batches of `schema`.
    pub fn new(
        folder: impl Into<Location>,
        schema: &Schema,
        options: &MdsWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let (codec, level) = (options.codec, options.codec.level(options.level)?);
        let name = match codec {
            Codec::Brotli => "br".into(),
            Codec::Gzip => "gz".into(),
            Codec::Bzip2 => "bz2".into(),
            other => other.to_string(),
        };
        let stated_level = options.level.map(|level| format!(":{level}")).unwrap_or_default();
        let mut entry = ShardEntry {
            compression: (codec != Codec::None).then(|| format!("{name}{stated_level}")),
            format: "mds".into(),
            hashes: vec![hashes::WRITTEN.into()],
            size_limit: if let Sharding::Size(most) = options.sharding { Some(most) } else { None },
            version: VERSION,
            ..ShardEntry::default()
        };
        let (mut order, mut columns) = (Vec::from_iter(schema.iter().enumerate()), Vec::new());
        order.sort_by_key(|(_, field)| &field.name);
        for (at, field) in order {
            let encoding = encoding_of(field).ok_or_else(|| cannot_hold("MDS", field))?;
            let size = Encoding::parse(&encoding)?.size().map(u32::try_from).transpose();
            entry.column_sizes.push(size.map_err(|_| cannot_hold("MDS", field))?);
            columns.push((at, entry.column_sizes[columns.len()].is_none()));
            entry.column_names.push(field.name.clone());
            entry.column_encodings.push(encoding);
        }
        let shards = ShardFolder {
            output: FolderOutput::new(folder.into(), context)?,
            form: ShardForm {
                settings: entry.settings()?,
                entry,
                compression: (codec, level, name),
            },
            sharding: options.sharding,
            current: PlainShard::default(),
            full: Vec::new(),
            written: Vec::new(),
            context: context.clone(),
        };
        Ok(Self { columns, shards })
    }
}

fn encode(columns: &[(usize, bool)], batch: &Batch) -> Result<EncodedRows> {
    refuse_nulls("MDS", batch)?;
    let numbers = Vec::from_iter(batch.columns().iter().map(|it| number_bytes(it.values())));
    let head = 4 * columns.iter().filter(|(_, varies)| *varies).count();
    let (mut rows, mut shape) = (EncodedRows::new(), Vec::new());
    for row in 0..batch.rows() {
        rows.push(|out| {
            let mut sizes = out.len();
            out.resize(sizes + head, 0);
            for &(at, varies) in columns {
                let start = out.len();
                put_value(&batch.columns()[at], &numbers[at], row, &mut shape, out).map_err(
                    |error| batch.locate(row, error.in_column(&batch.schema()[at].name)),
                )?;
                if varies {
                    // A shard that could hold more than these bits tell is refused.
                    let size = (out.len() - start) as u32;
                    out[sizes..sizes + 4].copy_from_slice(&size.to_le_bytes());
                    sizes += 4;
                }
            }
            Ok(())
        })?;
    }
    Ok(rows)
}

fn put_value(
    column: &Column,
    numbers: &[u8],
    row: usize,
    shape: &mut Vec<usize>,
    out: &mut Vec<u8>,
) -> Result<()> {
    if let Some(strings) = column.values().as_strings() {
        let items = column.row_range(row).map(|at| strings.get(at));
        if !column.offsets().is_empty() {
            let words = [0, items.len()].into_iter().chain(items.clone().map(<[u8]>::len));
            words.for_each(|word| out.extend((word as u32).to_le_bytes()));
        }
        items.for_each(|item| out.extend_from_slice(item));
        return Ok(());
    }
    if !column.offsets().is_empty() {
        shape_of_row(column, row, shape)?;
        let longest = shape.iter().max().map_or(0, |&longest| longest as u64);
        let width = [8, 16, 32].iter().filter(|&&bits| longest >> bits > 0).count();
        out.push((shape.len() << 2 | width) as u8);
        shape.iter().for_each(|&size| out.extend(&(size as u64).to_le_bytes()[..1 << width]));
    }
    let (size, values) = (number_size(column.data_type()).unwrap_or(1), column.row_range(row));
    out.extend_from_slice(&numbers[values.start * size..values.end * size]);
    Ok(())
}

impl Sink for MdsSink {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.shards.write(&encode(&self.columns, batch)?)
    }

    fn write_all(&mut self, scan: Scan, context: &Context) -> Result<u64> {
        let mut count = 0;
        scan.pipeline(context).run(
            |task| encode(&self.columns, &task.run()?),
            |rows| {
                count += rows.len() as u64;
                self.shards.write(&rows)
            },
        )?;
        Ok(count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.shards.finish()
    }
}

#[derive(Debug, Default)]
struct PlainShard {
    samples: Vec<u8>,
    ends: Vec<u32>,
}

/// What all shards have in common.
#[derive(Debug)]
struct ShardForm {
    entry: ShardEntry,
    /// The copy of that in each shard.
    settings: Vec<u8>,
    /// The codec, its level, and the suffix of its files.
    compression: (Codec, u32, String),
}

impl ShardForm {
    /// A shard's entry, and its stored bytes.
    fn assemble(&self, number: usize, shard: PlainShard) -> Result<(ShardEntry, Vec<u8>)> {
        let PlainShard { samples: mut bytes, ends } = shard;
        let (count, first) =
            (ends.len() as u32, (4 * (ends.len() + 2) + self.settings.len()) as u32);
        let words = [count, first].into_iter().chain(ends.iter().map(|end| first + end));
        let head =
            Vec::from_iter(words.flat_map(u32::to_le_bytes).chain(self.settings.iter().copied()));
        bytes.splice(..0, head);
        let raw_data = FileEntry::of(format!("shard.{number:05}.mds"), &bytes);
        let mut entry = ShardEntry { raw_data, samples: count, ..self.entry.clone() };
        let (codec, level, suffix) = &self.compression;
        if *codec != Codec::None {
            let plain = std::mem::take(&mut bytes);
            Deflater::new(*codec, *level)?.deflate(&plain, &mut bytes)?;
            entry.zip_data =
                Some(FileEntry::of(format!("{}.{suffix}", entry.raw_data.basename), &bytes));
        }
        Ok((entry, bytes))
    }
}

#[derive(Debug)]
struct ShardFolder {
    output: FolderOutput,
    form: ShardForm,
    sharding: Sharding,
    current: PlainShard,
    /// Those that wait until there is one for each thread to compress.
    full: Vec<PlainShard>,
    written: Vec<ShardEntry>,
    context: Context,
}

impl ShardFolder {
    fn shards(&self) -> u64 {
        (self.written.len() + self.full.len()) as u64
    }

    fn size_with(&self, sample: &[u8]) -> u64 {
        let PlainShard { samples, ends } = &self.current;
        (4 * (ends.len() + 3) + self.form.settings.len() + samples.len() + sample.len()) as u64
    }

    fn write(&mut self, rows: &EncodedRows) -> Result<()> {
        for sample in (0..rows.len()).map(|row| rows.row(row)) {
            let held = self.current.ends.len() as u64;
            let is_full = match self.sharding {
                Sharding::Count { shards, rows } if self.shards() + 1 < shards => {
                    held >= rows / shards + u64::from(self.shards() < rows % shards)
                }
                Sharding::Size(most) => self.size_with(sample) > most,
                _ => false,
            };
            if is_full && held > 0 {
                self.close()?;
            }
            if self.size_with(sample) > u32::MAX.into() {
                let error = Error::new(ErrorKind::Limit, "a shard must be smaller than 4 GiB");
                return Err(error
                    .in_file(&self.output.folder)
                    .with_hint("set a smaller `shard_size=`"));
            }
            self.current.samples.extend_from_slice(sample);
            self.current.ends.push(self.current.samples.len() as u32);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.full.push(std::mem::take(&mut self.current));
        let held = self.full.iter().map(|shard| shard.samples.len() as u64).sum::<u64>();
        let waits =
            self.form.compression.0 != Codec::None && self.full.len() < self.context.threads();
        if waits && held < self.context.memory() / 8 { Ok(()) } else { self.store() }
    }

    fn store(&mut self) -> Result<()> {
        let Self { form, full, written, output, context, .. } = self;
        Pipeline::new((written.len()..).zip(std::mem::take(full)).map(Ok), context).run(
            |(number, shard)| form.assemble(number, shard),
            |(entry, bytes)| {
                let file = output
                    .stage(&entry.zip_data.as_ref().unwrap_or(&entry.raw_data).basename, &bytes)?;
                output.publication.add(file);
                written.push(entry);
                Ok(())
            },
        )
    }

    fn finish(mut self) -> Result<()> {
        let wanted = if let Sharding::Count { shards, .. } = self.sharding { shards } else { 0 };
        while !self.current.ends.is_empty() || self.shards() < wanted {
            self.close()?;
        }
        self.store()?;
        let index = self
            .output
            .stage(INDEX, &to_json(&Index { shards: self.written, version: VERSION })?)?;
        let FolderOutput { folder, mut publication, .. } = self.output;
        publication.add(index);
        publication.remove(folder.join(INDEX));
        // The original would take an old inflated shard for that of a new compressed one.
        publication.replace_found(move || {
            let mut old = if folder.is_folder()? { folder.list()? } else { Vec::new() };
            old.retain(|file| is_shard(&file.file_name().to_string_lossy()));
            Ok(old)
        });
        publication.publish()
    }
}

fn is_shard(name: &str) -> bool {
    match name.split('.').collect::<Vec<_>>()[..] {
        ["shard", number, "mds"]
        | ["shard", number, "mds", "zstd" | "gz" | "br" | "bz2" | "snappy"] => {
            number.parse::<u64>().is_ok()
        }
        _ => false,
    }
}
