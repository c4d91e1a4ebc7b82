//! Mirrors: copies of a Bloom filter in this process, which the server keeps current.
//!
//! docs/mirrors.md has the promises, and docs/protocols.md the commands. Each file uses only those
//! below it in this table.
//!
//! | File | Job |
//! |---|---|
//! | `handle` | The public calls, and asking the server when no copy can answer |
//! | `running` | Starting and closing, also in a forked child |
//! | `follower` | The thread that polls one node |
//! | `threads` | Starting those threads, and passing shards between them |
//! | `shard` | Loading one key and keeping its copy current |
//! | `shared`, `copies` | What the handle and the threads share; what lookups read |
//! | `snapshot`, `protocol` | Commands and replies |
//! | `lock`, `clock`, `thread_number` | What makes a lookup cheap |

mod clock;
mod copies;
mod follower;
mod handle;
mod lock;
mod protocol;
mod running;
mod shard;
mod shared;
mod snapshot;
mod thread_number;
mod threads;

pub use handle::{Mirror, MirrorOptions, MirrorStats};
