//! Rows that belong together, one group after another: a sort by group and row number.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use feedline_columns::{Batch, Scan, Schema, Source, Strings, Task};
use feedline_io::{Context, Ordered, Result, Split};

use crate::sorted_rows::{SORT_KEYS, SortedRows};

/// A key is the number of a group, and then so many bits for that of a row.
const ROW_BITS: u32 = 44;

/// The rows of one name, in the order in which they came.
#[derive(Debug)]
pub struct Group {
    /// The name.
    pub name: Vec<u8>,
    /// The number of rows.
    pub rows: u64,
    /// Their columns.
    pub schema: Schema,
    /// The rows. It must be read to its end before the scan of the next group is begun.
    pub scan: Scan,
}

/// Reads all of `source`, and gives the columns at `kept` in groups, in the order of their first
/// rows. `names_of` names the group of each row of a batch.
///
/// `admit` sees how many groups there are so far, and must refuse a million.
pub fn group(
    source: &dyn Source,
    kept: Vec<usize>,
    names_of: impl Fn(&Batch) -> Result<Strings> + Send + Sync + 'static,
    admit: impl Fn(usize) -> Result<()> + Sync,
    context: &Context,
) -> Result<Vec<Group>> {
    let schema = source.schema().select(&kept)?;
    let codec = SortedRows::codec(&schema);
    let packed = source.scan(&Split::ALL, context)?.pipeline(context).spawn(move |task| {
        let batch = task.run()?;
        let columns = Vec::from_iter(kept.iter().map(|&at| batch.columns()[at].clone()));
        Ok((codec.pack(&columns, batch.rows())?, distinct(&names_of(&batch)?)))
    });
    let (mut numbers, mut sizes, mut rows) = (HashMap::new(), Vec::<(Vec<u8>, u64)>::new(), 0u64);
    let keyed = packed.map(|next| {
        let (packed, (names, codes)) = next?;
        let groups = Vec::from_iter(names.into_iter().map(|name| {
            *numbers.entry(name).or_insert_with_key(|name| {
                sizes.push((name.clone(), 0));
                sizes.len() - 1
            })
        }));
        admit(sizes.len())?;
        codes.iter().for_each(|&code| sizes[groups[code]].1 += 1);
        let first = rows;
        rows += codes.len() as u64;
        let key = move |(code, row): (usize, u64)| (groups[code] as u64) << ROW_BITS | row << 1;
        Ok((packed, codes.into_iter().zip(first..).map(key)))
    });
    let sorted = SortedRows::new(&schema, keyed, context)?;
    let batches = sorted.scan(Vec::from_iter(Some(0..SORT_KEYS)), context).batches(context);
    let cursor = Arc::new(Mutex::new(Cursor { batches, current: None }));
    let group = |(name, rows): (Vec<u8>, u64)| {
        let (cursor, mut left) = (Arc::clone(&cursor), rows);
        let tasks = std::iter::from_fn(move || {
            cursor.lock().unwrap_or_else(PoisonError::into_inner).take(&mut left).transpose()
        });
        Group { name, rows, schema: schema.clone(), scan: Scan::new(tasks) }
    };
    Ok(sizes.into_iter().map(group).collect())
}

/// The distinct names, and for each row the place of its own among them.
fn distinct(names: &Strings) -> (Vec<Vec<u8>>, Vec<usize>) {
    let (mut places, mut found) = (HashMap::new(), Vec::new());
    let codes = Vec::from_iter(names.iter().map(|name| {
        *places.entry(name).or_insert_with(|| {
            found.push(name.to_vec());
            found.len() - 1
        })
    }));
    (found, codes)
}

/// The one pass over the sorted rows, which the groups share.
struct Cursor {
    batches: Ordered<Batch>,
    /// A batch, and how many of its rows were taken.
    current: Option<(Batch, usize)>,
}

impl Cursor {
    /// Takes some of the rows that a group has `left`.
    fn take(&mut self, left: &mut u64) -> Result<Option<Task>> {
        if *left == 0 {
            return Ok(None);
        }
        if self.current.as_ref().is_none_or(|(batch, taken)| *taken == batch.rows()) {
            self.current = self.batches.next().transpose()?.map(|batch| (batch, 0));
        }
        Ok(self.current.as_mut().map(|(batch, taken)| {
            let rows = *taken..*taken + (*left).min((batch.rows() - *taken) as u64) as usize;
            (*taken, *left) = (rows.end, *left - rows.len() as u64);
            batch.slice(rows).into()
        }))
    }
}
