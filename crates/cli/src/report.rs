//! What the user sees: results on standard output, messages and progress on standard error.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::{Error, Result};
use bloomline_client::progress::{Event, Stage};
use bloomline_client::text::one_line;
pub use bloomline_client::text::{counted, quoted};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// The program that reads the results has closed its input, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct OutputClosed;

/// Buffered standard output.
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

/// Writes one line to standard error, with control characters escaped and passwords removed.
pub fn message(text: impl Display) {
    let line = one_line(&without_passwords(text.to_string()));
    let _nowhere_to_report = writeln!(io::stderr(), "bloomline: {line}");
}

/// Removes the URLs of the command line that hold a password from a text. A URL in the wrong place
/// would otherwise come back in a message as a key, a file or an unknown argument.
pub fn without_passwords(text: String) -> String {
    let words = std::env::args_os().map(OsString::into_string).filter_map(Result::ok);
    words.fold(text, |text, word| match word.split_once("://") {
        Some((_, rest)) if rest.contains('@') || rest.contains("pass") => {
            text.replace(rest, "...").replace(quoted(rest).trim_matches('"'), "...")
        }
        _ => text,
    })
}

/// Formats the first few of some names, each in quotes and cut short.
pub fn names(names: &[impl AsRef<[u8]>]) -> String {
    const MOST: usize = 40;
    let short = |name: &[u8]| quoted(String::from_utf8_lossy(&name[..name.len().min(60)]).as_ref());
    let shown: Vec<_> = names.iter().take(MOST).map(|name| short(name.as_ref())).collect();
    shown.join(", ") + if names.len() > MOST { ", ..." } else { "" }
}

/// Returns a progress bar that counts bytes, up to their total if that is known.
pub fn progress(doing: &'static str, bytes: Option<u64>) -> ProgressBar {
    match bytes {
        Some(_) => bar(bytes, "{prefix} {bar:30} {bytes} of {total_bytes}").with_prefix(doing),
        None => bar(None, "{prefix} {bytes}").with_prefix(doing),
    }
}

/// Returns a callback that shows the events of one of the client's jobs.
pub fn events() -> impl Fn(Event) {
    let current = RefCell::new(None);
    move |event| match event {
        Event::Began(stage, total) => {
            // The old bar must be cleared before the new one is drawn.
            current.take();
            current.replace(Some(match stage {
                Stage::Sending => progress("sending", total),
                Stage::Receiving => progress("receiving", total),
                Stage::Comparing => bar(total, "{human_pos} keys"),
            }));
        }
        Event::Advanced(amount) => current.borrow().iter().for_each(|bar| bar.inc(amount)),
        Event::Ended => drop(current.take()),
        Event::Notice(text) => message(text),
    }
}

/// Returns a bar that is drawn only on a terminal, and is cleared when it is dropped.
fn bar(len: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = ProgressBar::with_draw_target(len, ProgressDrawTarget::stderr());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Formats a rate to three digits, with an exponent if it is very small.
pub fn rate(rate: f64) -> String {
    let rounded: f64 = format!("{rate:.2e}").parse().expect("a number");
    if rounded == 0.0 || rounded >= 1e-4 { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Formats rows of cells as aligned columns. Those from `first_number` on are aligned to the right.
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
