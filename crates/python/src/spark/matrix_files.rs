//! A stored matrix as the driver sees it, and the parts that tasks read and write.

use std::io;
use std::sync::Arc;

use feedline::columns::{Source, Split};
use feedline::io::{InputSet, Output};
use feedline::sparse_matrix::{
    Block, BlockIndex, Cell, Duplicates, MatrixReadOptions, MatrixSource, MatrixWriteOptions,
    PartWriter, spark,
};
use feedline::{Context, Result};
use pyo3::prelude::*;

use super::blocks::{Cells, Grid, NativeBlock, Pair, Placed, index, placed};
use super::bridge::{Files, NewFile, Rows, Share, share_of, split_of, with};
use crate::errors::Fallible;
use crate::job::{self, Slot};
use crate::options::{Given, parsed};

const CELLS_IN_A_BATCH: usize = 1 << 16;

type Items<T> = Slot<Box<dyn Iterator<Item = Result<T>> + Send>>;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<MatrixFiles>()?;
    module.add_class::<MatrixPart>()?;
    module.add_class::<BlockIterator>()?;
    module.add_class::<CellIterator>()
}

/// A format, a shape, and a block size if the format has one.
#[derive(FromPyObject, IntoPyObject)]
struct Layout(String, Pair, Option<(u32, u32)>);

impl Layout {
    fn write_options(&self) -> Result<MatrixWriteOptions> {
        let options = MatrixWriteOptions::new().format(self.0.parse()?);
        Ok(options.given(self.2, |options, (rows, columns)| options.block_size(rows, columns)))
    }

    /// Opens some parts of such a matrix, which hold an unknown share of its non-zeros.
    fn open_parts(&self, inputs: InputSet, context: &Context) -> Result<MatrixSource> {
        let mut metadata = self.write_options()?.to_metadata(self.1, 0);
        metadata.nnz = None;
        let options = MatrixReadOptions::new().format(self.0.parse()?).metadata(metadata);
        MatrixSource::open(inputs, &options.duplicates(Duplicates::Error), context)
    }
}

#[pyclass(frozen, module = "feedline.spark._native")]
struct MatrixFiles {
    source: Arc<MatrixSource>,
    context: Context,
}

#[pymethods]
impl MatrixFiles {
    #[new]
    fn new(py: Python<'_>, files: Files, shape: Option<Pair>) -> Fallible<Self> {
        let options = MatrixReadOptions::new()
            .duplicates(Duplicates::Error)
            .given(shape, |options, (rows, columns)| options.shape(rows, columns));
        let (inputs, context) = files.open();
        let source = job::run(py, &context, move |c| MatrixSource::open(inputs, &options, c))?;
        Ok(Self { source: Arc::new(source), context })
    }

    #[getter]
    fn layout(&self) -> Layout {
        let block_size = self.source.grid().map(|grid| grid.block_size());
        Layout(self.source.format().to_string(), self.source.shape(), block_size)
    }

    #[getter]
    fn declared_nnz(&self) -> Option<u64> {
        self.source.metadata()?.nnz
    }

    /// For each of `count` tasks, its share of each file that it reads.
    fn splits(&self, py: Python<'_>, count: usize) -> Fallible<Vec<Vec<(usize, Share)>>> {
        let source = Arc::clone(&self.source);
        job::run(py, &self.context.for_new_job(), move |context| {
            let shares = |split: &Split| {
                let spans = split.spans(source.inputs().map_or(0, |inputs| inputs.len()))?;
                Ok(spans.iter().map(|span| (span.input, share_of(span))).collect())
            };
            source.stored_splits(count, context)?.iter().map(shares).collect()
        })
    }

    /// Reads all that is stored, to find what is lost or repeated.
    fn verify(&self, py: Python<'_>) -> Fallible<()> {
        let source = Arc::clone(&self.source);
        job::run(py, &self.context.for_new_job(), move |context| {
            source.count_rows(context).map(drop)
        })
    }
}

#[pyclass(frozen, module = "feedline.spark._native")]
struct BlockIterator(Items<(BlockIndex, Block)>);

#[pymethods]
impl BlockIterator {
    #[new]
    fn new(py: Python<'_>, file: Files, layout: Layout, share: Share) -> Fallible<Self> {
        Ok(py.detach(|| -> Result<Self> {
            let (input, context) = file.open();
            let source = layout.open_parts(input, &context)?;
            Ok(Self(Slot::new(Box::new(source.blocks(&split_of(share), &context)?))))
        })?)
    }

    /// The blocks in a batch of Spark's.
    #[staticmethod]
    fn of_rows(rows: Rows, grid: Grid) -> Fallible<Self> {
        Ok(Self(Slot::new(Box::new(spark::blocks(&rows.0, grid.0)?))))
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Fallible<Option<Placed>> {
        with(py, &self.0, |blocks| Ok(blocks.next().transpose()?.map(placed)))
    }
}

#[pyclass(frozen, module = "feedline.spark._native")]
struct CellIterator(Items<Cell>);

#[pymethods]
impl CellIterator {
    #[new]
    fn new(py: Python<'_>, file: Files, layout: Layout, share: Share) -> Fallible<Self> {
        Ok(py.detach(|| -> Result<Self> {
            let (input, context) = file.open();
            let source = layout.open_parts(input, &context)?;
            Ok(Self(Slot::new(Box::new(source.cells(&split_of(share), &context)?))))
        })?)
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Fallible<Option<Cells>> {
        let cells = with(py, &self.0, |cells| cells.take(CELLS_IN_A_BATCH).collect())?;
        Ok(Some(Cells(cells)).filter(|cells| !cells.0.is_empty()))
    }
}

#[derive(FromPyObject)]
struct Encoding {
    layout: Layout,
    generation: Option<String>,
    codec: Option<String>,
    codec_mode: Option<String>,
}

impl Encoding {
    fn start(&self, output: Output) -> Result<PartWriter> {
        let options = (self.layout.write_options()?)
            .given(parsed(self.generation.clone())?, MatrixWriteOptions::generation)
            .given(parsed(self.codec.clone())?, MatrixWriteOptions::codec)
            .given(parsed(self.codec_mode.clone())?, MatrixWriteOptions::codec_mode);
        PartWriter::new(output, self.layout.1, &options)
    }
}

#[pyclass(frozen, module = "feedline.spark._native")]
struct MatrixPart(Slot<PartWriter>);

#[pymethods]
impl MatrixPart {
    #[new]
    fn new(py: Python<'_>, file: NewFile, encoding: Encoding) -> Fallible<Self> {
        Ok(Self(Slot::new(encoding.start(file.create(py)?.0)?)))
    }

    /// Fails as a task would on these options, so that no job is started for nothing.
    #[staticmethod]
    fn check(encoding: Encoding) -> Fallible<()> {
        let output = Output::from_writer(&encoding.layout.0, io::sink(), &Context::new());
        Ok(encoding.start(output).map(drop)?)
    }

    /// The text of the `.mtd` for all parts.
    #[staticmethod]
    fn metadata(layout: Layout, nnz: u64) -> Fallible<String> {
        Ok(layout.write_options()?.to_metadata(layout.1, nnz).to_json())
    }

    /// Fails if the parts hold a cell twice.
    #[staticmethod]
    fn verify(py: Python<'_>, files: Files, layout: Layout) -> Fallible<()> {
        let (inputs, context) = files.open();
        job::run(py, &context, move |c| layout.open_parts(inputs, c)?.count_rows(c).map(drop))
    }

    fn write_block(&self, py: Python<'_>, at: Pair, block: &NativeBlock) -> Fallible<()> {
        with(py, &self.0, |writer| writer.write_block(index(at), &block.0))
    }

    fn write_cells(&self, py: Python<'_>, cells: &Cells) -> Fallible<()> {
        with(py, &self.0, |writer| writer.write_cells(&cells.0))
    }

    /// Completes the file, and gives its number of non-zeros.
    fn finish(&self, py: Python<'_>) -> Fallible<u64> {
        let writer = self.0.take()?;
        Ok(py.detach(|| writer.finish())?)
    }
}
