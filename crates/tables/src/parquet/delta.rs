//! The counts inside delta-encoded strings, which the parquet crate allocates for unchecked.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::thrift::Cursor;

/// Whether a page declares no more string lengths than it has values.
pub(super) fn counts_are_sound(page: &Page, column: &ColumnDescriptor) -> bool {
    let runs = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return true,
    };
    after_levels(page, column).is_some_and(|mut values| {
        values.0.is_empty() || (0..runs).all(|_| skip_run(&mut values, page.num_values()).is_some())
    })
}

fn after_levels<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<Cursor<'a>> {
    let mut cursor = Cursor(page.buffer());
    match *page {
        Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
            let repetition = (column.max_rep_level(), rep_level_encoding);
            for (most, encoding) in [repetition, (column.max_def_level(), def_level_encoding)] {
                let bits = u64::from(i16::BITS - most.leading_zeros());
                let size = match encoding {
                    Encoding::RLE if most > 0 => {
                        u32::from_le_bytes(cursor.bytes(4)?.try_into().ok()?).into()
                    }
                    _ => (u64::from(num_values) * bits).div_ceil(8),
                };
                cursor.bytes(size)?;
            }
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            cursor.bytes(u64::from(rep_levels_byte_len) + u64::from(def_levels_byte_len))?;
        }
        Page::DictionaryPage { .. } => {}
    }
    Some(cursor)
}

/// Skips a `DELTA_BINARY_PACKED` run of at most `most` integers.
fn skip_run(cursor: &mut Cursor, most: u32) -> Option<()> {
    let (block, miniblocks, count) = (cursor.unsigned()?, cursor.unsigned()?, cursor.unsigned()?);
    let miniblock =
        block.checked_div(miniblocks).filter(|&size| size > 0 && count <= most.into())?;
    cursor.signed()?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        cursor.signed()?;
        let mut size = 0u64;
        for &bits in cursor.bytes(miniblocks)? {
            // The widths of miniblocks past the last value mean nothing.
            if left > 0 {
                size = size.checked_add(miniblock.checked_mul(bits.into())? / 8)?;
                left = left.saturating_sub(miniblock);
            }
        }
        // Some writers do not pad the very last miniblock.
        cursor.bytes(size.min(cursor.0.len() as u64))?;
    }
    Some(())
}
