//! The settings that more than one family falls back on.

pub use crate::server::format::{configured as configured_format, in_force as format};
use crate::server::settings::{Setting, Type};

pub static ERROR_RATE: Setting =
    Setting::new("bf-error-rate", 0.01f64.to_bits(), Type::Rate).also("ERROR_RATE");
pub static INITIAL_SIZE: Setting =
    Setting::new("bf-initial-size", 100, Type::Integer(1, 1 << 30)).also("INITIAL_SIZE");
