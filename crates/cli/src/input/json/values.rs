//! Rewrites a JSON array, or a series of indented objects, as one value a line.
//!
//! The values can then be parsed in parallel like any other JSON lines, and memory does not grow
//! with the array. This only finds where each value ends. `serde_json` checks the values.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::input::text::first_line;

/// Returns whether the JSON that begins with `start` is something other than one value a line.
pub fn spans_lines(start: &[u8]) -> bool {
    match start.trim_ascii_start() {
        [b'[', ..] => true,
        text @ [b'{', ..] => {
            let line = first_line(text).0;
            let parsed = serde_json::from_slice::<serde::de::IgnoredAny>(line);
            line.len() < text.len() && parsed.is_err_and(|why| why.is_eof())
        }
        _ => false,
    }
}

/// Where the scanner is in the document.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    InArray,
    AfterArray,
    /// In a series of objects with no array around them.
    InSeries,
}

#[derive(Default)]
struct Scanner {
    place: Place,
    /// How many brackets and braces are open in the current value.
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
    /// Whether the current value has begun.
    has_value: bool,
    /// Whether white space has been passed since the last byte that was written.
    has_space: bool,
}

impl Scanner {
    /// Takes the next byte of the document.
    #[inline]
    fn push(&mut self, byte: u8, out: &mut Vec<u8>) -> Result<(), &'static str> {
        if self.is_in_string {
            if matches!(byte, b'\r' | b'\n') {
                return Err("a JSON string is not closed on its line");
            }
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            out.push(byte);
            return Ok(());
        }
        match (byte, self.place) {
            (b' ' | b'\t' | b'\r' | b'\n', _) => self.has_space = true,
            (b'[', Place::Start) => self.place = Place::InArray,
            (_, Place::AfterArray) => return Err("the JSON array is followed by more text"),
            (b',', Place::InArray) if self.depth == 0 && !self.has_value => {
                return Err("the JSON array has a comma with no value before it");
            }
            (b',', Place::InArray) if self.depth == 0 => self.end_value(out),
            (b']', Place::InArray) if self.depth == 0 => {
                self.end_value(out);
                self.place = Place::AfterArray;
            }
            _ => self.push_in_value(byte, out),
        }
        Ok(())
    }

    fn push_in_value(&mut self, byte: u8, out: &mut Vec<u8>) {
        if self.place == Place::Start {
            self.place = Place::InSeries;
        }
        // One space is kept, so that two numbers with no comma between them do not become one.
        if std::mem::take(&mut self.has_space) && self.has_value {
            out.push(b' ');
        }
        out.push(byte);
        self.has_value = true;
        match byte {
            b'"' => self.is_in_string = true,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => {
                self.depth = self.depth.saturating_sub(1);
                if self.depth == 0 && self.place == Place::InSeries {
                    self.end_value(out);
                }
            }
            _ => {}
        }
    }

    fn end_value(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.has_value) {
            out.push(b'\n');
        }
    }
}

/// A reader that gives the values of a JSON document, one a line.
pub struct OnePerLine<R> {
    json: BufReader<R>,
    scanner: Scanner,
    lines: Cursor<Vec<u8>>,
    /// An error to report once `lines` has been read, so that it names the right value.
    fault: Option<&'static str>,
}

impl<R: Read> OnePerLine<R> {
    pub fn new(json: R) -> Self {
        let json = BufReader::with_capacity(64 << 10, json);
        Self { json, scanner: Scanner::default(), lines: Cursor::default(), fault: None }
    }
}

impl<R: Read> Read for OnePerLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.lines.fill_buf()?.is_empty() {
            if let Some(cause) = self.fault {
                return Err(io::Error::other(cause));
            }
            let bytes = self.json.fill_buf()?;
            if bytes.is_empty() && self.scanner.place == Place::InArray {
                return Err(io::Error::other("the JSON array is not closed, so it was cut short"));
            } else if bytes.is_empty() {
                break;
            }
            self.lines.set_position(0);
            let lines = self.lines.get_mut();
            lines.clear();
            self.fault = bytes.iter().try_for_each(|&byte| self.scanner.push(byte, lines)).err();
            let len = bytes.len();
            self.json.consume(len);
        }
        self.lines.read(buffer)
    }
}
