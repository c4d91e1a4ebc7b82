//! The sketches, a folder for each.
