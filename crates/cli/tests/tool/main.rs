//! The `bloomline` program, against real servers.

mod connections;
mod failures;
mod files;
mod first_load;
mod guards;
mod input;
mod interruptions;
mod list;
mod load;
mod moving;
mod refusals;
mod replace;
mod run;
mod tls;
mod writers;
