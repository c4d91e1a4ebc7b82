//! The client library, against real servers.

mod connection;
mod library;
mod mirrors;
mod support;
