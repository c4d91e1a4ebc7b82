//! Any history that a filter accepts can be saved and loaded.
