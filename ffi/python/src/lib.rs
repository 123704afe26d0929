//! `gpulse._native`, the compiled part of the Python package. Its types are in `python/gpulse/_native.pyi`.

mod call;
mod command;
mod measure;
mod monitor;
mod phase;

use pyo3::prelude::*;

pyo3::create_exception!(gpulse, Error, pyo3::exceptions::PyException, "gpulse cannot sample, or cannot read a file.");

#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<phase::Phase>()?;
    module.add_class::<monitor::Session>()?;
    module.add_function(wrap_pyfunction!(command::main, module)?)?;
    module.add_function(wrap_pyfunction!(measure::find_occurrences, module)?)?;
    module.add_function(wrap_pyfunction!(phase::now_us, module)?)?;
    module.add_function(wrap_pyfunction!(phase::begin_at, module)?)?;
    module.add_function(wrap_pyfunction!(phase::end_at, module)?)
}
