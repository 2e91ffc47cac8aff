//! The pass that learns levels and statistics.
//!
//! Batches are summarised on any thread and merged in their order. Where a batch ends depends on
//! the data alone, so the result is the same, bit for bit, at any thread count.

use feedline_columns::{Batch, Column, Schema, Source, Split};
use feedline_io::{Context, Error, ErrorKind, Limit, Result};

use super::cells::{Cells, Coded};
use super::counter::{LevelCounter, column_order};
use super::model::{Label, Model, Numeric, Scale};
use super::moments::Moments;
use super::roles::{NumericColumn, Roles, find_all};
use super::{Encoder, FitOptions, GROWTH, LEAST_BUDGET, Missing, Transform};
use crate::counts::in_source;
use crate::kept::Kept;
use crate::{Counts, MissingLabel, usual_columns};

/// Fits an encoder, and hands `hold` the cells of each batch, and its columns at `extras`.
///
/// Also gives the order in which the encoder wants the categorical features of those cells.
pub(crate) fn fit(
    source: &dyn Source,
    options: &FitOptions,
    extras: &[usize],
    context: &Context,
    mut hold: impl FnMut(Cells, Vec<Column>),
) -> Result<(Encoder, Vec<usize>)> {
    let located = |error| in_source(error, source);
    let fitting = Fitting::new(source.schema(), options, context).map_err(located)?;
    let mut totals = Totals::new(&fitting)?;
    let pipeline = source.scan(&Split::ALL, context)?.pipeline(context);
    pipeline.weigh(|task| task.size().saturating_mul(GROWTH)).run(
        |task| fitting.summarise(&task.run()?, extras, context),
        |summary| {
            totals.add(&summary, fitting.schema, context)?;
            hold(summary.cells, summary.extras);
            Ok(())
        },
    )?;
    totals.counts.require_rows(source)?;
    let (mut model, order) = totals.into_model(&fitting, context).map_err(located)?;
    let conventions = source.conventions().into_iter();
    model.conventions = conventions.map(|it| (it.option.into(), it.value)).collect();
    if model.label.is_none() {
        usual_columns::note_likely_label(model.feature_columns(), context);
    }
    Ok((Encoder::new(model).map_err(located)?, order))
}

struct Fitting<'a> {
    schema: &'a Schema,
    options: &'a FitOptions,
    roles: Roles,
    has_classes: bool,
    has_numeric_label: bool,
}

/// What one batch adds.
struct BatchSummary {
    cells: Cells,
    extras: Vec<Column>,
    frequencies: Vec<Vec<u64>>,
    /// Those of each number, and then the same with weights if the options ask for that.
    moments: Vec<Moments>,
    counts: Counts,
}

impl<'a> Fitting<'a> {
    fn new(schema: &'a Schema, options: &'a FitOptions, context: &Context) -> Result<Self> {
        let roles = Roles::for_fitting(schema, options)?;
        context.check_limit(Limit::Columns, roles.numbers() as u64)?;
        let has_classes = roles.categorical.last() == Some(&roles.label);
        let has_numeric_label = roles.label.is_some() && !has_classes;
        Ok(Self { schema, options, roles, has_classes, has_numeric_label })
    }

    fn summarise(
        &self,
        batch: &Batch,
        extras: &[usize],
        context: &Context,
    ) -> Result<BatchSummary> {
        let cells = Cells::read(batch, &self.roles, context)?;
        let mut moments = Vec::with_capacity(self.roles.numbers());
        for &NumericColumn { at, width, .. } in &self.roles.numeric {
            for _ in 0..width {
                let values = cells.numbers(moments.len());
                let plain = Moments::of(values);
                if plain.min.is_infinite() || plain.max.is_infinite() {
                    return Err(batch.locate_in_column(at.unwrap_or_default(), infinity_in(values)));
                }
                moments.push(plain);
            }
        }
        if let Some(weights) = cells.weights.as_deref().filter(|_| self.options.weighted_stats) {
            moments
                .extend((0..moments.len()).map(|at| Moments::weighted(cells.numbers(at), weights)));
        }
        Ok(BatchSummary {
            extras: extras.iter().map(|&at| batch.columns()[at].clone()).collect(),
            frequencies: cells.categorical.iter().map(Coded::frequencies).collect(),
            counts: self.count_kept(&cells)?,
            cells,
            moments,
        })
    }

    /// Rows that are not kept still count in the statistics, but some row must be kept.
    fn count_kept(&self, cells: &Cells) -> Result<Counts> {
        let incomplete = (self.options.missing == Missing::Skip).then(|| {
            let categorical = self.roles.categorical.len() - usize::from(self.has_classes);
            cells
                .incomplete(categorical, self.roles.numbers() - usize::from(self.has_numeric_label))
        });
        let (labels, weights) = (Column::scalars(vec![0f32; cells.rows]), cells.weights.as_deref());
        Kept::choose(labels, weights, incomplete.as_deref(), MissingLabel::Keep, Counts::default())
            .map(|kept| kept.counts)
    }
}

fn infinity_in(values: &[f64]) -> Error {
    let row = values.iter().position(|value| value.is_infinite()).unwrap_or_default();
    Error::new(ErrorKind::Value, "the number is infinite, so the column has no mean")
        .at_record(row as u64)
        .with_hint("name its text with `na=`, or leave the column out with `ignore=`")
}

struct Totals {
    levels: Vec<LevelCounter>,
    moments: Vec<Moments>,
    counts: Counts,
}

impl Totals {
    fn new(fitting: &Fitting) -> Result<Self> {
        let declared = find_all(fitting.schema, &fitting.options.categorical)?;
        let columns = fitting.roles.categorical.iter().flatten();
        let levels = columns.map(|at| LevelCounter::new(*at, declared.contains(at))).collect();
        Ok(Self { levels, moments: Vec::new(), counts: Counts::default() })
    }

    fn add(&mut self, summary: &BatchSummary, schema: &Schema, context: &Context) -> Result<()> {
        let BatchSummary { cells, frequencies, moments, counts, .. } = summary;
        self.counts.add(*counts);
        self.moments.resize(moments.len(), Default::default());
        self.moments.iter_mut().zip(moments).for_each(|(total, more)| total.merge(more));
        for (at, counter) in self.levels.iter_mut().enumerate() {
            let name = &schema[counter.column].name;
            let locate = |row, error: Error| cells.origin.locate(row, error.in_column(name));
            counter.add(&cells.categorical[at], &frequencies[at], locate)?;
        }
        let size: usize = self.levels.iter().map(LevelCounter::size).sum();
        match self.levels.iter().max_by_key(|counter| counter.size()) {
            Some(largest) if size as u64 > context.memory().max(LEAST_BUDGET) => {
                let message = format!("counting the levels takes over {size} bytes");
                Err(Error::new(ErrorKind::Limit, message)
                    .in_column(&schema[largest.column].name)
                    .with_hint("leave the column out with `ignore=`, or raise `memory=`"))
            }
            _ => Ok(()),
        }
    }

    fn into_model(mut self, fitting: &Fitting, context: &Context) -> Result<(Model, Vec<usize>)> {
        let Fitting { schema, options, .. } = *fitting;
        let (plain, weighted) = self.moments.split_at(fitting.roles.numbers());
        let mut moments = plain.iter().enumerate().map(|(at, plain)| (plain, weighted.get(at)));
        let mut numeric = Vec::new();
        for (place, &NumericColumn { at, width, .. }) in fitting.roles.numeric.iter().enumerate() {
            let is_label = fitting.has_numeric_label && place + 1 == fitting.roles.numeric.len();
            let transform = if is_label { options.label_transform } else { options.transform };
            let name = schema[at.unwrap_or_default()].name.clone();
            let scales = moments.by_ref().take(width).map(|pair| scale(pair, transform));
            let scales = scales.collect::<Result<_>>().map_err(|error| error.in_column(&name))?;
            numeric.push(Numeric { name, scales });
        }
        let mut label = (numeric.pop_if(|_| fitting.has_numeric_label))
            .map(|Numeric { name, scales }| Label::Numeric { name, scale: scales[0] });
        if let Some(counter) = self.levels.pop_if(|_| fitting.has_classes) {
            let field = &schema[counter.column];
            let classes = counter.finish(field, usize::MAX, 1)?.levels;
            label = Some(Label::Categorical { name: field.name.clone(), classes });
        }
        let mut unordered = Vec::new();
        for counter in self.levels {
            let field = &schema[counter.column];
            let column = counter.finish(
                field,
                options.max_levels.unwrap_or(usize::MAX),
                options.min_frequency,
            )?;
            if column.levels.len() as u64 > (self.counts.rows / 10).max(MANY_LEVELS) {
                context.note(format!(
                    "column {:?} has {} levels; see `ignore=` and `max_levels=`",
                    column.name,
                    column.levels.len()
                ));
            }
            unordered.push(Some(column));
        }
        let order = column_order(unordered.iter().flatten().map(|column| column.levels.len()));
        let model = Model {
            missing: options.missing,
            drop_first_level: options.drop_first_level,
            missing_bucket: options.missing_bucket,
            na_values: options.na_values.clone(),
            conventions: Default::default(),
            label,
            weights: fitting.roles.weights.map(|at| schema[at].name.clone()),
            categorical: order.iter().filter_map(|&at| unordered[at].take()).collect(),
            numeric,
        };
        Ok((model, order))
    }
}

/// With more levels than this, and than a tenth of the rows, a column is likely an id, a date or
/// free text.
const MANY_LEVELS: u64 = 100;

fn scale((plain, weighted): (&Moments, Option<&Moments>), transform: Transform) -> Result<Scale> {
    plain.scale(weighted, transform).ok_or_else(|| {
        Error::new(ErrorKind::Value, "the statistics of the column are beyond the range of float64")
            .with_hint("rescale it, or leave it out with `ignore=`")
    })
}
