//! Trains a softmax classifier from shuffled batches, and prints its falling loss.
//!
//! `cargo run --example train [TABLE.csv LABEL]`; by default it makes up a table of fruit.

use std::sync::Arc;

use feedline_batch_iterator::columns::ndarray::{Array1, Array2, Axis};
use feedline_batch_iterator::{
    BatchOptions, Context, Dataset, DatasetOptions, FitOptions, Input, InputSet, Result,
    TrainingBatch,
};
use feedline_tables::csv::{CsvReadOptions, CsvSource};

const LEARNING_RATE: f32 = 0.1;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let table = arguments.next().map_or_else(made_up_table, InputSet::resolve)?;
    let label = arguments.next().unwrap_or("fruit".into());

    let context = Context::new().with_listener(|note| eprintln!("note: {note}"));
    let source = CsvSource::open(table, &CsvReadOptions::new(), &context)?;
    let fit = FitOptions::new().label(&label).categorical([&label]).na_values(["NA"]);
    let dataset = Dataset::fit(Arc::new(source), &fit, &DatasetOptions::new(), &context)?;
    let (training, validation) = dataset.split(0.2, 1)?;

    let encoder = dataset.encoder().expect("the dataset was fitted");
    let classes = encoder.classes().expect("the label is categorical").len();
    let mut model =
        Model { slopes: Array2::zeros((encoder.width(), classes)), bias: Array1::zeros(classes) };
    for epoch in 0..10 {
        for batch in
            training.batches(&BatchOptions::new(32).seed(1).first_epoch(epoch), &context)?
        {
            model.learn(&batch?)?;
        }
        let mut loss = 0.0;
        for batch in validation.batches(&BatchOptions::new(256).shuffle(false), &context)? {
            loss += model.loss_and_errors(&batch?)?.0;
        }
        println!("epoch {epoch}: validation loss {:.4}", loss / validation.rows() as f32);
    }
    Ok(())
}

/// Three kinds of fruit that overlap in colour and in weight, with a few weights missing.
fn made_up_table() -> Result<InputSet> {
    let kinds = [
        ("lemon", ["yellow", "yellow", "green"], 90),
        ("apple", ["red", "green", "yellow"], 130),
        ("plum", ["purple", "red", "yellow"], 40),
    ];
    let rows = (0..600).map(|row| {
        let (fruit, colours, lightest) = kinds[row % 3];
        let grams =
            if row % 50 == 49 { "NA".into() } else { (lightest + row * 37 % 61).to_string() };
        format!("{},{grams},{fruit}\n", colours[row / 3 % 3])
    });
    let text = format!("colour,grams,fruit\n{}", String::from_iter(rows));
    Input::from_read_at("fruit.csv", text.into_bytes()).map(InputSet::from)
}

struct Model {
    slopes: Array2<f32>,
    bias: Array1<f32>,
}

impl Model {
    /// The summed cross-entropy, and its gradient by each row's scores.
    fn loss_and_errors(&self, batch: &TrainingBatch) -> Result<(f32, Array2<f32>)> {
        let mut scores = batch.features().as_matrix::<f32>()?.dot(&self.slopes) + &self.bias;
        let mut loss = 0.0;
        for (mut row, &class) in
            scores.rows_mut().into_iter().zip(batch.labels().as_slice::<f32>()?)
        {
            let highest = row.fold(f32::MIN, |highest, &score| highest.max(score));
            row.mapv_inplace(|score| (score - highest).exp());
            row /= row.sum();
            loss -= row[class as usize].ln();
            row[class as usize] -= 1.0;
        }
        Ok((loss, scores))
    }

    fn learn(&mut self, batch: &TrainingBatch) -> Result<()> {
        let steps = self.loss_and_errors(batch)?.1 * (LEARNING_RATE / batch.rows() as f32);
        self.slopes -= &batch.features().as_matrix::<f32>()?.t().dot(&steps);
        self.bias -= &steps.sum_axis(Axis(0));
        Ok(())
    }
}
