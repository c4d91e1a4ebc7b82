//! The options that say where in a file the items are.

use std::num::NonZeroUsize;

use encoding_rs::Encoding;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Input (default: one item a line)")]
#[group(skip)]
pub struct Options {
    /// Take this column of a table: a name in its header, or a number from 1
    #[arg(long, value_name = "NAME|NUMBER", value_parser = column)]
    pub column: Option<Column>,
    /// What parts the columns, where `blank` is runs of spaces and tabs [default: , ; | or tab]
    #[arg(long, value_name = "CHAR|blank", requires = "column", value_parser = delimiter)]
    pub delimiter: Option<Delimiter>,
    /// With a column's number: the first row is a header
    #[arg(long, requires = "column")]
    pub header: bool,
    /// Take this field of the JSON object on each line; user.phone reaches into an object
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["column", "delimiter", "header"])]
    pub json: Option<String>,
    /// Drop the rest of a line from this text on
    #[arg(long, value_name = "PREFIX", value_parser = comment, allow_hyphen_values = true)]
    pub comment: Option<String>,
    /// Of a file without a byte-order mark, such as gbk or windows-1252 [default: utf-8]
    #[arg(long, value_name = "LABEL", value_parser = Options::encoding_named)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Clone)]
pub enum Column {
    Name(String),
    Number(NonZeroUsize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delimiter {
    Byte(u8),
    Blank,
}

impl Options {
    pub fn encoding_named(label: &str) -> Result<&'static Encoding, &'static str> {
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or("no such encoding; try utf-8, utf-16le, gbk, shift_jis or windows-1252")
    }
}

fn column(text: &str) -> Result<Column, &'static str> {
    match text.trim() {
        digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits.parse().map(Column::Number).map_err(|_| "give a name, or a number from 1")
        }
        name => Ok(Column::Name(name.to_owned())),
    }
}

fn delimiter(text: &str) -> Result<Delimiter, &'static str> {
    match text.as_bytes() {
        b"blank" => Ok(Delimiter::Blank),
        b"tab" | b"\\t" => Ok(Delimiter::Byte(b'\t')),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(Delimiter::Byte(byte)),
        _ => Err("give one ASCII character other than a quote, or `tab`, or `blank`"),
    }
}

fn comment(text: &str) -> Result<String, &'static str> {
    match text.trim().is_empty() {
        true => Err("give the text that starts a comment, such as '#'"),
        false => Ok(text.to_owned()),
    }
}
