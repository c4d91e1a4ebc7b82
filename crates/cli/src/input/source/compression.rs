//! Unpacks gzip and zstd. A file in either format may be several parts joined together, and tape
//! and block devices pad it with zeros.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// The window of `zstd --long=31`, which is the largest that zstd itself writes.
const MAX_ZSTD_WINDOW: u64 = 1 << 31;

fn damaged(format: &str, why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the {format} data is damaged or cut short ({why})"))
}

fn followed_by_other_data(format: &str) -> io::Error {
    io::Error::other(format!("the {format} data is followed by something that is not {format}"))
}

/// Skips zeros, and returns the next byte without taking it.
fn skip_padding(bytes: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        let buffer = bytes.fill_buf()?;
        match buffer.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(buffer.first().copied()),
            zeros => bytes.consume(zeros),
        }
    }
}

/// A reader for a gzip file. It holds the decoder of the current member, until the file ends.
pub struct Gzip<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Gzip<R> {
    pub fn new(bytes: R) -> Self {
        Self(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))))
    }
}

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer).map_err(|why| damaged("gzip", why))?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            self.0 = match skip_padding(member.get_mut())? {
                Some(0x1f) => self.0.take().map(|member| GzDecoder::new(member.into_inner())),
                Some(_) => return Err(followed_by_other_data("gzip")),
                None => None,
            };
        }
        Ok(0)
    }
}

/// A reader for a zstd file. `ruzstd` decodes one frame, and leaves the checksum and any further
/// frames to its caller.
pub struct Zstd<R> {
    bytes: BufReader<R>,
    frame: FrameDecoder,
}

impl<R: Read> Zstd<R> {
    pub fn new(bytes: R) -> Self {
        let mut frame = FrameDecoder::new();
        frame.set_max_window_size(MAX_ZSTD_WINDOW);
        Self { bytes: BufReader::new(bytes), frame }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        use FrameDecoderError::{
            DictNotProvided, ReadFrameHeaderError as Header, WindowSizeTooBig,
        };
        match self.frame.reset(&mut self.bytes) {
            Ok(()) => Ok(()),
            Err(Header(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                match io::copy(&mut self.bytes.by_ref().take(length.into()), &mut io::sink())? {
                    skipped if skipped == u64::from(length) => Ok(()),
                    _ => Err(damaged("zstd", "a frame ends early")),
                }
            }
            Err(Header(ReadFrameHeaderError::BadMagicNumber(_))) => {
                Err(followed_by_other_data("zstd"))
            }
            Err(WindowSizeTooBig { .. }) => {
                Err(io::Error::other("the zstd data needs a window larger than the limit of 2 GiB"))
            }
            Err(DictNotProvided { .. }) => Err(io::Error::other(
                "the zstd data needs a dictionary; unpack it with zstd -dc -D DICTIONARY",
            )),
            Err(why) => Err(damaged("zstd", why)),
        }
    }
}

impl<R: Read> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.bytes, one).map_err(|it| damaged("zstd", it))?;
                continue;
            }
            let stored = self.frame.get_checksum_from_data();
            if stored.is_some() && stored != self.frame.get_calculated_checksum() {
                return Err(damaged("zstd", "the checksum does not match"));
            } else if skip_padding(&mut self.bytes)?.is_none() {
                break;
            }
            self.start_frame()?;
        }
        self.frame.read(buffer)
    }
}
