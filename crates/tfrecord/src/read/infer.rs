//! From a survey to a schema.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use feedline_columns::{DataType, Field, Inference, Layout, Schema};
use feedline_io::records::RecordChunk;
use feedline_io::{Context, Limit, Pipeline, Result, Split};

use super::mismatch;
use super::parser::ExampleDecoder;
use super::plan::ReadPlan;
use super::survey::{KeyFacts, Survey};
use crate::{FeatureKind, RecordSet, keys};

const SAMPLED_INPUTS: usize = 8;
const SAMPLED_RECORDS: usize = 10_000;
const SAMPLED_BYTES: usize = 2 << 20;

/// Infers the schema, and plans to read all its columns or those that are named.
pub(super) fn decoder(
    records: &RecordSet,
    inference: Inference,
    columns: Option<&[String]>,
    context: &Context,
) -> Result<ExampleDecoder> {
    let survey = match inference {
        Inference::Sample => survey_sample(records, context)?,
        _ => survey_all(records, context)?,
    };
    let (schema, mixed) = schema_of(&survey)?;
    let chosen = choose(&schema, columns);
    let is_rereadable = records.inputs().size().is_some();
    if inference == Inference::Sample && is_rereadable && (survey.records == 0 || chosen.is_err()) {
        // What the sample lacks may come later.
        return decoder(records, Inference::All, columns, context);
    }
    let plan = ReadPlan::for_schema(&schema, &chosen?)?;
    if let Some(field) = plan.schema.iter().find(|field| mixed.contains(&field.name)) {
        return Err(mismatch("the key holds numbers in some records and bytes in others")
            .in_column(&field.name)
            .with_hint("leave it out with `columns=`"));
    }
    Ok(ExampleDecoder {
        plan,
        inference: Some(inference),
        is_closed: columns.is_none(),
        is_exact: false,
    })
}

pub(super) fn choose(schema: &Schema, columns: Option<&[String]>) -> Result<Vec<usize>> {
    match columns {
        Some(columns) => columns.iter().map(|name| schema.find(name)).collect(),
        None => Ok((0..schema.len()).collect()),
    }
}

fn survey_sample(records: &RecordSet, context: &Context) -> Result<Survey> {
    let mut survey = Survey::default();
    for chunk in records.sample(SAMPLED_INPUTS, SAMPLED_RECORDS, SAMPLED_BYTES, context) {
        match survey.add(&chunk, context) {
            Err(error) if survey.records == 0 => return Err(error),
            // Reading will report it in its place, after the sound records.
            _ => {}
        }
    }
    Ok(survey)
}

fn survey_all(records: &RecordSet, context: &Context) -> Result<Survey> {
    let mut whole = Survey::default();
    Pipeline::new(records.chunks(&Split::ALL, context)?, context).weigh(RecordChunk::size).run(
        |chunk| {
            let mut survey = Survey::default();
            survey.add(&chunk, context).map(|()| survey)
        },
        |survey| {
            whole.merge(&survey)?;
            context.check_limit(Limit::Columns, whole.facts.len() as u64)
        },
    )?;
    Ok(whole)
}

/// The schema, and the names of those of its columns that no one type can hold.
fn schema_of(survey: &Survey) -> Result<(Schema, HashSet<String>)> {
    let sparse: Vec<_> = survey.facts.iter().map(|facts| sparse_field(facts, survey)).collect();
    let sparse_names: HashSet<&str> = sparse.iter().flatten().map(|(f, _)| &*f.name).collect();
    let parts: HashSet<String> = sparse_names.iter().flat_map(|n| keys::of_sparse(n)).collect();
    let is_column = |key: &str| survey.feature(key).is_some() && !parts.contains(key);
    let (mut fields, mut mixed) = (Vec::new(), HashSet::new());
    for place in key_order(survey) {
        let facts = &survey.facts[place];
        let (field, values) = match &sparse[place] {
            Some((field, values)) => (field.clone(), *values),
            None if facts.is_list => {
                let is_taken = |key: &str| is_column(key) || sparse_names.contains(key);
                let name = keys::list_column(&facts.key, is_taken);
                (Field::new(name, type_of(facts), Layout::Ragged(2)), facts)
            }
            None if parts.contains(&facts.key) => continue,
            None => (Field::new(&facts.key, type_of(facts), layout_of(facts)), facts),
        };
        if values.values > 0 && values.has(FeatureKind::Bytes) && field.data_type.is_numeric() {
            mixed.insert(field.name.clone());
        }
        fields.push(field);
    }
    Ok((Schema::new(fields)?, mixed))
}

fn type_of(facts: &KeyFacts) -> DataType {
    let has = [FeatureKind::Int64, FeatureKind::Float, FeatureKind::Bytes].map(|k| facts.has(k));
    match has {
        [true, true, _] => DataType::F64,
        [true, false, _] => DataType::I64,
        [false, false, true] if facts.has_binary => DataType::Bytes,
        [false, false, true] => DataType::Text,
        // Also for a key that never has a kind, since a null can then become NaN.
        _ => DataType::F32,
    }
}

fn layout_of(facts: &KeyFacts) -> Layout {
    match facts.lengths.0 {
        None | Some((1, 1)) => Layout::SCALAR,
        Some((least @ 1.., most)) if least == most => Layout::Dense(vec![most]),
        Some(_) => Layout::Ragged(1),
    }
}

/// The sparse column whose indices these are, with the facts of its values.
fn sparse_field<'a>(indices: &KeyFacts, survey: &'a Survey) -> Option<(Field, &'a KeyFacts)> {
    let name = keys::sparse_column(&indices.key).filter(|_| !indices.is_list)?;
    let [_, values, shape] = keys::of_sparse(name).map(|key| survey.feature(&key));
    let (values, shape) = (values?, shape?);
    let sizes = shape.first_ints.as_ref().filter(|_| !shape.ints_vary)?;
    let sizes = sizes.iter().map(|&size| usize::try_from(size).ok());
    let layout = Layout::Sparse(sizes.collect::<Option<_>>()?);
    let width = layout.width()? as i64;
    let are_ints =
        |facts: &KeyFacts| type_of(facts) == DataType::I64 && !facts.has(FeatureKind::Bytes);
    let is_sparse = survey.feature(name).is_none()
        && are_ints(indices)
        && are_ints(shape)
        && indices.ints.0.is_none_or(|(least, most)| least >= 0 && most < width)
        && (indices.lists, indices.values, indices.lengths)
            == (values.lists, values.values, values.lengths)
        && shape.lists == values.lists;
    is_sparse.then(|| (Field::new(name, type_of(values), layout), values))
}

/// The features and then the lists: in an order that every record keeps, or else by name.
fn key_order(survey: &Survey) -> Vec<usize> {
    let facts = &survey.facts;
    let mut order = common_order(survey).unwrap_or_else(|| {
        let mut order = Vec::from_iter(0..facts.len());
        order.sort_by_key(|&place| &facts[place].key);
        order
    });
    order.sort_by_key(|&place| facts[place].is_list);
    order
}

/// A topological sort. Where no record decides, the key that was seen first goes first.
fn common_order(survey: &Survey) -> Option<Vec<usize>> {
    let count = survey.facts.len();
    let (mut successors, mut waits_for) = (vec![Vec::new(); count], vec![0usize; count]);
    for &(first, second) in survey.pairs()? {
        successors[first].push(second);
        waits_for[second] += 1;
    }
    let mut ready = BinaryHeap::from_iter((0..count).filter(|&k| waits_for[k] == 0).map(Reverse));
    let mut order = Vec::with_capacity(count);
    while let Some(Reverse(key)) = ready.pop() {
        order.push(key);
        for &successor in &successors[key] {
            waits_for[successor] -= 1;
            ready.extend((waits_for[successor] == 0).then_some(Reverse(successor)));
        }
    }
    (order.len() == count).then_some(order)
}
