//! The direct path for `text in filter`.
//!
//! PyO3's bookkeeping around a call is a large part of a lookup's time. So each class gets a subclass
//! whose slot for `in` is a plain C function. That answers the usual case, and leaves every other item
//! and every error to the class's own `__contains__`.

use std::ffi::{CStr, c_int, c_void};
use std::{ptr, slice};

use bloomline_bindings::catch_panic;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::{PyClass, ffi};

/// A class that has `__contains__`, and can often answer it at once.
pub trait Lookup: PyClass<Frozen = True> + Sync {
    /// The full name of the subclass.
    const SUBCLASS: &CStr;

    /// Returns the answer, or `None` if that would take waiting or is an error.
    fn try_contains(&self, item: &[u8]) -> Option<bool>;
}

/// Makes the subclass of `T` that has the direct path. Subclasses in Python inherit its slot.
pub fn subclass<T: Lookup>(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_sq_contains, pfunc: contains::<T> as *mut c_void },
        ffi::PyType_Slot { slot: 0, pfunc: ptr::null_mut() },
    ];
    let mut spec = ffi::PyType_Spec {
        name: T::SUBCLASS.as_ptr(),
        basicsize: 0,
        itemsize: 0,
        flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE) as _,
        slots: slots.as_mut_ptr(),
    };
    let base = py.get_type::<T>();
    // SAFETY: the slots end with a zero, the name is static, and a size of 0 keeps the base's layout.
    unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr()))
    }
}

unsafe extern "C" fn contains<T: Lookup>(
    object: *mut ffi::PyObject,
    item: *mut ffi::PyObject,
) -> c_int {
    // SAFETY: Python calls a slot with its lock held, and with an instance of the slot's class. The
    // UTF-8 of a string lives as long as the string.
    unsafe {
        let py = Python::assume_attached();
        if ffi::PyUnicode_CheckExact(item) != 0 {
            let mut length = 0;
            let text = ffi::PyUnicode_AsUTF8AndSize(item, &mut length);
            if text.is_null() {
                ffi::PyErr_Clear();
            } else {
                let text = slice::from_raw_parts(text.cast(), length as usize);
                let object = Borrowed::from_ptr(py, object).cast_unchecked::<T>();
                if let Ok(Some(is_present)) = catch_panic(|| Ok(object.get().try_contains(text))) {
                    return is_present.into();
                }
            }
        }
        let general = ffi::PyType_GetSlot(T::type_object_raw(py), ffi::Py_sq_contains);
        std::mem::transmute::<*mut c_void, ffi::objobjproc>(general)(object, item)
    }
}
