//! The categories of dictionary columns, which a copy needs in order to keep their order.

use std::collections::HashMap;
use std::sync::Arc;

use feedline_columns::Strings;
use feedline_columns::arrow_60::SchemaFinder;
use feedline_columns::arrow_60::arrow_schema::{DataType, Schema};
use feedline_io::{BufferPool, Context, Input};

use super::file::OpenFile;
use super::footer::Footer;
use super::pages::Chunk;
use crate::parquet::origin::most_categories;

/// By column, each category with its place in the order.
#[derive(Default)]
pub(super) struct Categories(HashMap<String, HashMap<Vec<u8>, usize>>);

impl Categories {
    /// A column's first dictionary has the order. Later ones are read only to see whether narrow
    /// indices still suffice. Whatever keeps one from being read is reported with its rows.
    pub(super) fn add(
        &mut self,
        input: &Input,
        footer: &Arc<Footer>,
        pages: &Arc<BufferPool<u8>>,
        context: &Context,
    ) {
        let fields = footer.schema.fields().iter();
        let fields = fields.filter(|field| matches!(field.data_type(), DataType::Dictionary(..)));
        let mut finder = SchemaFinder::new(context);
        finder.add_schema(&Schema::new(Vec::from_iter(fields.cloned())));
        let Some(schema) = finder.schema().ok().filter(|schema| !schema.is_empty()) else { return };
        let Ok(file) = OpenFile::new(input, Arc::clone(footer), &schema, pages, context) else {
            return;
        };
        for leaf in file.leaves.iter().filter(|leaf| leaf.width.is_none()) {
            let field =
                &file.nodes[file.nodes.partition_point(|node| node.leaves.end <= leaf.index)].arrow;
            let DataType::Dictionary(indices, _) = field.data_type() else { continue };
            let known = self.0.entry(field.name().clone()).or_default();
            for group in 0..footer.metadata.num_row_groups() {
                if known.len() > most_categories(indices).unwrap_or(0) {
                    break;
                }
                let read = Chunk::open(&file, leaf, group)
                    .and_then(|(chunk, _)| chunk.read_dictionary(&file));
                let Ok(Some(dictionary)) = read else { break };
                for &[start, length] in &dictionary.strings {
                    let (entry, next) =
                        (&dictionary.bytes[start as usize..][..length as usize], known.len());
                    known.entry(entry.into()).or_insert(next);
                }
            }
        }
    }

    pub(super) fn finish(self) -> HashMap<String, Strings> {
        let in_order = self.0.into_iter().map(|(name, known)| {
            let mut known = Vec::from_iter(known);
            known.sort_unstable_by_key(|(_, place)| *place);
            (name, known.into_iter().map(|(entry, _)| entry).collect())
        });
        in_order.collect()
    }
}
