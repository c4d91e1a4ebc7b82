//! A zstd file. `ruzstd` decodes one frame, and leaves the next ones and the checksum to its caller.

use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

pub struct Frames<R> {
    bytes: BufReader<R>,
    frame: FrameDecoder,
}

impl<R: Read> Frames<R> {
    pub fn new(bytes: R) -> Self {
        Self { bytes: BufReader::new(bytes), frame: FrameDecoder::new() }
    }

    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.bytes) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => match io::copy(&mut self.bytes.by_ref().take(length.into()), &mut io::sink())? {
                skipped if skipped == u64::from(length) => Ok(()),
                _ => Err(io::ErrorKind::UnexpectedEof.into()),
            },
            started => started.map_err(io::Error::other),
        }
    }
}

impl<R: Read> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.bytes, one).map_err(io::Error::other)?;
                continue;
            }
            let stored = self.frame.get_checksum_from_data();
            if stored.is_some() && stored != self.frame.get_calculated_checksum() {
                return Err(io::Error::other("the checksum does not match"));
            } else if self.bytes.fill_buf()?.is_empty() {
                break;
            }
            self.start_frame()?;
        }
        self.frame.read(buffer)
    }
}
