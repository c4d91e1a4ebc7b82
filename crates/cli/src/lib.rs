//! The `bloomline` tool.
