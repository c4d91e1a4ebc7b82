//! The client library, against real servers.

mod connection;
mod fork;
mod library;
mod mirrors;
mod model;
mod replace;
mod shards;
mod support;
