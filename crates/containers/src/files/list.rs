//! The `.lst` of mxnet's `im2rec`: lines of an id, labels and a path, with tabs between.

use feedline_columns::{Batch, Column, StringsBuilder, Values};
use feedline_io::text::TextReader;
use feedline_io::{Context, Input, Result};

use super::PATH;
use crate::malformed;

/// The columns `id`, `label` and `path` of these lists, and the row at which each list ends. A label
/// is a scalar, an array if all lines have equally many, or else a list.
pub(super) fn read(lists: &[Input], context: &Context) -> Result<(Batch, Vec<usize>)> {
    let (mut ids, mut labels, mut ends) = (Vec::new(), Vec::new(), vec![0]);
    let (mut paths, mut list_ends) = (StringsBuilder::new(), Vec::new());
    for list in lists {
        TextReader::open(list, context)?.for_each_line(|line| {
            let mut parts = line.trim().split('\t').map(str::trim);
            let (id, path) = match (parts.next(), parts.next_back(), parts.clone().next()) {
                (Some(""), None, _) => return Ok(()),
                (Some(id), Some(path), Some(_)) => (id, path),
                _ => return Err(malformed("expected an id, labels and a path, with tabs between")),
            };
            let expected = |what, found| malformed(format!("expected {what}, found {found:?}"));
            ids.push(id.parse::<u64>().map_err(|_| expected("a whole number as the id", id))?);
            for label in parts {
                let number =
                    label.parse::<f64>().map_err(|_| expected("a number as a label", label))?;
                labels.push(feedline_columns::cast_number::<f64, f32>(number)?);
            }
            ends.push(labels.len() as i64);
            paths.push(path.as_bytes());
            Ok(())
        })?;
        list_ends.push(ids.len());
    }
    let width = ends.get(1).map_or(1, |&width| width);
    let labels = if ends.windows(2).any(|ends| ends[1] - ends[0] != width) {
        Column::ragged(labels, ends)?
    } else if width == 1 {
        Column::scalars(labels)
    } else {
        Column::dense(labels, ids.len(), &[width as usize])?
    };
    let paths = Column::scalars(Values::Text(paths.finish()));
    let columns = [("id", Column::scalars(ids)), ("label", labels), (PATH, paths)];
    Ok((Batch::from_columns(columns)?, list_ends))
}
