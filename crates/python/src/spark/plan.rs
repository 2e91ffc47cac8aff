//! The kernels of a distributed cumulative aggregate.

use feedline::Context;
use feedline::sparse_matrix::{BlockIndex, BlockedPlan};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::blocks::{Grid, NativeBlock, Pair, Placed, index, placed};
use crate::errors::Fallible;

type Offsets<'py> = Vec<(Pair, Bound<'py, PyArray1<f64>>)>;

#[pyclass(frozen, name = "BlockedPlan", module = "feedline.spark._native")]
pub(super) struct ScanPlan {
    aggregate: String,
    plan: BlockedPlan,
    context: Context,
}

#[pymethods]
impl ScanPlan {
    #[new]
    fn new(aggregate: String, grid: Grid) -> Fallible<Self> {
        let plan = BlockedPlan::new(aggregate.parse()?, grid.0)?;
        Ok(Self { aggregate, plan, context: Context::new() })
    }

    fn __getnewargs__(&self) -> (&str, (Pair, (u32, u32))) {
        (&self.aggregate, (self.plan.grid().shape(), self.plan.grid().block_size()))
    }

    #[getter]
    fn result_shape(&self) -> Pair {
        self.plan.result_grid().shape()
    }

    fn forward(&self, py: Python<'_>, at: Pair, block: &NativeBlock) -> Fallible<Placed> {
        Ok(placed(py.detach(|| self.plan.forward(index(at), &block.0, &self.context))?))
    }

    fn offsets<'py>(
        &self,
        py: Python<'py>,
        at: Pair,
        finished: &NativeBlock,
    ) -> Fallible<Offsets<'py>> {
        let offsets = self.plan.offsets(index(at), &finished.0, &self.context)?;
        let export =
            |(at, offset): (BlockIndex, Vec<f64>)| ((at.row, at.column), offset.into_pyarray(py));
        Ok(offsets.into_iter().map(export).collect())
    }

    /// All offsets, from all blocks of the next level.
    fn scan_above<'py>(&self, py: Python<'py>, blocks: Vec<Placed>) -> Fallible<Offsets<'py>> {
        let blocks = blocks.into_iter().map(|(at, block)| (index(at), block.0));
        let mut offsets = Vec::new();
        for finished in py.detach(|| self.plan.next_level().run(blocks, 0, &self.context))? {
            let (at, finished) = placed(finished);
            offsets.extend(self.offsets(py, at, &finished)?);
        }
        Ok(offsets)
    }

    fn backward(
        &self,
        py: Python<'_>,
        at: Pair,
        block: &NativeBlock,
        offset: Option<PyReadonlyArray1<'_, f64>>,
    ) -> Fallible<NativeBlock> {
        let offset = offset.map(|offset| offset.as_array().to_vec());
        let scan = || self.plan.backward(index(at), &block.0, offset.as_deref(), &self.context);
        Ok(NativeBlock(py.detach(scan)?))
    }
}
