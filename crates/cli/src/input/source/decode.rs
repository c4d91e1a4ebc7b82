//! Converts text in another encoding to UTF-8. Malformed bytes are an error, because a replacement
//! character in their place would make an item that nobody ever looks up.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

/// How many bytes are decoded at a time.
const STEP: usize = 64 << 10;

/// Returns the message for bytes that are not valid in `encoding`.
pub fn wrong_encoding(encoding: &'static Encoding) -> String {
    format!(
        "this is not {} text; name the encoding with --encoding, such as gbk, windows-1252 or \
         utf-16le",
        encoding.name()
    )
}

/// A reader that gives UTF-8.
pub struct Decoded<R> {
    bytes: BufReader<R>,
    decoder: Decoder,
    text: Cursor<Vec<u8>>,
    /// Whether the end or malformed bytes follow `text`, once that is known.
    end: Option<DecoderResult>,
}

impl<R: Read> Decoded<R> {
    pub fn new(bytes: R, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        let bytes = BufReader::with_capacity(STEP, bytes);
        Self { bytes, decoder, text: Cursor::default(), end: None }
    }

    fn refill(&mut self) -> io::Result<()> {
        let (bytes, text) = (self.bytes.fill_buf()?, self.text.get_mut());
        let is_last = bytes.is_empty();
        text.resize(STEP, 0);
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
        text.truncate(written);
        self.text.set_position(0);
        self.bytes.consume(read);
        if is_last || matches!(result, DecoderResult::Malformed(..)) {
            self.end = Some(result);
        }
        Ok(())
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            match self.end {
                None => self.refill()?,
                Some(DecoderResult::Malformed(..)) => {
                    return Err(io::Error::other(wrong_encoding(self.decoder.encoding())));
                }
                Some(_) => break,
            }
        }
        self.text.read(buffer)
    }
}
