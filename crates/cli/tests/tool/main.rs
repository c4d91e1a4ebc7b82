//! The `bloomline` program, against real servers.

mod connections;
mod files;
mod input;
mod list;
mod load;
mod moving;
mod replace;
mod run;
