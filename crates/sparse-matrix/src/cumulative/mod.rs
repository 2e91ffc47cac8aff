//! Cumulative aggregates.

mod array;
mod kernel;
mod plan;
mod source;

use feedline_columns::Source;
use feedline_io::{Limit, Location};

pub use plan::BlockedPlan;
pub use source::CumulativeSource;

use self::kernel::{ColumnScan, scan_rows};
use crate::band::{Band, BandView};
use crate::memory::{SharedPool, dense_cells, pooled_zeros};
use crate::write::MatrixWriter;
use crate::{
    Context, Error, ErrorKind, MatrixSource, MatrixWriteOptions, Metadata, Result, flat_map_ok,
};

/// What accumulates. Absent cells are zeros, and take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregate {
    /// `sum`, with Kahan's compensation.
    Sum,
    /// `prod`.
    Product,
    /// `min`. NaN sticks.
    Min,
    /// `max`. NaN sticks.
    Max,
    /// `sumprod`: from two columns `y` and `w`, one column of `s = y + w * s`.
    SumProduct,
}

feedline_io::named!(Aggregate, "aggregate",
    Sum => "sum" | "cumsum",
    Product => "prod" | "cumprod" | "product",
    Min => "min" | "cummin",
    Max => "max" | "cummax",
    SumProduct => "sumprod" | "cumsumprod",
);

impl Aggregate {
    /// The running value before the first row.
    fn start(self) -> f64 {
        match self {
            Self::Sum | Self::SumProduct => 0.0,
            Self::Product => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }

    /// The columns of the result, from those of the input, which `what` names.
    fn result_width(self, width: u64, what: &str) -> Result<u64> {
        match (self, width) {
            (Self::SumProduct, 2) => Ok(1),
            (Self::SumProduct, _) => Err(Error::new(
                ErrorKind::Schema,
                format!("sumprod needs 2 {what}, addends and factors, but there are {width}"),
            )),
            _ => Ok(width),
        }
    }
}

feedline_io::options! {
    /// A cumulative aggregate, down each column or along each row.
    ///
    /// Finite results are those of SystemDS on one thread, bit for bit, at any number of threads.
    /// Infinities and NaN follow IEEE 754, as in NumPy.
    pub struct Cumulative(aggregate: Aggregate) {
        aggregate: Aggregate = Aggregate::Sum,
        /// Goes along each row instead of down each column.
        ///
        /// `sumprod` then takes two rows and gives one.
        along_rows: bool => usual(""),
        kept: Vec<String>,
    }
}

impl Cumulative {
    /// The same options for another aggregate.
    pub fn aggregate(self, aggregate: Aggregate) -> Self {
        Self { aggregate, ..self }
    }

    /// For [`of_source`](Self::of_source), passes a column through unchanged, such as a label.
    pub fn keep(mut self, column: impl Into<String>) -> Self {
        self.kept.push(column.into());
        self
    }

    /// Reads a matrix and writes its aggregate, holding at most a few block rows. Gives the result's
    /// `.mtd`.
    pub fn write_matrix(
        &self,
        source: &MatrixSource,
        path: impl Into<Location>,
        options: &MatrixWriteOptions,
        context: &Context,
    ) -> Result<Metadata> {
        let (rows, columns) = source.shape();
        let name = source.inputs().map_or("", |inputs| inputs[0].name());
        let mut scanner =
            BandScanner::new(self, Some(rows), columns, context).map_err(|e| e.in_file(name))?;
        let mut writer =
            MatrixWriter::create(&path.into(), scanner.result_width, options, context)?;
        let has_own_columns = !self.along_rows && self.aggregate != Aggregate::SumProduct;
        let scan_tile = |columns, values: &mut _| scanner.down.scan_tile(columns, values);
        if !(has_own_columns && writer.write_tiles(source, scan_tile)?) {
            let pieces = flat_map_ok(source.bands(0..rows, context), Band::dense_pieces);
            writer.write(pieces.map(|band| scanner.scan(&band?)), false)?;
        }
        writer.finish()
    }

    fn is_sumprod_of_rows(&self) -> bool {
        self.along_rows && self.aggregate == Aggregate::SumProduct
    }
}

/// Turns the bands of a matrix, in order, into those of its aggregate.
struct BandScanner {
    cumulative: Cumulative,
    result_width: u64,
    down: ColumnScan,
    /// For `sumprod` along rows, the rows so far.
    held: Vec<f64>,
    buffers: SharedPool<f64>,
}

impl BandScanner {
    fn new(
        cumulative: &Cumulative,
        rows: Option<u64>,
        width: u64,
        context: &Context,
    ) -> Result<Self> {
        let aggregate = cumulative.aggregate;
        context.check_limit(Limit::Columns, width)?;
        dense_cells(rows.unwrap_or(1), width, context)?;
        let result_width = if cumulative.along_rows {
            aggregate.result_width(rows.unwrap_or(2), "rows").map(|_| width)?
        } else {
            aggregate.result_width(width, "columns")?
        };
        let down = ColumnScan::new(
            aggregate,
            if cumulative.along_rows { 1 } else { result_width as usize },
        );
        let (held, buffers) = Default::default();
        Ok(Self { cumulative: cumulative.clone(), result_width, down, held, buffers })
    }

    fn scan(&mut self, band: &Band) -> Result<Band<'static>> {
        let (height, width) = (band.height() as usize, band.width as usize);
        let mut filled;
        let input = match band.view() {
            BandView::Dense(values) => values,
            BandView::Sparse(_) => {
                filled = pooled_zeros(&self.buffers, height * width)?;
                band.write_over_zeros(&mut filled);
                &filled
            }
        };
        if self.cumulative.is_sumprod_of_rows() {
            return self.scan_two_rows(input, band.rows.end);
        }
        let mut output = self.buffers.dirty(height * self.result_width as usize)?;
        if self.cumulative.along_rows {
            scan_rows(self.cumulative.aggregate, width, input, &mut output)
        } else {
            self.down.scan(input, &mut output)
        }
        Ok(Band::dense(band.rows.clone(), self.result_width, output))
    }

    /// Gives no row until the second has come.
    fn scan_two_rows(&mut self, input: &[f64], rows_so_far: u64) -> Result<Band<'static>> {
        Aggregate::SumProduct.result_width(rows_so_far.max(2), "rows")?;
        self.held.extend_from_slice(input);
        let (addends, factors) =
            self.held.split_at(self.held.len().min(self.result_width as usize));
        let pairs: Vec<f64> = addends.iter().zip(factors).flat_map(|(&y, &w)| [y, w]).collect();
        let mut output = vec![0.0; factors.len()];
        self.down.scan(&pairs, &mut output);
        Ok(Band::dense(0..rows_so_far / 2, self.result_width, output))
    }
}
