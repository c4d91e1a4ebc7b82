//! The base class of a filter that needs no server.

use std::cell::RefCell;

use bloomline_bindings::{Options, Standalone, catch_panic};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::convert::{dict, exception, pack, raising, with_item};
use crate::lookup::Lookup;

/// A filter in this process.
///
/// Every use of it holds the global interpreter lock. So a lookup needs no atomic instruction, and a
/// `fork` on another thread never finds it half changed.
#[pyclass(name = "StandaloneBase", module = "bloomline._native", frozen, subclass)]
pub struct PyStandalone(RefCell<Standalone>);

// SAFETY: the module declares that it needs the global interpreter lock. No method releases that lock
// or runs Python code while it borrows the filter.
unsafe impl Sync for PyStandalone {}

impl Lookup for PyStandalone {
    const SUBCLASS: &std::ffi::CStr = c"bloomline._native.Standalone";

    #[inline(always)]
    fn try_contains(&self, item: &[u8]) -> Option<bool> {
        self.0.borrow().contains(item).ok()
    }
}

#[pymethods]
impl PyStandalone {
    #[new]
    fn new(py: Python, method: &str, options: &[u8]) -> PyResult<Self> {
        let opened =
            py.detach(|| catch_panic(|| Standalone::open(method, Options::unpack(options))));
        Ok(Self(RefCell::new(opened.map_err(|why| exception(py, why))?)))
    }

    fn __contains__(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        with_item(item, |bytes| raising(item.py(), || self.0.borrow().contains(bytes)))
    }

    /// Add an item, and return whether it was new.
    #[pyo3(signature = (item, /))]
    fn add(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        with_item(item, |bytes| raising(item.py(), || self.0.borrow_mut().add(bytes)))
    }

    /// Return the bytes of the filter's file.
    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        raising(py, || self.0.borrow().to_bytes())
    }

    /// Free the filter's memory now. Later calls raise `Closed`.
    fn close(&self) {
        self.0.borrow_mut().close();
    }

    fn _add_each(&self, items: &Bound<PyList>) -> PyResult<Vec<bool>> {
        let packed = pack(items)?;
        raising(items.py(), || self.0.borrow_mut().add_each(&packed))
    }

    fn _contains_each(&self, items: &Bound<PyList>) -> PyResult<Vec<bool>> {
        let packed = pack(items)?;
        raising(items.py(), || self.0.borrow().contains_each(&packed))
    }

    fn _run<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        options: &[u8],
    ) -> PyResult<Bound<'py, PyDict>> {
        dict(py, raising(py, || self.0.borrow().run(method, Options::unpack(options)))?)
    }
}
