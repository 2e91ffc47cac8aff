//! From the flat lists of Examples to the features' types and shapes.

use std::collections::BTreeMap;
use std::io::Read;

use feedline_columns::{
    Batch, BatchBuilder, Column, DataType, Field, Layout, Logical, Schema, Strings, Values,
};
use feedline_io::{Compression, Context, Decompressor, Error, ErrorKind, Limit, Result};
use feedline_tfrecord::{FeatureKind, FeatureSpec, ParseSpec, Parser};

use super::features::{Feature, Leaf, Packing, schema_of};
use crate::cells::{Levels, number_size, payloads, read_numbers};
use crate::schema_changed;

pub(super) struct FeatureDecoder {
    features: Vec<(String, Feature)>,
    pub(super) schema: Schema,
    parser: Parser,
    context: Context,
}

impl Leaf {
    /// The key under which the values of `part` are stored.
    fn flat_key(&self, part: &str) -> String {
        let ragged = if self.sequences.len() > 1 { "/ragged_flat_values" } else { "" };
        format!("{}{part}{ragged}", self.key)
    }

    fn values_part(&self) -> &str {
        if self.has_stored_shapes() { "/value" } else { "" }
    }

    /// The keys of the lengths of all sequences but the outermost.
    fn length_keys(&self) -> impl Iterator<Item = String> {
        let levels = 0..self.sequences.len().saturating_sub(1);
        levels.map(|level| format!("{}{}/ragged_row_lengths_{level}", self.key, self.values_part()))
    }

    fn stored_keys(&self) -> impl Iterator<Item = (String, FeatureKind)> {
        let kind = match self.data_type {
            _ if self.packing != Packing::List => FeatureKind::Bytes,
            DataType::Text | DataType::Bytes => FeatureKind::Bytes,
            DataType::F16 | DataType::F32 | DataType::F64 => FeatureKind::Float,
            _ => FeatureKind::Int64,
        };
        let counts =
            self.length_keys().chain(self.has_stored_shapes().then(|| self.flat_key("/shape")));
        counts
            .map(|key| (key, FeatureKind::Int64))
            .chain([(self.flat_key(self.values_part()), kind)])
    }
}

impl FeatureDecoder {
    pub(super) fn new(features: &[(String, Feature)], context: &Context) -> Result<Self> {
        let mut keys = BTreeMap::new();
        Feature::Dictionary(features.into())
            .for_each_leaf(&mut Vec::new(), &mut |_, leaf| keys.extend(leaf.stored_keys()));
        let add = |spec: ParseSpec, (key, kind): (String, _)| {
            spec.feature(key, FeatureSpec::ragged(kind))
        };
        let parser = Parser::new(&keys.into_iter().fold(ParseSpec::new(), add), context)?;
        Ok(Self {
            features: features.into(),
            schema: schema_of(features)?,
            parser,
            context: context.clone(),
        })
    }

    /// The record of an error is the row.
    pub(super) fn decode(&self, batch: &Batch) -> Result<Batch> {
        self.group(&self.features, &self.schema, &self.parser.parse(payloads(batch)?.iter())?)
    }

    fn group(
        &self,
        features: &[(String, Feature)],
        schema: &Schema,
        flat: &Batch,
    ) -> Result<Batch> {
        let columns =
            features.iter().zip(schema.iter()).map(|((_, feature), field)| match feature {
                Feature::Dictionary(children) => {
                    self.group(children, &field.fields, flat).map(Column::structs)
                }
                Feature::Leaf(leaf) => {
                    let column = if leaf.is_optional {
                        self.optional(leaf, field, flat)
                    } else {
                        self.column(leaf, flat)
                    };
                    column.map_err(|error| error.in_column(&leaf.key))
                }
            });
        Batch::new(schema.clone(), columns.collect::<Result<_>>()?, flat.rows())
    }

    /// A tensor that may have no elements is null only where its Example has no list at all.
    fn optional(&self, leaf: &Leaf, field: &Field, flat: &Batch) -> Result<Column> {
        let stored = flat.column(&leaf.flat_key(leaf.values_part()))?;
        let may_be_empty = leaf.packing == Packing::List && leaf.shape.contains(&None);
        let is_present = |&row: &usize| {
            stored.is_valid(row) && (may_be_empty || !stored.row_range(row).is_empty())
        };
        let present = Vec::from_iter((0..flat.rows()).filter(is_present));
        let found = self.column(leaf, &flat.take(&present)).map_err(|mut error| {
            let row = error.take_record().and_then(|at| present.get(at as usize));
            error.at_record(row.map_or(0, |&row| row as u64))
        })?;
        let schema = Schema::new([field.clone()])?;
        let mut all = BatchBuilder::new(&schema);
        all.push(&Batch::new(schema.clone(), vec![found], present.len())?)?;
        all.push(&Batch::new(schema, vec![Column::nulls(field, 1)], 1)?)?;
        let place = |row| present.binary_search(&row).unwrap_or(present.len());
        Ok(all.finish()?.columns()[0].take(&Vec::from_iter((0..flat.rows()).map(place))))
    }

    fn column(&self, leaf: &Leaf, flat: &Batch) -> Result<Column> {
        let stored = flat.column(&leaf.flat_key(leaf.values_part()))?;
        let lengths =
            leaf.length_keys().map(|key| flat.column(&key)).collect::<Result<Vec<_>>>()?;
        let shapes =
            leaf.has_stored_shapes().then(|| flat.column(&leaf.flat_key("/shape"))).transpose()?;
        let layout = leaf.layout();
        let mut shaper = Shaper {
            leaf,
            sequences: Levels::new(layout.depth().min(leaf.sequences.len())),
            tensors: Levels::new(layout.depth().saturating_sub(leaf.sequences.len())),
            shape: Vec::new(),
            elements: Vec::new(),
            context: &self.context,
        };
        for row in 0..flat.rows() {
            shaper
                .push_row(stored, row, &lengths, shapes.map(|shapes| integers(shapes, row)))
                .map_err(|e| e.at_record(row as u64))?;
        }
        let values = match leaf.packing {
            Packing::List => typed(stored, leaf.data_type)?,
            _ => read_numbers(leaf.data_type, &shaper.elements)?,
        };
        match layout {
            Layout::Dense(shape) => Column::dense(values, flat.rows(), &shape),
            _ => Levels([shaper.sequences.0, shaper.tensors.0].concat()).nest(values),
        }
    }
}

/// The values of an Example's lists in the feature's own type.
fn typed(stored: &Column, data_type: DataType) -> Result<Values> {
    Ok(match data_type {
        DataType::U64 => {
            Vec::from_iter(stored.as_slice::<i64>()?.iter().map(|&it| it as u64)).into()
        }
        DataType::F16 => Logical::new(data_type, stored.values().clone())?.into(),
        DataType::Text => {
            let changed = |mut error: Error| {
                schema_changed(error.message()).at_record(error.take_record().unwrap_or(0))
            };
            stored.cast(data_type).map_err(changed)?.values().clone()
        }
        _ => stored.cast(data_type)?.values().clone(),
    })
}

/// Finds the offsets of one leaf, row by row.
struct Shaper<'a> {
    leaf: &'a Leaf,
    sequences: Levels,
    tensors: Levels,
    shape: Vec<usize>,
    /// Those of tensors that are stored as bytes.
    elements: Vec<u8>,
    context: &'a Context,
}

fn integers(column: &Column, row: usize) -> &[i64] {
    &column.values().as_slice().unwrap_or_default()[column.row_range(row)]
}

fn misfit(what: &str) -> Error {
    Error::new(ErrorKind::Schema, format!("{what} not agree with features.json"))
}

impl Shaper<'_> {
    fn push_row(
        &mut self,
        stored: &Column,
        row: usize,
        lengths: &[&Column],
        shapes: Option<&[i64]>,
    ) -> Result<()> {
        let (leaf, values) = (self.leaf, stored.row_range(row));
        let width =
            if leaf.packing == Packing::List { leaf.shape.iter().flatten().product() } else { 1 };
        // The number of tensors in the row.
        let count = match leaf.sequences[..] {
            [] => 1,
            [length] => {
                let length = length.unwrap_or(values.len() / width);
                self.sequences.push(&[length])?;
                length
            }
            _ => self.push_sequences(lengths, row)?,
        };
        match stored.values().as_strings().filter(|_| leaf.packing != Packing::List) {
            Some(strings) if values.len() == count => self.push_packed(strings, values, shapes),
            None if values.len().is_multiple_of(count) => {
                self.push_tensors(count, values.len().checked_div(count).unwrap_or(0))
            }
            _ => Err(misfit("the number of values does")),
        }
    }

    /// Adds nested sequences, and gives the number of items in the innermost ones.
    fn push_sequences(&mut self, lengths: &[&Column], row: usize) -> Result<usize> {
        let mut lists = integers(lengths[0], row).len();
        self.sequences.push(&[lists])?;
        for (level, lengths) in self.sequences.0[1..].iter_mut().zip(lengths) {
            let lengths = integers(lengths, row);
            if lengths.len() != lists || lengths.iter().any(|&it| u32::try_from(it).is_err()) {
                return Err(misfit("the lengths of the sequences do"));
            }
            let start = level[level.len() - 1];
            lengths.iter().for_each(|length| level.push(level[level.len() - 1] + length));
            lists = (level[level.len() - 1] - start) as usize;
        }
        Ok(lists)
    }

    /// Adds `count` tensors of so many elements each, which tell the size that may vary.
    fn push_tensors(&mut self, count: usize, elements: usize) -> Result<()> {
        let known: usize = self.leaf.shape.iter().flatten().product();
        self.shape.clear();
        self.shape.extend(self.leaf.shape.iter().map(|size| size.unwrap_or(elements / known)));
        if count > 0 && self.shape.iter().product::<usize>() != elements {
            return Err(misfit("the number of values does"));
        }
        (0..count).try_for_each(|_| self.tensors.push(&self.shape))
    }

    fn push_packed(
        &mut self,
        strings: &Strings,
        tensors: std::ops::Range<usize>,
        shapes: Option<&[i64]>,
    ) -> Result<()> {
        let (rank, size) = (self.leaf.shape.len(), number_size(self.leaf.data_type).unwrap_or(1));
        if shapes.is_some_and(|shapes| shapes.len() != rank * tensors.len()) {
            return Err(misfit("the number of shapes does"));
        }
        for (index, packed) in tensors.map(|at| strings.get(at)).enumerate() {
            let start = self.elements.len();
            if self.leaf.packing == Packing::Zlib {
                let plain = Decompressor::detecting(packed, |_| Compression::Zlib);
                let most = self.context.limit(Limit::BlockSize).saturating_sub(start as u64);
                plain.take(most.saturating_add(1)).read_to_end(&mut self.elements)?;
                self.context.check_limit(Limit::BlockSize, self.elements.len() as u64)?;
            } else {
                self.elements.extend_from_slice(packed);
            }
            let bytes = self.elements.len() - start;
            if !bytes.is_multiple_of(size) {
                return Err(misfit("the number of bytes does"));
            }
            let Some(shape) = shapes.map(|shapes| &shapes[index * rank..][..rank]) else {
                self.push_tensors(1, bytes / size)?;
                continue;
            };
            self.shape.clear();
            self.shape.extend(shape.iter().map(|&size| size as usize));
            if self.shape.iter().try_fold(size, |all, &it| all.checked_mul(it)) != Some(bytes) {
                return Err(misfit("the shape does"));
            }
            self.tensors.push(&self.shape)?;
        }
        Ok(())
    }
}
