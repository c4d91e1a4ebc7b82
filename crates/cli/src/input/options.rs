//! The options that say where the input comes from, and where in it the items are.

use std::ffi::OsString;
use std::num::NonZeroUsize;

use anyhow::ensure;
use encoding_rs::Encoding;

/// The input options that `load`, `check`, `build` and `query` share.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Input (default: one item a line)", about = None, long_about = None)]
#[group(skip)]
pub struct Options {
    /// Read the output of this shell command, and fail if the command fails
    #[arg(long, value_name = "COMMAND")]
    pub exec: Option<OsString>,
    /// Take the names in a block list, or take lines even if they look like something else
    #[arg(long, ignore_case = true, conflicts_with_all = ["column", "json"])]
    pub format: Option<Format>,
    /// Take this column of a table: a name in its header, or a number from 1
    #[arg(long, value_name = "NAME|NUMBER", value_parser = column)]
    pub column: Option<Column>,
    /// What separates the columns; `blank` is runs of spaces and tabs [default: , ; | or tab]
    #[arg(long, value_name = "CHAR|blank", requires = "column", value_parser = delimiter)]
    pub delimiter: Option<Delimiter>,
    /// With a column's number: the first row is a header
    #[arg(long, requires = "column")]
    pub header: bool,
    /// Whether quotes enclose fields, as in CSV, or are ordinary text [default: by the delimiter]
    #[arg(long, value_name = "csv|none", requires = "column", hide_possible_values = true)]
    pub quotes: Option<Quotes>,
    /// Take this field of each JSON object; user.phone reaches inside, and . takes whole values
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["column", "delimiter", "header"])]
    pub json: Option<String>,
    /// Drop a comment: this text, at the start of a line or after white space, and all after it
    #[arg(long, value_name = "PREFIX", value_parser = comment, allow_hyphen_values = true)]
    pub comment: Option<String>,
    /// Take items exactly as they are, with no trimming and no refusal for how they look
    #[arg(long)]
    pub verbatim: bool,
    /// The encoding of a file without a byte-order mark, such as gbk [default: utf-8]
    #[arg(long, value_name = "LABEL", value_parser = Options::encoding_named)]
    pub encoding: Option<&'static Encoding>,
}

/// A kind of file that needs no column or field to be named.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Lines,
    Hosts,
    Adblock,
    Dnsmasq,
    Unbound,
}

/// How a table's column is chosen.
#[derive(Clone)]
pub enum Column {
    Name(String),
    Number(NonZeroUsize),
}

/// What separates the fields of a table's row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blank,
}

/// What a quote at the start of a field means.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Quotes {
    Csv,
    None,
}

impl Options {
    /// Looks up an encoding by any of its WHATWG labels.
    pub fn encoding_named(label: &str) -> Result<&'static Encoding, &'static str> {
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or("no such encoding; try utf-8, utf-16le, gbk, shift_jis or windows-1252")
    }

    /// Refuses the combinations that depend on an option's value, which clap cannot express.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.verbatim || matches!(self.format, None | Some(Format::Lines)),
            "--verbatim cannot be used with the --format of a block list"
        );
        ensure!(
            self.quotes != Some(Quotes::Csv) || self.delimiter != Some(Delimiter::Blank),
            "--quotes csv cannot be used with --delimiter blank; try --delimiter ' '"
        );
        Ok(())
    }
}

fn column(text: &str) -> Result<Column, &'static str> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let text = text.trim();
    match text.strip_prefix("name:") {
        Some(name) if !name.is_empty() && is_digits(name) => Ok(Column::Name(name.to_owned())),
        _ if is_digits(text) => {
            text.parse().map(Column::Number).map_err(|_| "give a name, or a number from 1")
        }
        _ => Ok(Column::Name(text.to_owned())),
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
