//! A thin, safe layer over the module API, and the only place that touches it.
//!
//! It stands on `redis_module::raw` and not on that crate's wrappers, several of which abort the
//! server on input that users control. One binary loads on Redis 6.2 to 8 and on Valkey, so
//! whatever came after 6.2 is looked up with [`newer_api`] and left out where it is missing.

/// A function that every supported server has.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server has ", stringify!($name)))
    };
}

/// A function that older servers lack, as an `Option`.
macro_rules! newer_api {
    ($name:ident) => {
        // SAFETY: the server sets these pointers once, before any other code of the module runs.
        unsafe { redis_module::raw::$name }
    };
}

/// The name of a keyspace event, from its parts.
macro_rules! event {
    ($($part:expr),+) => {
        match std::ffi::CStr::from_bytes_with_nul(concat!($($part),+, "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => panic!("an event's name has no NUL"),
        }
    };
}

mod allocator;
mod background;
mod blocking;
mod call;
mod callbacks;
mod command;
mod config;
mod datatype;
mod declaration;
mod deferral;
mod dispatch;
mod docs;
mod error;
mod events;
mod fields;
mod followers;
pub mod format;
pub mod guards;
mod info;
mod key;
mod keyspace;
pub mod limits;
mod log;
pub mod metrics;
mod module;
pub mod number;
mod options;
mod replicate;
mod reply;
mod report;
mod rewrite;
pub mod settings;
mod topology;
mod upstream;
pub mod watch;

pub use allocator::ServerAllocator;
pub use call::Call;
pub use command::{Access, Keys, Param, ValueType};
pub use declaration::Declaration;
pub use deferral::{Preparation, any_waiting};
pub use error::{Error, Result, quoted};
pub(crate) use event;
pub use key::{Key, OtherKeys};
pub use limits::Limits;
pub use log::log;
pub use module::load;
pub use replicate::{MAX_TERMS, Term, Word};
pub use reply::Reply;

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Runs a callback. A panic must not unwind into the server, so it is logged and becomes `None`.
fn catch_panic<T>(callback: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(callback)).ok()
}

/// Text for the server, which would stop reading at a NUL and pass line breaks on to clients.
fn c_text(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace(['\0', '\r', '\n'], " ")).expect("no NUL")
}
