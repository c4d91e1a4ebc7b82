//! The base class of everything that talks to a server.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use bloomline_bindings::{Error, Options, Remote, catch_panic, interruptible};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::convert::{dict, exception, pack, raising, with_item};
use crate::lookup::Lookup;

/// A client, a filter on a server, a mirror or a replacement.
#[pyclass(name = "RemoteBase", module = "bloomline._native", frozen, subclass)]
pub struct PyRemote(ManuallyDrop<Remote>);

#[pymethods]
impl PyRemote {
    #[new]
    fn new(py: Python, parent: Option<&Self>, method: &str, options: &[u8]) -> PyResult<Self> {
        let options = Options::unpack(options);
        let open = || match parent {
            Some(parent) => parent.0.open(method, options),
            None => Remote::connect(options),
        };
        Ok(Self(ManuallyDrop::new(waiting(py, open)?)))
    }

    fn __contains__(&self, item: &Bound<PyAny>) -> PyResult<bool> {
        let py = item.py();
        with_item(item, |item| match raising(py, || Ok(self.0.try_contains(item)))? {
            Some(is_present) => Ok(is_present),
            None => self.ask(py, "contains", item),
        })
    }

    fn _one(&self, method: &str, item: &Bound<PyAny>) -> PyResult<bool> {
        with_item(item, |bytes| self.ask(item.py(), method, bytes))
    }

    fn _each(&self, method: &str, items: &Bound<PyList>, options: &[u8]) -> PyResult<Vec<bool>> {
        let packed = pack(items)?;
        waiting(items.py(), || self.0.each(method, &packed, Options::unpack(options)))
    }

    fn _run<'py>(&self, py: Python<'py>, method: &str) -> PyResult<Bound<'py, PyDict>> {
        dict(py, waiting(py, || self.0.run(method))?)
    }
}

impl Lookup for PyRemote {
    const SUBCLASS: &std::ffi::CStr = c"bloomline._native.Remote";

    #[inline(always)]
    fn try_contains(&self, item: &[u8]) -> Option<bool> {
        self.0.try_contains(item)
    }
}

impl PyRemote {
    #[inline(never)]
    fn ask(&self, py: Python, method: &str, item: &[u8]) -> PyResult<bool> {
        waiting(py, || self.0.one(method, item))
    }
}

/// A mirror or a replacement that was never closed talks to the server now, so other threads may run.
impl Drop for PyRemote {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this.
        let remote = unsafe { ManuallyDrop::take(&mut self.0) };
        Python::try_attach(|py| py.detach(|| drop(remote)));
    }
}

/// Runs a call while other threads may run. An exception of a signal handler, such as the
/// `KeyboardInterrupt` of Ctrl-C, ends the call and is raised in place of its result.
fn waiting<T: Send>(py: Python, call: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    let (result, interruption) = py.detach(|| {
        let interruption = Rc::new(Cell::new(None));
        let found = Rc::clone(&interruption);
        let should_stop = move || match Python::try_attach(|py| py.check_signals()) {
            Some(Err(exception)) => {
                found.set(Some(exception));
                true
            }
            Some(Ok(())) | None => false,
        };
        (catch_panic(|| interruptible(should_stop, call)), interruption.take())
    });
    match interruption {
        Some(exception) => Err(exception),
        None => result.map_err(|why| exception(py, why)),
    }
}
