//! A file or a pipe, opened as UTF-8 text.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::decode::Decoded;
use super::zstd::Frames;

pub type Stream = Box<dyn Read + Send>;

const SPREADSHEET: &str = "a spreadsheet in its own format; export it as CSV";
/// Formats that would otherwise be refused as text in the wrong encoding.
const UNREADABLE: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a spreadsheet or a ZIP archive; export it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", SPREADSHEET),
    (b"PAR1\x15", "a Parquet file; export the column as CSV"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it through xzcat"),
    (b"BZh91AY&SY", "compressed with bzip2; pipe it through bzcat"),
    (bloomline_core::codec::file::MAGIC, "a filter file, not a list; see `push` and `query`"),
];

pub struct Source {
    /// None for standard input.
    path: Option<PathBuf>,
    /// None for a pipe.
    bytes: Option<u64>,
    /// What cannot be opened again by its name, and where in the file it starts.
    kept: Option<(File, u64)>,
}

fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

impl Source {
    pub fn at(path: PathBuf) -> Result<Self> {
        if path == Path::new("-") {
            let mut file = standard_input()?;
            let metadata = file.metadata()?;
            let bytes = metadata.is_file().then_some(metadata.len());
            let start = bytes.map(|_| file.stream_position()).transpose()?;
            return Ok(Self { path: None, bytes, kept: start.map(|start| (file, start)) });
        }
        let metadata = fs::metadata(&path).with_context(|| path.display().to_string())?;
        ensure!(!metadata.is_dir(), "{} is a folder; name the files in it", path.display());
        let bytes = metadata.is_file().then_some(metadata.len());
        Ok(Self { path: Some(path), bytes, kept: None })
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("standard input".to_owned(), |path| path.display().to_string())
    }

    /// In lower case, and `csv` for `list.csv.gz`.
    pub fn extension(&self) -> String {
        let name = self.path.as_deref().and_then(Path::file_name).unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let mut extensions = name.split('.').skip(1).filter(|it| !matches!(*it, "gz" | "zst"));
        extensions.by_ref().last().unwrap_or_default().to_owned()
    }

    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }

    pub fn is_pipe(&self) -> bool {
        self.bytes.is_none()
    }

    /// With `again`, what is read from a pipe is kept in a temporary file for the next call.
    pub fn open(
        &mut self,
        again: bool,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
    ) -> Result<Stream> {
        let raw = Box::new(progress.wrap_read(self.raw(again)?));
        decoded(unpacked(raw)?, encoding.unwrap_or(UTF_8))
    }

    fn raw(&mut self, again: bool) -> Result<Stream> {
        if let Some((file, start)) = &mut self.kept {
            file.seek(SeekFrom::Start(*start))?;
            return Ok(Box::new(file.try_clone()?));
        }
        let file = self.path.as_ref().map_or_else(standard_input, File::open)?;
        if !(again && self.is_pipe()) {
            return Ok(Box::new(file));
        }
        let copy = tempfile::tempfile().map_err(cannot_keep)?;
        self.kept = Some((copy.try_clone()?, 0));
        Ok(Box::new(Tee { pipe: file, copy }))
    }
}

struct Tee {
    pipe: File,
    copy: File,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.pipe.read(buffer)?;
        self.copy.write_all(&buffer[..len]).map_err(cannot_keep)?;
        Ok(len)
    }
}

fn cannot_keep(why: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot keep a copy while counting the items ({why}); give --capacity, or set TMPDIR"
    ))
}

/// The first bytes of a stream, and all of it.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

fn unpacked(stream: Stream) -> Result<Stream> {
    let (start, stream) = peek(stream)?;
    Ok(match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Unpacking("gzip", MultiGzDecoder::new(stream))),
        // The second is a skippable frame, with which `pzstd` begins.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Unpacking("zstd", Frames::new(stream)))
        }
        _ => stream,
    })
}

/// Says which format an error is about.
struct Unpacking<R>(&'static str, R);

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cause = |why| format!("the {} data is damaged or cut short ({why})", self.0);
        self.1.read(buffer).map_err(|why| io::Error::new(why.kind(), cause(why)))
    }
}

fn decoded(stream: Stream, encoding: &'static Encoding) -> Result<Stream> {
    let (start, mut stream) = peek(stream)?;
    if let Some((_, what)) = UNREADABLE.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("this is {what}");
    }
    let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((encoding, 0));
    stream.read_exact(&mut [0; 3][..mark])?;
    Ok(if encoding == UTF_8 { stream } else { Box::new(Decoded::new(stream, encoding)) })
}
