//! Why bulk data is refused whole.

/// Why bulk data was refused. Its text never quotes the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BulkError {
    #[error(
        "line {line} is not {encoding} text; name the encoding with ENCODING (such as gbk or \
         windows-1252), or use WIDTH for binary records"
    )]
    Undecodable { line: usize, encoding: &'static str },
    #[error("the data is a {0} file and not text; unpack it, or load it with the bloomline tool")]
    Archive(&'static str),
    #[error("line {line} is longer than {limit} bytes once decoded; send such items as UTF-8")]
    LongLine { line: usize, limit: usize },
    #[error(
        "the data ends in a torn record: its {len} bytes are no multiple of WIDTH {width}; check \
         the width, and that no newline was appended"
    )]
    TornRecord { len: usize, width: usize },
    #[error(
        "the data ends in a torn record, which starts at byte {start}; a PACKED record is a 4-byte \
         little-endian length and that many bytes"
    )]
    TornPacked { start: usize },
    #[error("memory ran out while decoding the data; send smaller pieces")]
    OutOfMemory,
}

impl BulkError {
    /// Advice about encodings would mislead whoever sent a compressed file.
    pub(super) fn given(self, data: &[u8]) -> Self {
        const MARKS: [(&[u8], &str); 5] = [
            (b"\x1f\x8b", "gzip"),
            (b"\x28\xb5\x2f\xfd", "zstd"),
            (b"PK\x03\x04", "zip"),
            (b"\xfd7zXZ", "xz"),
            (b"BZh91AY", "bzip2"),
        ];
        match (self, MARKS.iter().find(|(mark, _)| data.starts_with(mark))) {
            (Self::Undecodable { .. }, Some((_, name))) => Self::Archive(name),
            _ => self,
        }
    }
}
