//! The schema of the files to be written: each column as it was stored, or else in its usual type.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use feedline_columns::arrow_60::arrow_schema::{
    DataType, Field as ArrowField, Fields, Schema as ArrowSchema, TimeUnit,
};
use feedline_columns::arrow_60::{Origin, StoredAs, ToArrow, map_types};
use feedline_columns::{Batch, Field, Schema, Strings};
use feedline_io::{Context, Error, ErrorKind, Result};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::chunk::{EncodedChunk, encode_chunk};
use super::shred::{Shredded, shred};
use super::spark;
use crate::parquet::ParquetWriteOptions;
use crate::parquet::fault::write_error;
use crate::parquet::origin::{ParquetOrigin, SPARK_KEY, most_categories};
use crate::parquet::tree::{Node, arrow_schema, nodes};
use crate::table_metadata::carried_over;

pub(super) struct FilePlan {
    pub(super) stored: SchemaDescriptor,
    /// The footer's keys and values.
    pub(super) entries: Vec<KeyValue>,
    /// One for each column, as a reader will see it.
    nodes: Vec<Node>,
    /// By column, the entries that its dictionaries start with.
    categories: HashMap<usize, Strings>,
}

/// How one column is stored.
struct ColumnPlan {
    stored: TypePtr,
    /// What the footer's Arrow schema says of it.
    stated: ArrowField,
    /// Whether both are those of the file that it came from.
    is_kept: bool,
    /// Whether it needs the Arrow schema.
    is_stated: bool,
    categories: Option<Strings>,
}

impl FilePlan {
    pub(super) fn new(
        schema: &Schema,
        options: &ParquetWriteOptions,
        context: &Context,
    ) -> Result<Self> {
        let (schema, mut metadata) = match schema.last().and_then(origin_of_range) {
            Some(origin) if options.whole_copy => {
                (Schema::new(schema[..schema.len() - 1].to_vec())?, origin.metadata.clone())
            }
            _ => (schema.clone(), carried_over(schema)),
        };
        let schema = &schema;
        let usual = ToArrow::as_stored(schema, context);
        let wanted =
            if options.spark_vectors { ToArrow::for_spark(schema, context) } else { usual.clone() };
        let (usual, wanted) = (usual.arrow_schema().fields(), wanted.arrow_schema());
        let mut originals = Originals::default();
        let columns =
            schema.iter().zip(usual).zip(wanted.fields()).map(|((field, usual), wanted)| {
                let kept = (usual == wanted).then(|| originals.column(field, usual)).flatten();
                kept.map_or_else(|| ColumnPlan::new(wanted), Ok)
            });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let root = Type::group_type_builder("schema");
        let root = root.with_fields(columns.iter().map(|column| column.stored.clone()).collect());
        let stored = SchemaDescriptor::new(Arc::new(root.build().map_err(write_error)?));

        let fields = Fields::from_iter(columns.iter().map(|column| column.stated.clone()));
        let is_kept = Vec::from_iter(columns.iter().map(|column| column.is_kept));
        metadata.remove(SPARK_KEY);
        let spark = spark::footer_entry(schema, &fields, &is_kept);
        metadata.extend(spark.map(|entry| (SPARK_KEY, entry)));
        let mut entries = Vec::from_iter(
            metadata.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())),
        );
        if columns.iter().any(|column| column.is_stated) {
            let stated = encode_arrow_schema(&ArrowSchema::new_with_metadata(fields, metadata));
            entries.push(KeyValue::new(ARROW_SCHEMA_META_KEY.into(), stated));
        }
        let nodes = nodes(&stored, arrow_schema(&stored, Some(&entries))?.fields())?;
        let categories =
            columns.into_iter().enumerate().filter_map(|(at, one)| Some((at, one.categories?)));
        Ok(Self { stored, entries, nodes, categories: categories.collect() })
    }

    /// How many of the batches' columns are written.
    pub(super) fn width(&self) -> usize {
        self.nodes.len()
    }

    /// One chunk for each leaf of a column of the batches.
    pub(super) fn encode(
        &self,
        batches: &[Batch],
        index: usize,
        codec: Compression,
        context: &Context,
    ) -> Result<Vec<EncodedChunk>> {
        let node = &self.nodes[index];
        let mut leaves =
            Vec::from_iter(node.leaves.clone().map(|leaf| Shredded::new(self.stored.column(leaf))));
        if let [only] = &mut leaves[..] {
            let columns = || batches.iter().map(|batch| &batch.columns()[index]);
            let (bytes, values) =
                (columns().map(|it| it.size()), columns().map(|it| it.values().len()));
            only.values.expect(bytes.sum(), values.sum());
        }
        for batch in batches {
            let shredded = shred(&batch.columns()[index], node, &mut leaves, context);
            shredded.map_err(|error| batch.locate_in_column(index, error))?;
        }
        let rows = batches.iter().map(Batch::rows).sum();
        leaves
            .into_iter()
            .map(|leaf| encode_chunk(leaf, rows, self.categories.get(&index), codec))
            .collect()
    }
}

impl ColumnPlan {
    fn new(arrow: &ArrowField) -> Result<Self> {
        // Parquet has no seconds, and other readers would take them for plain integers.
        let stated = map_types(arrow, &mut |arrow| match arrow {
            DataType::Timestamp(TimeUnit::Second, zone) => {
                DataType::Timestamp(TimeUnit::Millisecond, zone)
            }
            DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
            DataType::Date64 => DataType::Date32,
            other => other,
        });
        let converted =
            ArrowSchemaConverter::new().convert(&ArrowSchema::new(vec![stated.clone()]));
        let converted = converted.map_err(|error| {
            Error::new(ErrorKind::Schema, format!("Parquet cannot hold its type: {error}"))
                .in_column(arrow.name())
                .with_hint("leave the column out with `columns=`")
        })?;
        let stored = converted.root_schema().get_fields()[0].clone();
        Ok(Self { stored, stated, is_kept: false, is_stated: true, categories: None })
    }
}

/// The files that columns came from, each with the fields of its footer's Arrow schema.
#[derive(Default)]
struct Originals(Vec<(Arc<Origin>, Option<Fields>)>);

impl Originals {
    /// The column as its file had it, if that still describes it.
    fn column(&mut self, field: &Field, arrow: &ArrowField) -> Option<ColumnPlan> {
        let came =
            StoredAs::of(field).filter(|came| came.arrow.is_nullable() == arrow.is_nullable())?;
        let (file, root) =
            (came.origin.detail.as_ref()?.downcast_ref::<ParquetOrigin>()?, came.root?);
        let (old_name, stored) = (came.arrow.name(), file.stored.root_schema().get_fields());
        let stored = stored.get(root).filter(|stored| stored.name() == old_name)?;
        let known = self.0.iter().position(|(origin, _)| Arc::ptr_eq(origin, &came.origin));
        let known = known.unwrap_or_else(|| {
            self.0
                .push((Arc::clone(&came.origin), file.stated.as_deref().and_then(decoded_fields)));
            self.0.len() - 1
        });
        let stated = self.0[known].1.as_ref().and_then(|fields| fields.get(root));
        let mut plan = ColumnPlan {
            stored: if *old_name == field.name {
                stored.clone()
            } else {
                renamed(stored, &field.name)?
            },
            stated: ArrowField::clone(stated.unwrap_or(&came.arrow)).with_name(&field.name),
            is_kept: true,
            is_stated: stated.is_some(),
            categories: None,
        };
        match file.categories.get() {
            Some(all) => {
                plan.categories = all.get(old_name).cloned();
                let count = plan.categories.as_ref().map_or(0, Strings::len);
                // Files that each have few categories may have many together.
                if let DataType::Dictionary(indices, values) = plan.stated.data_type()
                    && most_categories(indices).is_some_and(|most| count > most)
                {
                    plan.stated.set_data_type(DataType::Dictionary(
                        DataType::Int32.into(),
                        values.clone(),
                    ));
                }
            }
            // Their order is not known, so they are categories no more.
            None => {
                plan.stated = map_types(&plan.stated, &mut |arrow| match arrow {
                    DataType::Dictionary(_, values) => *values,
                    other => other,
                });
            }
        }
        Some(plan)
    }
}

/// The Parquet file whose range index a column was made of.
fn origin_of_range(field: &Field) -> Option<&Origin> {
    let came = StoredAs::of(field)?;
    let file = came.origin.detail.as_ref()?.downcast_ref::<ParquetOrigin>()?;
    (came.root? == file.stored.root_schema().get_fields().len()).then_some(&came.origin)
}

fn renamed(stored: &Type, name: &str) -> Option<TypePtr> {
    let info = stored.get_basic_info();
    let (id, logical) = (info.has_id().then(|| info.id()), info.logical_type_ref().cloned());
    let repetition = info.has_repetition().then(|| info.repetition())?;
    let renamed = match stored {
        Type::PrimitiveType { physical_type, type_length, scale, precision, .. } => {
            Type::primitive_type_builder(name, *physical_type)
                .with_repetition(repetition)
                .with_converted_type(info.converted_type())
                .with_logical_type(logical)
                .with_length(*type_length)
                .with_precision(*precision)
                .with_scale(*scale)
                .with_id(id)
                .build()
        }
        // The lists of old writers are told by a name that repeats their own.
        Type::GroupType { fields, .. } if fields.iter().any(|it| it.name().ends_with("_tuple")) => {
            return None;
        }
        Type::GroupType { fields, .. } => Type::group_type_builder(name)
            .with_repetition(repetition)
            .with_converted_type(info.converted_type())
            .with_logical_type(logical)
            .with_fields(fields.clone())
            .with_id(id)
            .build(),
    };
    renamed.ok().map(Arc::new)
}

fn decoded_fields(encoded: &str) -> Option<Fields> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(encoded).ok()?;
    Some(arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()?.fields)
}
