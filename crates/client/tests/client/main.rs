//! The client library, against real servers.

mod connection;
