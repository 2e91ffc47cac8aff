//! `feedline.spark._native`: what the PySpark sources and the distributed matrix need from Rust.

mod blocks;
mod bridge;
mod commit;
mod matrix_files;
mod options;
mod plan;
mod read;
mod write;

use pyo3::prelude::*;

const NAME: &str = "feedline.spark._native";

pub(crate) fn register(parent: &Bound<'_, PyModule>) -> PyResult<()> {
    let module = PyModule::new(parent.py(), NAME)?;
    module.add_class::<bridge::ArrowBatch>()?;
    module.add_class::<plan::ScanPlan>()?;
    module.add_class::<write::ExamplePart>()?;
    module.add_class::<write::RecordPart>()?;
    blocks::register(&module)?;
    commit::register(&module)?;
    options::register(&module)?;
    matrix_files::register(&module)?;
    read::register(&module)?;
    // One library holds both modules, and an import finds this one here.
    parent.py().import("sys")?.getattr("modules")?.set_item(NAME, module)
}
