//! From rows as they were read to a run that a window can hold.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use feedline_columns::{Batch, Buffer, Column, Element, Schema, with_element};
use feedline_io::{BufferPool, Error, ErrorKind, Result};
use feedline_ops::{PackedRows, Packer, RowCodec, is_list, random};

use super::lane::{Held, Place, Run};
use super::plan::Shared;
use super::{Placement, Stage, no_rows, usage};

/// How the runs that go to one consumer are held. All must have the same columns.
pub(super) struct Form {
    packer: Option<Packer>,
    keeps_origins: bool,
    has_lengths: bool,
    /// That of the first rows to come.
    model: OnceLock<(Schema, RowCodec)>,
    /// A [`BufferPool`] of the documents' type.
    buffers: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Form {
    pub(super) fn records(keeps_origins: bool, has_lengths: bool) -> Self {
        Self {
            packer: None,
            keeps_origins,
            has_lengths,
            model: OnceLock::new(),
            buffers: OnceLock::new(),
        }
    }

    pub(super) fn documents(packer: &Packer) -> Self {
        Self { packer: Some(packer.clone()), ..Self::records(false, false) }
    }

    pub(super) fn schema(&self) -> Option<&Schema> {
        self.model.get().map(|(schema, _)| schema)
    }

    /// The rows that these records hold.
    pub(super) fn unpack(&self, records: &mut [&[u8]]) -> Result<Batch> {
        let (schema, codec) = self.model.get().expect("records were packed");
        Batch::new(schema.clone(), codec.unpack(records)?, records.len())
    }

    /// A copy in a buffer that an earlier run had. The lists as they were read would keep all that
    /// was decoded with them, and leave holes in the heap of each thread that has made some.
    fn pooled<T: Element>(&self, lists: &Column) -> Option<Column> {
        let pool = self.buffers.get_or_init(|| Arc::new(BufferPool::<T>::default()));
        let pool = Arc::clone(pool).downcast::<BufferPool<T>>().ok()?;
        let (values, mut copy) = (lists.values().as_slice::<T>()?, pool.empty());
        if !(values.len()..=2 * values.len()).contains(&copy.capacity()) {
            *copy = Vec::with_capacity(values.len() + values.len() / 32);
        }
        copy.extend_from_slice(values);
        Some(lists.with_values(Buffer::from(copy).into()))
    }

    fn hold(&self, rows: &Batch) -> Result<Held> {
        if let Some(packer) = &self.packer {
            let lists = packer.documents(rows)?.into_columns().remove(0);
            let own = with_element!(lists.data_type(), T => self.pooled::<T>(&lists), _ => None);
            return Ok(Held::Documents(own.unwrap_or(lists)));
        }
        let (schema, codec) = self.model.get_or_init(|| {
            (rows.schema().clone(), RowCodec::new(rows.schema().iter().map(|field| (field, true))))
        });
        let places = places_of(schema, rows.schema(), ["other rows", "these"]);
        let places = places.map_err(|error| rows.locate(0, error))?;
        let columns = Vec::from_iter(places.into_iter().map(|at| rows.columns()[at].clone()));
        codec.pack(&columns, rows.rows()).map(Held::Records)
    }
}

/// Where `found` has each column of `wanted`, if it has just those. `names` say whose they are.
pub(super) fn places_of(wanted: &Schema, found: &Schema, names: [&str; 2]) -> Result<Vec<usize>> {
    let field = |schema: &Schema, name: &str| schema.index_of(name).map(|at| schema[at].clone());
    let names_of_both = wanted.iter().chain(found.iter()).map(|field| &field.name);
    for name in names_of_both.filter(|_| wanted != found) {
        let both = [field(wanted, name), field(found, name)];
        if both[0] != both[1] {
            let [first, second] =
                both.map(|it| it.map_or("absent".into(), |field| field.describe()));
            let message =
                format!("the column is {first} in {}, but {second} in {}", names[0], names[1]);
            return Err(Error::new(ErrorKind::Schema, message)
                .in_column(name)
                .with_hint("give all rows the same columns, with `columns=`, cast or rename"));
        }
    }
    Ok(wanted.iter().filter_map(|field| found.index_of(&field.name)).collect())
}

/// The rows without their columns, which can still say where each came from.
pub(super) fn origin_of(rows: &Batch) -> Result<Batch> {
    rows.with_columns(Schema::default(), Vec::new())
}

/// Applies a stage. Where it gives a row for each, those keep their origin.
pub(super) fn apply(
    stage: &dyn Stage,
    rows: Batch,
    keys: &[u64],
    shared: &Shared,
) -> Result<Batch> {
    let (origin, timer) = (origin_of(&rows)?, shared.clock.time(stage.name()));
    let context = if stage.is_parallel() { &shared.making } else { &shared.inline };
    let changed = stage.apply(rows, keys, context)?;
    drop(timer);
    if stage.placement() == Placement::Filter {
        Ok(changed)
    } else if changed.rows() == origin.rows() {
        origin.with_columns(changed.schema().clone(), changed.into_columns())
    } else {
        Ok(changed.with_origin(|_, error| error))
    }
}

/// The stages that some rows go through before they are held.
pub(super) struct Finisher {
    stages: Vec<Arc<dyn Stage>>,
    form: Arc<Form>,
    pub(super) shared: Arc<Shared>,
}

impl Finisher {
    pub(super) fn new(stages: Vec<Arc<dyn Stage>>, form: &Arc<Form>, shared: &Arc<Shared>) -> Self {
        Self { stages, form: Arc::clone(form), shared: Arc::clone(shared) }
    }

    pub(super) fn has(&self, placement: Placement) -> bool {
        self.stages.iter().any(|stage| stage.placement() == placement)
    }

    /// Whether anything may yet refuse a row, and so need to tell where it is from.
    pub(super) fn names_rows(&self) -> bool {
        self.form.keeps_origins || self.form.packer.is_some() || !self.stages.is_empty()
    }

    /// Finds out now, if that needs no rows, what columns come of these.
    pub(super) fn try_on(&self, schema: &Schema) -> Result<()> {
        if self.has(Placement::Free) {
            return Ok(());
        }
        let change = |rows, stage: &Arc<dyn Stage>| stage.apply(rows, &[], &self.shared.inline);
        let rows = self.stages.iter().try_fold(no_rows(schema)?, change)?;
        self.hold_rows(&rows).map(drop)
    }

    pub(super) fn change(&self, mut rows: Batch, key: u64) -> Result<Batch> {
        for stage in &self.stages {
            if rows.rows() > 0 {
                let keys = Vec::from_iter((0..rows.rows() as u64).map(|row| random(key, row)));
                rows = apply(&**stage, rows, &keys, &self.shared)?;
            }
        }
        Ok(rows)
    }

    /// A run of rows that have been [changed](Self::change), in their own order.
    pub(super) fn hold(&self, rows: Batch, place: Place, key: u64) -> Result<Run> {
        let timer = self.shared.clock.time("shuffle");
        let (held, lengths) = match rows.rows() {
            0 => (Held::Records(PackedRows::default()), Vec::new()),
            _ => self.hold_rows(&rows)?,
        };
        drop(timer);
        let origin = self.form.keeps_origins.then(|| origin_of(&rows)).transpose()?;
        Ok(Run { place, key, held, origin, lengths, order: (0..rows.rows() as u32).collect() })
    }

    fn hold_rows(&self, rows: &Batch) -> Result<(Held, Vec<u32>)> {
        let mut lengths = Vec::new();
        if self.form.has_lengths {
            let columns = rows.schema().iter().zip(rows.columns());
            let lists = Vec::from_iter(columns.filter(|(field, _)| is_list(field)));
            if lists.is_empty() {
                return Err(usage("`max_tokens=` needs a column of lists of numbers"));
            }
            let longest = |row| lists.iter().map(|(_, list)| list.row_range(row).len()).max();
            lengths.extend((0..rows.rows()).map(|row| longest(row).unwrap_or(0) as u32));
        }
        Ok((self.form.hold(rows)?, lengths))
    }
}
