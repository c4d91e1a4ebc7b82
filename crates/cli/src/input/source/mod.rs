//! Opens a file, a pipe or a command's output as UTF-8 text.

mod command;
mod compression;
mod decode;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use command::Running;
use compression::{Gzip, Zstd};
use decode::Decoded;
pub use decode::wrong_encoding;
use encoding_rs::{Encoding, UTF_8};
use indicatif::ProgressBar;

pub type Stream = Box<dyn Read + Send>;

const SPREADSHEET: &str = "a spreadsheet in its own format; export it as CSV";
/// The first bytes of formats that would otherwise be refused as text in the wrong encoding.
const UNREADABLE: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a spreadsheet or a ZIP archive; export it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", SPREADSHEET),
    (b"PAR1\x15", "a Parquet file; export the column as CSV"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it through xzcat"),
    (b"BZh91AY&SY", "compressed with bzip2; pipe it through bzcat"),
    (bloomline_core::codec::file::MAGIC, "a filter file, not a list; see `push` and `query`"),
];

enum Origin {
    StandardInput,
    Path(PathBuf),
    Command(OsString),
}

/// One file, pipe or command.
pub struct Source {
    origin: Origin,
    /// The size, which is `None` for a pipe or a command.
    bytes: Option<u64>,
    /// For input that cannot be opened again by name: a file that has it, and where it starts.
    kept: Option<(File, u64)>,
}

fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

impl Source {
    /// Looks up a path, or standard input for `-`, without reading from it.
    pub fn at(path: PathBuf) -> Result<Self> {
        if path == Path::new("-") {
            let mut file = standard_input()?;
            let metadata = file.metadata()?;
            let bytes = metadata.is_file().then_some(metadata.len());
            let start = bytes.map(|_| file.stream_position()).transpose()?;
            let kept = start.map(|start| (file, start));
            return Ok(Self { origin: Origin::StandardInput, bytes, kept });
        }
        let metadata = fs::metadata(&path).with_context(|| path.display().to_string())?;
        ensure!(!metadata.is_dir(), "{} is a folder; name the files in it", path.display());
        let bytes = metadata.is_file().then_some(metadata.len());
        Ok(Self { origin: Origin::Path(path), bytes, kept: None })
    }

    /// Makes a source for a shell command, which starts when the source is first opened.
    pub fn command(command: OsString) -> Self {
        Self { origin: Origin::Command(command), bytes: None, kept: None }
    }

    /// Returns a name for messages. A command is not shown, since it may hold a password.
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::StandardInput => "standard input".to_owned(),
            Origin::Path(path) => path.display().to_string(),
            Origin::Command(_) => "--exec".to_owned(),
        }
    }

    /// Returns the file's extension in lower case, such as `csv` for `list.csv.gz`.
    pub fn extension(&self) -> String {
        let Origin::Path(path) = &self.origin else { return String::new() };
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut extensions = name.split('.').skip(1).filter(|it| !matches!(*it, "gz" | "zst"));
        extensions.by_ref().last().unwrap_or_default().to_owned()
    }

    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }

    pub fn is_pipe(&self) -> bool {
        self.bytes.is_none()
    }

    /// Returns the text, and the command that writes it if one was started.
    ///
    /// With `keep`, a pipe's data is copied to a temporary file, from which the next call reads.
    pub fn open(
        &mut self,
        keep: bool,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
    ) -> Result<(Stream, Option<Running>)> {
        let (raw, command) = self.raw(keep)?;
        let unpacked = unpacked(Box::new(progress.wrap_read(raw)));
        Ok((decoded(unpacked, encoding.unwrap_or(UTF_8))?, command))
    }

    fn raw(&mut self, keep: bool) -> Result<(Stream, Option<Running>)> {
        if let Some((file, start)) = &mut self.kept {
            file.seek(SeekFrom::Start(*start))?;
            return Ok((Box::new(file.try_clone()?), None));
        }
        let (stream, command): (Stream, _) = match &self.origin {
            Origin::StandardInput => (Box::new(standard_input()?), None),
            Origin::Path(path) => (Box::new(File::open(path)?), None),
            Origin::Command(command) => {
                let (output, running) = command::start(command).context("cannot start sh")?;
                (Box::new(output), Some(running))
            }
        };
        if !(keep && self.is_pipe()) {
            return Ok((stream, command));
        }
        let copy = tempfile::tempfile().map_err(cannot_keep)?;
        self.kept = Some((copy.try_clone()?, 0));
        Ok((Box::new(Tee { pipe: stream, copy }), command))
    }
}

/// A reader that copies all that it reads to a file.
struct Tee {
    pipe: Stream,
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

/// A reader that only reports an error that was met earlier.
struct Failed(io::Error);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

/// Returns up to `len` bytes from the start of a stream, and the whole stream.
///
/// An error is left in the stream, so that whoever reads up to it can name its line.
pub fn peek(mut stream: Stream, len: usize) -> (Vec<u8>, Stream) {
    let mut start = Vec::new();
    let rest: Stream = match stream.by_ref().take(len as u64).read_to_end(&mut start) {
        Ok(read) if read == len => stream,
        // A terminal would wait for more if it were read again after its end.
        Ok(_) => Box::new(io::empty()),
        Err(why) => Box::new(Failed(why)),
    };
    (start.clone(), Box::new(Cursor::new(start).chain(rest)))
}

fn unpacked(stream: Stream) -> Stream {
    let (start, stream) = peek(stream, 4);
    match start[..] {
        [0x1f, 0x8b, ..] => Box::new(Gzip::new(stream)),
        // The second is a skippable frame, with which `pzstd` begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(Zstd::new(stream)),
        _ => stream,
    }
}

fn decoded(stream: Stream, encoding: &'static Encoding) -> Result<Stream> {
    let (start, mut stream) = peek(stream, 16);
    if let Some((_, what)) = UNREADABLE.iter().find(|(magic, _)| start.starts_with(magic)) {
        bail!("this is {what}");
    }
    let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((encoding, 0));
    stream.read_exact(&mut [0; 3][..mark])?;
    Ok(if encoding == UTF_8 { stream } else { Box::new(Decoded::new(stream, encoding)) })
}
