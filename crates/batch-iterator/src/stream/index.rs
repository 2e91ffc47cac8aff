//! The rows in the blocks of a set of files, stored beside them.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use feedline_columns::Cut;
use feedline_io::{Context, Input, Location, Result};
use serde::{Deserialize, Serialize};

use super::blocks::{Blocks, Sizes};
use super::leaf::Leaf;
use super::table::{Table, portable_version};
use super::{loader, usage};
use crate::document::Document;

/// A set leaves out names that start so.
const NAME: &str = "_feedline_index.json";
/// Counts of small blocks also serve all larger ones, but take more requests and more room.
const LEAST_BLOCK: u64 = 64 << 10;
const ENOUGH_BLOCKS: u64 = 1 << 14;

/// For each way of reading, and each extent of a version of a file, the rows in its equal parts.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Index {
    rows: BTreeMap<String, BTreeMap<String, Vec<u64>>>,
}

impl Document for Index {
    const FORMAT: &str = "feedline-stream-index";
    const VERSION: u64 = 1;
}

fn key(table: &Table, extent: usize) -> Option<String> {
    let input = table.input(extent)?;
    let name = input.location()?.file_name().to_string_lossy();
    // Partitions have files of one name, and may have been written at one time.
    let folder = input.location()?.path().parent()?.file_name().unwrap_or_default();
    let folder = folder.to_str().filter(|folder| folder.contains('=')).unwrap_or_default();
    Some(format!(
        "{folder}/{name} {} {}",
        table.extents[extent].span.start.offset,
        portable_version(input)?
    ))
}

/// It is beside the first file.
fn load(table: &Table, context: &Context) -> Result<Option<Index>> {
    let found =
        table.input(0).map(|first| first.companion(|file| file.sibling(NAME))).transpose()?;
    let load = |input: Input| {
        let mut json = Vec::new();
        input.open(context)?.read_to_end(&mut json)?;
        Index::from_json(&json)
            .map_err(|e| e.in_file(input.name()).with_hint("delete it, or make it anew"))
    };
    found.flatten().map(load).transpose()
}

/// The rows of each block, if the index has them for these very files.
pub(super) fn read(
    table: &Table,
    blocks: &Blocks,
    context: &Context,
) -> Result<Option<Arc<[u64]>>> {
    let Some(reading) = table.reading.as_ref().filter(|_| !table.extents.is_empty()) else {
        return Ok(None);
    };
    let Some(index) = load(table, context)? else { return Ok(None) };
    let mut rows = Vec::new();
    for extent in 0..table.extents.len() {
        let wanted = blocks.of_extent(extent).count();
        let parts =
            index.rows.get(reading).zip(key(table, extent)).and_then(|(all, key)| all.get(&key));
        let nests = wanted == 1 || matches!(table.cut(extent), Cut::Bytes(_));
        match parts {
            _ if wanted == 0 => {}
            Some(parts) if parts.len() == wanted || nests && parts.len() > wanted => {
                rows.extend(
                    parts.chunks(parts.len() / wanted).map(|parts| parts.iter().sum::<u64>()),
                );
            }
            _ => {
                context.note(format!(
                    "{NAME} is for other files, options or memory, so rows are counted"
                ));
                return Ok(None);
            }
        }
    }
    Ok((rows.len() as u64 == blocks.count()).then(|| rows.into()))
}

pub(super) fn write(table: &Arc<Table>, context: &Context) -> Result<Location> {
    let no_files = || usage("only files in a folder or a bucket can have an index");
    let first =
        table.extents.first().and_then(|_| table.input(0)?.location()).ok_or_else(no_files)?;
    let usual = Sizes::new(table, None, 1);
    let by_bytes = (0..table.extents.len()).all(|extent| table.has_records(extent));
    let block = if by_bytes {
        (table.size / ENOUGH_BLOCKS).clamp(LEAST_BLOCK, usual.block)
    } else {
        usual.block
    };
    let leaf = Leaf::for_counting(table, Sizes { block, ..usual }, context);
    let counts =
        leaf.blocks.stated_rows(table).map_or_else(|| loader::rows_of_blocks(&leaf), Ok)?;

    // Other sets in the folder keep their counts, but older versions of these files do not.
    let mut index = load(table, context).ok().flatten().unwrap_or_default();
    let own = index.rows.entry(table.reading.clone().unwrap_or_default()).or_default();
    let mut fresh = BTreeMap::new();
    for extent in 0..table.extents.len() {
        let blocks = leaf.blocks.of_extent(extent);
        let rows = counts[blocks.start as usize..blocks.end as usize].to_vec();
        if fresh
            .insert(key(table, extent).ok_or_else(no_files)?, rows.clone())
            .is_some_and(|it| it != rows)
        {
            return Err(
                usage("two files have the same name, size and time").with_hint("index each folder")
            );
        }
    }
    let name = |key: &str| key.rsplitn(3, ' ').last().unwrap_or_default().to_owned();
    let names = std::collections::HashSet::<_>::from_iter(fresh.keys().map(|key| name(key)));
    own.retain(|key, _| !names.contains(&name(key)));
    own.append(&mut fresh);
    let location = first.sibling(NAME);
    index.save(location.clone(), context).map(|()| location)
}
