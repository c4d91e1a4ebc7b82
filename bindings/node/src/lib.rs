//! The addon behind the package's classes. `lib/native.js` declares the same functions for JavaScript.

mod lookup;
mod pool;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use bloomline_bindings::{Error, Figures, Options, Remote, Standalone, StatValue, catch_panic};
use napi::bindgen_prelude::{BufferSlice, External, Object, ToNapiValue};
use napi::{Env, Result, sys};
use napi_derive::napi;

/// What a JavaScript object holds. A standalone filter never leaves its thread, so it needs no lock.
#[derive(Clone)]
pub enum Handle {
    Remote(Arc<Remote>),
    Standalone(Rc<RefCell<Standalone>>),
}

/// The result of a call, before it becomes a JavaScript value.
pub enum Reply {
    Remote(Remote),
    Figures(Figures),
    Flags(Vec<bool>),
    Bytes(Vec<u8>),
}

impl ToNapiValue for Reply {
    unsafe fn to_napi_value(raw: sys::napi_env, reply: Self) -> Result<sys::napi_value> {
        let env = Env::from_raw(raw);
        let buffer = |bytes: Vec<u8>| BufferSlice::copy_from(&env, bytes);
        // SAFETY: the caller gives the environment of this thread.
        unsafe {
            match reply {
                Self::Remote(remote) => {
                    External::to_napi_value(raw, External::new(Handle::Remote(Arc::new(remote))))
                }
                Self::Figures(figures) => Object::to_napi_value(raw, object(&env, figures)?),
                Self::Flags(flags) => {
                    let bytes = flags.into_iter().map(u8::from).collect();
                    ToNapiValue::to_napi_value(raw, buffer(bytes)?)
                }
                Self::Bytes(bytes) => ToNapiValue::to_napi_value(raw, buffer(bytes)?),
            }
        }
    }
}

fn object(env: &Env, figures: Figures) -> Result<Object<'_>> {
    let mut object = Object::new(env)?;
    for (name, value) in figures {
        match value {
            StatValue::Count(count) => object.set(name, count as f64),
            StatValue::Rate(rate) => object.set(name, rate),
            StatValue::Flag(flag) => object.set(name, flag),
            StatValue::Text(text) => object.set(name, text),
        }?;
    }
    Ok(object)
}

fn thrown(error: Error) -> napi::Error {
    napi::Error::from_reason(error.to_string())
}

/// Makes a standalone filter.
#[napi]
pub fn standalone(method: String, options: &[u8]) -> Result<External<Handle>> {
    let filter = catch_panic(|| Standalone::open(&method, Options::unpack(options)));
    let filter = filter.map_err(thrown)?;
    let size = filter.size();
    Ok(External::new_with_size_hint(Handle::Standalone(Rc::new(RefCell::new(filter))), size))
}

/// Runs a method that does not wait for a server.
#[napi]
pub fn call_now(
    handle: &External<Handle>,
    method: String,
    options: &[u8],
    items: Option<&[u8]>,
) -> Result<Reply> {
    let call = || match &**handle {
        Handle::Remote(remote) => call_remote(Some(remote), &method, options, items),
        Handle::Standalone(filter) => {
            call_standalone(&mut filter.borrow_mut(), &method, options, items)
        }
    };
    catch_panic(call).map_err(thrown)
}

/// Runs a method on another thread, and returns a promise. Without a handle, it connects.
#[napi]
pub fn call_later<'env>(
    env: &'env Env,
    handle: Option<&External<Handle>>,
    method: String,
    options: &[u8],
    items: Option<&[u8]>,
) -> Result<Object<'env>> {
    let remote = match handle.map(|handle| &**handle) {
        Some(Handle::Remote(remote)) => Some(Arc::clone(remote)),
        Some(Handle::Standalone(_)) | None => None,
    };
    let (options, items) = (options.to_vec(), items.map(<[u8]>::to_vec));
    let (deferred, promise) = env.create_deferred()?;
    pool::run(Box::new(move || {
        let call = || call_remote(remote.as_deref(), &method, &options, items.as_deref());
        let reply = catch_panic(call);
        deferred.resolve(move |_| reply.map_err(thrown));
    }))
    .map_err(|why| thrown(Error::internal(format!("no thread could be started: {why}"))))?;
    Ok(promise)
}

fn call_remote(
    remote: Option<&Remote>,
    method: &str,
    options: &[u8],
    items: Option<&[u8]>,
) -> bloomline_bindings::Result<Reply> {
    let options = Options::unpack(options);
    let Some(remote) = remote else { return Remote::connect(options).map(Reply::Remote) };
    match (method, items) {
        (_, Some(items)) => remote.each(method, items, options).map(Reply::Flags),
        ("create" | "filter" | "replace" | "mirror", _) => {
            remote.open(method, options).map(Reply::Remote)
        }
        _ => remote.run(method).map(Reply::Figures),
    }
}

fn call_standalone(
    filter: &mut Standalone,
    method: &str,
    options: &[u8],
    items: Option<&[u8]>,
) -> bloomline_bindings::Result<Reply> {
    match (method, items) {
        ("add", Some(items)) => filter.add_each(items).map(Reply::Flags),
        ("contains_local", Some(items)) => filter.contains_each(items).map(Reply::Flags),
        ("to_bytes", _) => filter.to_bytes().map(Reply::Bytes),
        ("close", _) => {
            filter.close();
            Ok(Reply::Figures(Figures::new()))
        }
        _ => filter.run(method, Options::unpack(options)).map(Reply::Figures),
    }
}
