//! The elastic table: a set of fingerprints that grows a page at a time.
