//! The `bloomline` program, against real servers.

mod connections;
mod failures;
mod files;
mod input;
mod list;
mod load;
mod moving;
mod replace;
mod run;
mod tls;
