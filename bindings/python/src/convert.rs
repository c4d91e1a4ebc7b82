//! Python's values as items, and results as Python's values.

use bloomline_bindings::{Error, Figures, StatValue, catch_panic, items};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyInt, PyList, PyMemoryView, PyString};

/// How many items are packed between two checks for Ctrl-C.
const ITEMS_PER_SIGNAL_CHECK: usize = 1 << 16;

/// Calls `use_item` with the bytes of an item. Text is not copied, since Python keeps its UTF-8.
#[inline(always)]
pub fn with_item<T>(
    item: &Bound<PyAny>,
    use_item: impl FnOnce(&[u8]) -> PyResult<T>,
) -> PyResult<T> {
    let (mut digits, owned);
    let bytes = if let Ok(text) = item.cast_exact::<PyString>() {
        utf8(text)?
    } else if let Ok(bytes) = item.cast_exact::<PyBytes>() {
        bytes.as_bytes()
    } else if let Some(number) = item.cast_exact::<PyInt>().ok().and_then(|it| it.extract().ok()) {
        digits = itoa::Buffer::new();
        digits.format::<i64>(number).as_bytes()
    } else {
        owned = rare_item(item)?;
        &owned
    };
    use_item(bytes)
}

#[inline(always)]
fn utf8<'a>(text: &'a Bound<PyString>) -> PyResult<&'a [u8]> {
    text.to_str().map(str::as_bytes).map_err(|why| not_unicode(text.py(), why))
}

#[cold]
fn not_unicode(py: Python, why: PyErr) -> PyErr {
    let message = format!("the string is not valid Unicode: {}", why.value(py));
    exception(py, Error::invalid_argument(message))
}

/// Converts subclasses, mutable bytes, large integers, and those of libraries such as NumPy.
#[cold]
fn rare_item(item: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    let py = item.py();
    if let Ok(text) = item.cast::<PyString>() {
        return Ok(utf8(text)?.to_vec());
    }
    if item.is_instance_of::<PyBytes>()
        || item.is_instance_of::<PyByteArray>()
        || item.is_instance_of::<PyMemoryView>()
    {
        return Ok(PyByteArray::from(item)?.to_vec());
    }
    // A bool is an int to Python, but other languages would not find it under "1".
    if !item.is_instance_of::<PyBool>() {
        match py.import("operator")?.call_method1("index", (item,)) {
            Ok(number) => return Ok(utf8(&number.str()?)?.to_vec()),
            Err(why) if !why.is_instance_of::<PyTypeError>(py) => return Err(why),
            Err(_) => {}
        }
    }
    let message =
        format!("an item must be a str, an int or bytes, not {}", item.get_type().name()?);
    Err(exception(py, Error::invalid_type(message)))
}

/// Packs the items of a list. The copy stays valid while other threads run and change the list.
#[pyfunction]
pub fn pack(list: &Bound<PyList>) -> PyResult<Vec<u8>> {
    let py = list.py();
    let mut packed = Vec::with_capacity(list.len() * 16);
    for (index, item) in list.iter().enumerate() {
        with_item(&item, |item| items::push(&mut packed, item).map_err(|why| exception(py, why)))?;
        if index % ITEMS_PER_SIGNAL_CHECK == ITEMS_PER_SIGNAL_CHECK - 1 {
            py.check_signals()?;
        }
    }
    Ok(packed)
}

/// Returns figures as a dict.
pub fn dict(py: Python<'_>, figures: Figures) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in figures {
        match value {
            StatValue::Count(count) => dict.set_item(name, count),
            StatValue::Rate(rate) => dict.set_item(name, rate),
            StatValue::Flag(flag) => dict.set_item(name, flag),
            StatValue::Text(text) => dict.set_item(name, text),
        }?;
    }
    Ok(dict)
}

/// Runs a call that does not wait, and raises its error or its panic as an exception.
#[inline(always)]
pub fn raising<T>(py: Python, call: impl FnOnce() -> Result<T, Error>) -> PyResult<T> {
    catch_panic(call).map_err(|why| exception(py, why))
}

/// Returns the package's exception for an error.
#[cold]
pub fn exception(py: Python, error: Error) -> PyErr {
    py.import("bloomline._errors")
        .and_then(|errors| errors.call_method1("from_native", (error.to_string(),)))
        .map_or_else(|why| why, PyErr::from_value)
}
