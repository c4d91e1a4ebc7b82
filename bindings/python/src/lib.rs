//! The module `bloomline._native`. The package's public classes derive from its two classes, so that
//! `item in filter` goes from the interpreter straight to native code.

mod convert;
mod lookup;
mod remote;
mod standalone;

use pyo3::prelude::*;

/// A standalone filter relies on the global interpreter lock, and has no lock of its own.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(convert::pack, module)?)?;
    module.add("Remote", lookup::subclass::<remote::PyRemote>(module.py())?)?;
    module.add("Standalone", lookup::subclass::<standalone::PyStandalone>(module.py())?)
}
