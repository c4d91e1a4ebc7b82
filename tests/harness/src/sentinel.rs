//! Sentinels that watch a primary and its replicas.
