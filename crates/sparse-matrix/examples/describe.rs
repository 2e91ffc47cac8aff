//! Checks a matrix and draws where its non-zeros lie: `describe INPUT`

use feedline_sparse_matrix::columns::Inference;
use feedline_sparse_matrix::{Context, InputSet, MatrixReadOptions, MatrixSource, Result};

fn main() -> Result<()> {
    let inputs = InputSet::resolve(std::env::args().nth(1).unwrap_or("-".into()))?;
    let context = Context::new().with_listener(|note| eprintln!("note: {note}"));
    let source = MatrixSource::open(inputs, &MatrixReadOptions::new(), &context)?;
    let summary = source.summary(Inference::All, &context)?;

    let (rows, columns) = summary.shape;
    println!("{}: {rows} x {columns} with {} non-zeros", summary.format, summary.nnz);
    for (kind, count) in &summary.block_kinds {
        println!("{kind} blocks: {count}");
    }
    for tiles in summary.density() {
        let shade = |density: &f64| [' ', '░', '▒', '▓', '█'][(density * 4.0).ceil() as usize];
        println!("|{}|", tiles.iter().map(shade).collect::<String>());
    }
    Ok(())
}
