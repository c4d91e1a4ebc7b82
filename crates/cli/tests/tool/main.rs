//! The `bloomline` program, against real servers.

mod connections;
mod files;
mod list;
mod load;
mod moving;
mod replace;
mod run;
