//! The direct path for one short item.
//!
//! Each argument and result that crosses Node-API costs about as much as a lookup. So this function has
//! none: JavaScript writes the item into a buffer that both sides know, and reads the answer from it.

use std::ffi::c_void;
use std::ptr;

use bloomline_bindings::catch_panic;
use napi::bindgen_prelude::{Buffer, External, Unknown};
use napi::{Env, Result, check_status, sys};
use napi_derive::napi;

use crate::Handle;

/// The answer that sends JavaScript to the general path, which can also report an error.
const NO_ANSWER: u8 = 2;

struct Bound {
    handle: Handle,
    /// Its first byte says whether to add, and then takes the answer. The second is the item's length.
    /// The item follows.
    scratch: Buffer,
}

/// Returns a function that adds or looks up the item in `scratch`.
#[napi]
pub fn bind<'env>(
    env: &'env Env,
    handle: &External<Handle>,
    scratch: Buffer,
) -> Result<Unknown<'env>> {
    let bound = Box::into_raw(Box::new(Bound { handle: Handle::clone(handle), scratch })).cast();
    let (env, mut function) = (env.raw(), ptr::null_mut());
    // SAFETY: `bound` lives until the function has been collected, when `free` is called.
    unsafe {
        let name = c"lookup".as_ptr();
        check_status!(sys::napi_create_function(env, name, 6, Some(call), bound, &mut function))?;
        let (no_hint, no_reference) = (ptr::null_mut(), ptr::null_mut());
        check_status!(sys::napi_add_finalizer(
            env,
            function,
            bound,
            Some(free),
            no_hint,
            no_reference
        ))?;
        Ok(Unknown::from_raw_unchecked(env, function))
    }
}

unsafe extern "C" fn call(env: sys::napi_env, info: sys::napi_callback_info) -> sys::napi_value {
    let mut data = ptr::null_mut();
    // SAFETY: the data is the `Bound` of this function. No JavaScript runs before the call returns, so
    // nothing else uses it or its buffer meanwhile.
    let Bound { handle, scratch } = unsafe {
        sys::napi_get_cb_info(
            env,
            info,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut data,
        );
        &mut *data.cast::<Bound>()
    };
    if let [answer, length, rest @ ..] = &mut scratch[..] {
        let found = catch_panic(|| {
            let item = &rest[..usize::from(*length)];
            match (&*handle, *answer != 0) {
                (Handle::Standalone(filter), false) => filter.borrow().contains(item).map(Some),
                (Handle::Standalone(filter), true) => filter.borrow_mut().add(item).map(Some),
                (Handle::Remote(remote), false) => Ok(remote.try_contains(item)),
                (Handle::Remote(_), true) => Ok(None),
            }
        });
        *answer = found.ok().flatten().map_or(NO_ANSWER, u8::from);
    }
    ptr::null_mut()
}

unsafe extern "C" fn free(_: sys::napi_env, bound: *mut c_void, _: *mut c_void) {
    // SAFETY: `bind` made this pointer from a box, and Node calls a finalizer once.
    drop(unsafe { Box::from_raw(bound.cast::<Bound>()) });
}
