//! Bloomline's filters, sketches and stored formats. Nothing here knows Redis.

#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod codec;
#[doc(hidden)]
pub mod filter;
#[doc(hidden)]
pub mod sketch;
