//! What the user sees: results on standard output, messages and progress on standard error.

use std::ffi::OsString;
use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::{Error, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// The reader of the results has had enough, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct OutputClosed;

pub struct Output(BufWriter<StdoutLock<'static>>);

impl Output {
    pub fn open() -> Self {
        Self(BufWriter::new(io::stdout().lock()))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(output_error)
    }

    pub fn line(&mut self, line: impl Display) -> Result<()> {
        writeln!(self.0, "{line}").map_err(output_error)
    }

    pub fn close(mut self) -> Result<()> {
        self.0.flush().map_err(output_error)
    }
}

fn output_error(why: io::Error) -> Error {
    match why.kind() {
        io::ErrorKind::BrokenPipe => OutputClosed.into(),
        _ => Error::new(why).context("cannot write to standard output"),
    }
}

pub fn print(result: impl Display) -> Result<()> {
    let mut output = Output::open();
    output.line(result)?;
    output.close()
}

/// One line on standard error. Servers echo names in their errors, so it is escaped once more.
pub fn message(text: impl Display) {
    let mut line = String::new();
    for character in without_passwords(text.to_string()).chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    let _nowhere_to_report = writeln!(io::stderr(), "bloomline: {line}");
}

/// A URL in the wrong place comes back in a message as a key, a file or an unknown argument.
pub fn without_passwords(text: String) -> String {
    let words = std::env::args_os().map(OsString::into_string).filter_map(Result::ok);
    words.fold(text, |text, word| match word.split_once("://") {
        Some((_, rest)) if rest.contains('@') || rest.contains("pass=") => {
            text.replace(rest, "...").replace(quoted(rest).trim_matches('"'), "...")
        }
        _ => text,
    })
}

/// Any bytes, in quotes, with the escapes that `redis-cli` reads.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    let escape = |text: &mut String, bytes: &[u8]| _ = write!(text, "{}", bytes.escape_ascii());
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() || matches!(character, '"' | '\\') {
                true => escape(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes()),
                false => text.push(character),
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text + "\""
}

/// The first few of some names from a file, each cut short.
pub fn names(names: &[impl AsRef<[u8]>]) -> String {
    const MOST: usize = 40;
    let short = |name: &[u8]| quoted(String::from_utf8_lossy(&name[..name.len().min(60)]).as_ref());
    let shown: Vec<_> = names.iter().take(MOST).map(|name| short(name.as_ref())).collect();
    shown.join(", ") + if names.len() > MOST { ", ..." } else { "" }
}

/// "1 key", "2 keys".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Of so many bytes, if that is known.
pub fn progress(doing: &'static str, bytes: Option<u64>) -> ProgressBar {
    match bytes {
        Some(_) => bar(bytes, "{prefix} {bar:30} {bytes} of {total_bytes}").with_prefix(doing),
        None => bar(None, "{prefix} {bytes}").with_prefix(doing),
    }
}

pub fn progress_in_keys() -> ProgressBar {
    bar(None, "{human_pos} keys")
}

/// It draws only on a terminal, and is cleared when dropped.
fn bar(len: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::with_draw_target(len, ProgressDrawTarget::stderr());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// To three digits, and with an exponent where that is shorter.
pub fn rate(rate: f64) -> String {
    let rounded: f64 = format!("{rate:.2e}").parse().expect("a number");
    if rounded == 0.0 || rounded >= 1e-4 { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Rows of cells in columns. Those from `first_number` on are set to the right.
pub fn table(rows: &[Vec<String>], first_number: usize) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    rows.iter().map(move |row| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            // One long name should not push every row off the screen.
            let width = width.min(48);
            if column < first_number {
                format!("{cell:<width$}")
            } else {
                format!("{cell:>width$}")
            }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    })
}
