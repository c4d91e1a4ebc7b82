//! Tests against real servers on loopback. `tests/harness` says which server and module they use.
//!
//! Ignored tests need something from outside, or minutes; the Makefile has a target for each.

mod acl;
mod bloom;
mod bulk;
mod citizen;
mod cluster;
mod counting;
mod cuckoo;
mod defaults;
mod defrag;
mod dump;
mod examples;
mod faults;
mod fixtures;
mod format;
mod frozen;
mod guards;
mod hashed;
mod histories;
mod kinds;
mod limits;
mod merge;
mod mirrors;
mod monitoring;
mod out_of_memory;
mod peer;
mod persistence;
mod rebuild;
mod recordings;
mod replace;
mod replication;
mod settings;
mod shared_verbs;
mod sketches;
mod unsized_filters;
mod upstream;
mod waiting;
mod window;
