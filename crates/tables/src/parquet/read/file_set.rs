//! The footers of all inputs, and their row groups in turn.

use std::collections::HashMap;
use std::io;
use std::iter::{empty, once};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use feedline_columns::arrow_60::{FromArrow, Origin, SchemaFinder};
use feedline_columns::{Extent, Pruner, Schema, Strings};
use feedline_io::{
    BufferPool, Context, Error, Fetch, Input, InputSet, Pipeline, Result, Span, fetch_ahead,
};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::basic::Type as Physical;

use super::categories::Categories;
use super::file::OpenFile;
use super::footer::Footer;
use super::local_copy::local_copy;
use super::row_group::{RowGroup, Slice};
use super::statistics::bounds;
use super::survey::SLOT;
use crate::class_names::ClassNames;
use crate::list_lengths::ListLengths;
use crate::parquet::ParquetReadOptions;
use crate::parquet::fault::is_damage;
use crate::parquet::origin::{ParquetOrigin, SPARK_KEY};
use crate::row_groups::RowGroups;

/// The most of a remote row group that a sample holds in memory.
const SAMPLE_BYTES: u64 = 32 << 20;

#[derive(Debug)]
pub(super) struct FileSet {
    pub(super) inputs: InputSet,
    pub(super) groups: RowGroups,
    /// Those that a share of the memory holds. Others are read again when their turn comes.
    footers: Vec<Option<Arc<Footer>>>,
    pub(super) salvage: bool,
    /// Whether there are INT96 timestamps that Spark, which has only microseconds, did not write.
    pub(super) may_have_nanoseconds: bool,
    pub(super) lengths: ListLengths,
    pages: Arc<BufferPool<u8>>,
}

/// What a pass reads.
pub(super) struct Wanted {
    pub(super) schema: Schema,
    /// With the schema that it knows the columns by.
    pub(super) pruner: Option<(Arc<dyn Pruner>, Schema)>,
    /// Whether it may stop soon, and its bytes be wanted again.
    pub(super) is_sample: bool,
}

/// A row group that is to be read.
struct Group {
    file: Arc<OpenFile>,
    index: usize,
    /// Counted from the start of the file.
    rows: Range<u64>,
}

impl Group {
    /// Whether it is remote, and more than `most` bytes of it are wanted.
    fn must_be_copied(&self, most: u64) -> bool {
        let sizes = self.file.ranges(self.index).map(|range| range.end - range.start);
        self.file.input.is_remote() && sizes.fold(0, u64::saturating_add) > most
    }

    /// What to fetch into memory.
    fn held_ranges(&self, most: u64) -> Vec<Range<u64>> {
        if !self.file.input.is_remote() || self.must_be_copied(most) {
            return Vec::new();
        }
        self.file.ranges(self.index).collect()
    }
}

type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

impl FileSet {
    /// Reads the footers, and shows `finder` their schemas.
    pub(super) fn open(
        inputs: impl Iterator<Item = Result<Input>> + Send,
        options: &ParquetReadOptions,
        finder: &mut SchemaFinder,
        context: &Context,
    ) -> Result<Self> {
        let (mut all, mut group_rows, mut footers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut kept, mut may_have_nanoseconds) = (0, false);
        let pages = Arc::new(BufferPool::for_chunks());
        let (mut categories, all_categories) = (Categories::default(), Arc::new(OnceLock::new()));
        let (mut classes, mut lengths) = (ClassNames::default(), ListLengths::default());
        let read = |input: Input| {
            let footer = Footer::read(&input, context).map(Arc::new);
            Ok((input, footer))
        };
        Pipeline::new(inputs, context).depth(context.threads()).run(read, |(input, footer)| {
            let footer = match footer {
                Err(error) if options.salvage && is_damage(&error) => {
                    context.note(format!("dropped a whole file: {error}"));
                    None
                }
                footer => Some(footer?),
            };
            let is_first = kept == 0;
            if let Some(footer) = &footer {
                if options.as_stored {
                    categories.add(&input, footer, &pages, context);
                }
                finder.add_schema_from(&footer.schema, origin(footer, Arc::clone(&all_categories)));
                classes.check(&footer.schema, finder);
                add_lengths(footer, all.len(), &mut lengths);
                may_have_nanoseconds |=
                    has_int96(footer) && !footer.schema.metadata().contains_key(SPARK_KEY);
                kept += footer.metadata.memory_size() as u64;
            }
            group_rows.push(footer.as_deref().map(Footer::group_rows).unwrap_or_default());
            footers.push(footer.filter(|_| is_first || kept <= context.memory() / 8));
            all.push(input);
            Ok(())
        })?;
        if options.as_stored {
            all_categories.get_or_init(|| categories.finish());
        }
        let (inputs, salvage) = (all.into_iter().collect(), options.salvage);
        Ok(Self {
            inputs,
            groups: RowGroups(group_rows),
            footers,
            salvage,
            may_have_nanoseconds,
            lengths,
            pages,
        })
    }

    fn footer(&self, index: usize, context: &Context) -> Result<Arc<Footer>> {
        if let Some(footer) = &self.footers[index] {
            return Ok(Arc::clone(footer));
        }
        let footer = Footer::read(&self.inputs[index], context)?;
        if footer.group_rows() != self.groups.0[index] {
            let error = io::Error::other("the file changed while it was being read");
            return Err(Error::from(error).in_file(self.inputs[index].name()));
        }
        Ok(Arc::new(footer))
    }

    /// The spans, each once its footer is at hand.
    fn with_footers(
        self: &Arc<Self>,
        spans: Vec<Span>,
        context: &Context,
    ) -> impl Iterator<Item = (Span, Fetch)> + use<> {
        let files = Arc::clone(self);
        let tail = move |span: &Span| match files.footers[span.input] {
            Some(_) => Vec::new(),
            None => files.inputs[span.input].tail_ranges(),
        };
        fetch_ahead(spans, tail, context)
    }

    /// One for each row group, as large as the chunks of `schema` say that they are.
    pub(super) fn extents(
        self: &Arc<Self>,
        schema: &Schema,
        context: &Context,
    ) -> Result<Vec<Extent>> {
        let files = (0..self.inputs.len()).filter(|&input| !self.groups.0[input].is_empty());
        let mut extents = Vec::new();
        for (Span { input, .. }, _fetched) in
            self.with_footers(files.map(Span::whole).collect(), context)
        {
            let footer = self.footer(input, context)?;
            let leaves = FromArrow::new(&footer.schema, schema, context)?.leaves();
            for ((span, rows), group) in self.groups.spans(input).zip(footer.metadata.row_groups())
            {
                let sizes =
                    leaves.iter().filter_map(|&leaf| group.columns().get(leaf)).map(|chunk| {
                        let slots = (chunk.num_values().max(0) as u64).saturating_mul(SLOT);
                        slots.max(chunk.uncompressed_size().max(0) as u64)
                    });
                extents.push(Extent::new(
                    span,
                    sizes.fold(0, u64::saturating_add),
                    (!self.salvage).then_some(rows),
                ));
            }
        }
        Ok(extents)
    }

    pub(super) fn slices(
        self: &Arc<Self>,
        spans: Vec<Span>,
        wanted: Wanted,
        context: &Context,
    ) -> Stream<Slice> {
        let (files, own, is_sample) = (Arc::clone(self), context.clone(), wanted.is_sample);
        let most = if is_sample { SAMPLE_BYTES } else { context.memory() / 2 };
        let (schema, pages) = (wanted.schema.clone(), Arc::clone(&self.pages));
        let groups =
            self.with_footers(spans, context).flat_map(move |(span, _fetched)| {
                match files.wanted_groups(span, &wanted, &own) {
                    Ok(groups) => groups.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                }
            });
        let fetched: Stream<(Group, Fetch)> = if is_sample {
            Box::new(groups.map(move |group| {
                let group = group?;
                let fetch = group.file.input.fetch(group.held_ranges(most));
                fetch.keep();
                Ok((group, fetch))
            }))
        } else {
            let chunks = move |group: &Result<Group>| {
                let Ok(group) = group else { return Vec::new() };
                let ranges = group.held_ranges(most).into_iter();
                ranges.map(|range| (group.file.input.clone(), range)).collect()
            };
            Box::new(fetch_ahead(groups, chunks, context).map(|(group, fetch)| Ok((group?, fetch))))
        };
        let at_hand = move |(mut group, fetch): (Group, Fetch)| {
            if group.must_be_copied(most) {
                let OpenFile { input, footer, context, .. } = &*group.file;
                let copy = local_copy(input, group.file.ranges(group.index), context)?;
                group.file =
                    OpenFile::new(&copy, Arc::clone(footer), &schema, &pages, context)?.into();
            }
            Ok((group, fetch))
        };
        let salvage = self.salvage;
        Box::new(fetched.flat_map(move |next| -> Stream<Slice> {
            let (Group { file, index, rows }, fetch) = match next.and_then(&at_hand) {
                Ok(next) => next,
                Err(error) => return Box::new(once(Err(error))),
            };
            match RowGroup::slices(&file, index, rows.clone(), fetch) {
                Ok(slices) => Box::new(slices.map(Ok)),
                Err(error) if salvage && is_damage(&error) => {
                    note_dropped(rows, &error, &file.context);
                    Box::new(empty())
                }
                Err(error) => Box::new(once(Err(error))),
            }
        }))
    }

    fn wanted_groups(&self, span: Span, wanted: &Wanted, context: &Context) -> Result<Vec<Group>> {
        let (input, groups) = (&self.inputs[span.input], self.groups.within(span)?);
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let footer = self.footer(span.input, context)?;
        let file = Arc::new(OpenFile::new(input, footer, &wanted.schema, &self.pages, context)?);
        let may_match = |index| {
            let pruner = wanted.pruner.as_ref();
            pruner.is_none_or(|(pruner, schema)| {
                pruner.may_match(&|name| bounds(&file, index, schema, name))
            })
        };
        let groups = groups.into_iter().filter(|(index, _)| may_match(*index));
        Ok(groups.map(|(index, rows)| Group { file: Arc::clone(&file), index, rows }).collect())
    }
}

pub(super) fn note_dropped(rows: Range<u64>, error: &Error, context: &Context) {
    context.note(format!("dropped records {} to {}: {error}", rows.start, rows.end - 1));
}

fn add_lengths(footer: &Footer, input: usize, lengths: &mut ListLengths) {
    for (index, group) in footer.metadata.row_groups().iter().enumerate() {
        for chunk in group.columns().iter().filter(|it| it.column_descr().max_rep_level() > 0) {
            // A null row counts as a value. The statistics take an empty list for one too.
            let by_level = chunk.definition_level_histogram().and_then(|it| it.get(0));
            let stated = || chunk.statistics()?.null_count_opt();
            let nulls = by_level.map(|it| it as u64).or_else(stated).unwrap_or(0);
            let [rows, items] =
                [group.num_rows(), chunk.num_values()].map(|it| (it as u64).saturating_sub(nulls));
            lengths.add(chunk.column_path().parts(), (rows, items), (input, index));
        }
    }
}

fn has_int96(footer: &Footer) -> bool {
    let leaves = footer.metadata.file_metadata().schema_descr().columns();
    leaves.iter().any(|leaf| leaf.physical_type() == Physical::INT96)
}

fn origin(footer: &Footer, categories: Arc<OnceLock<HashMap<String, Strings>>>) -> Origin {
    let file = footer.metadata.file_metadata();
    let mut entries = file.key_value_metadata().into_iter().flatten();
    let stated = entries
        .find(|entry| entry.key == ARROW_SCHEMA_META_KEY)
        .and_then(|entry| entry.value.clone());
    let detail = ParquetOrigin { stored: file.schema_descr_ptr(), stated, categories };
    Origin { metadata: footer.schema.metadata().clone(), detail: Some(Box::new(detail)) }
}
