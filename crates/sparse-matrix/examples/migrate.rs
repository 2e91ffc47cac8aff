//! Rewrites a matrix, by default as the blocks that SystemDS reads.
//!
//! `migrate INPUT OUTPUT [format=F] [generation=G] [codec=C] [mode=M] [block=N|RxC] [parts=N]`

use feedline_sparse_matrix::io::Sharding;
use feedline_sparse_matrix::{
    Context, InputSet, MatrixReadOptions, MatrixSource, MatrixWriteOptions, write_matrix,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, settings @ ..] = &arguments[..] else {
        return Err("usage: migrate INPUT OUTPUT [NAME=VALUE]...".into());
    };
    let context = Context::new().with_listener(|note| eprintln!("note: {note}"));
    let source =
        MatrixSource::open(InputSet::resolve(input)?, &MatrixReadOptions::new(), &context)?;

    let mut options = MatrixWriteOptions::new();
    for setting in settings {
        options = match setting.split_once('=').unwrap_or_default() {
            ("format", name) => options.format(name.parse()?),
            ("generation", name) => options.generation(name.parse()?),
            ("codec", name) => options.codec(name.parse()?),
            ("mode", name) => options.codec_mode(name.parse()?),
            ("block", size) => {
                let (rows, columns) = size.split_once('x').unwrap_or((size, size));
                options.block_size(rows.parse()?, columns.parse()?)
            }
            ("parts", count) => {
                options.sharding(Sharding::Count { shards: count.parse()?, rows: source.shape().0 })
            }
            _ => return Err(format!("unknown setting {setting:?}").into()),
        };
    }
    write_matrix(&source, output, &options, &context)?;
    Ok(())
}
