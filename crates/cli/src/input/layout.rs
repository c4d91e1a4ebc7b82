//! Works out where a file's items are, from the options and the start of the file.

use anyhow::{Result, bail};
use bloomline_core::codec::lines::Data;

use super::blocklist::Syntax;
use super::blocks::{Block, Blocks, LineKind};
use super::cleaning::Cleaning;
use super::options::{Format, Options};
use super::rows::Rows;
use super::source::{Stream, peek};
use super::table::{RowReader, Table};
use super::text::{content_lines, offset_in};
use super::{json, lines, recognize};

/// How much of a file's start is parsed to see what it holds.
const SAMPLE_BYTES: usize = 32 << 10;

/// How to read the blocks of one file.
pub struct Layout {
    form: Form,
    comment: Option<String>,
    cleaning: Cleaning,
}

enum Form {
    Lines,
    BlockList(Syntax),
    Table(Table),
    /// JSON values, one a line, with the path of the field to take.
    Json(String),
}

/// A file that has been read up to its first rows.
pub struct Start {
    pub layout: Layout,
    /// A table's header, as it was written. It is empty if there is none.
    pub header: Vec<u8>,
    pub first_block: Block,
    pub other_blocks: Blocks,
}

/// Refuses a web page or JSON, unless the options ask for it.
fn refuse_documents(text: &[u8], options: &Options) -> Result<()> {
    if !options.verbatim && options.format != Some(Format::Lines) {
        recognize::refuse_markup(text)?;
        if options.json.is_none() {
            recognize::refuse_json(text, options.comment.as_deref())?;
        }
    }
    Ok(())
}

/// Cuts a stream into blocks. Web pages and JSON are dealt with first, since all of one may be on
/// a single line that is too long for a block.
fn blocks(stream: Stream, options: &Options, block_bytes: usize) -> Result<Blocks> {
    let (mut start, mut stream) = peek(stream, 1);
    if matches!(start[..], [b'[' | b'{' | b'<' | b' ' | b'\t' | b'\r' | b'\n']) {
        (start, stream) = peek(stream, SAMPLE_BYTES);
        refuse_documents(&start, options)?;
    }
    let kind = if options.json.is_some() && json::spans_lines(&start) {
        stream = Box::new(json::OnePerLine::new(stream));
        LineKind::JsonValue
    } else if options.verbatim && options.column.is_none() && options.json.is_none() {
        LineKind::Verbatim
    } else {
        LineKind::Text
    };
    Ok(Blocks::new(stream, block_bytes, kind))
}

impl Layout {
    /// Reads the start of a file, and refuses it if it does not fit the options. Returns `None` if
    /// the file has nothing in it.
    pub fn discover(
        stream: Stream,
        extension: &str,
        options: &Options,
        block_bytes: usize,
        holds_values: bool,
    ) -> Result<Option<Start>> {
        let comment = options.comment.as_deref();
        let mut blocks = blocks(stream, options, block_bytes)?;
        let are_blanks_items = options.verbatim && options.column.is_none();
        let has_content = |block: &Block| {
            are_blanks_items || content_lines(&block.text, comment).next().is_some()
        };
        let found = blocks.find(|block| block.as_ref().map_or(true, has_content));
        let Some(mut block) = found.transpose()? else { return Ok(None) };
        if let Some(line) = content_lines(&block.text, comment).next() {
            refuse_documents(&block.text[offset_in(&block.text, line)..], options)?;
        }
        if !options.verbatim {
            block.check_encoding()?;
        }

        let mut header = Vec::new();
        let form = match (&options.column, &options.json, options.format) {
            (Some(column), ..) => {
                let (table, rows_start) = Table::discover(&block.text, column, options)?;
                // The bars of an adblock rule would pass for delimiters.
                let is_adblock =
                    || recognize::block_list(&block.text, comment) == Some(Syntax::Adblock);
                if options.delimiter.is_none()
                    && !options.verbatim
                    && (table.is_one_column() || is_adblock())
                {
                    recognize::refuse_known_lists(&block.text, comment)?;
                }
                (header, block) = (table.header().to_vec(), block.split_off(rows_start));
                Form::Table(table)
            }
            (_, Some(path), _) => {
                json::require_field(&block.text, path, comment)?;
                Form::Json(path.clone())
            }
            (.., Some(Format::Hosts)) => block_list(Syntax::Hosts, &block, comment)?,
            (.., Some(Format::Adblock)) => block_list(Syntax::Adblock, &block, comment)?,
            (.., Some(Format::Dnsmasq)) => block_list(Syntax::Dnsmasq, &block, comment)?,
            (.., Some(Format::Unbound)) => block_list(Syntax::Unbound, &block, comment)?,
            (.., None) if !options.verbatim => {
                recognize::refuse_all_but_lines(&block.text, extension, options)?;
                Form::Lines
            }
            (.., None | Some(Format::Lines)) => Form::Lines,
        };
        let cleaning = if options.verbatim { Cleaning::Verbatim } else { Cleaning::Trim };
        let mut layout = Self { form, comment: options.comment.clone(), cleaning };
        if !options.verbatim && !holds_values {
            layout.cleaning = layout.cleaning_for_identifiers(&block)?;
        }
        Ok(Some(Start { layout, header, first_block: block, other_blocks: blocks }))
    }

    fn cleaning_for_identifiers(&self, block: &Block) -> Result<Cleaning> {
        if let Form::Lines = self.form {
            let sample = lines::sample(&block.text, self.comment.as_deref());
            return Ok(Cleaning::for_sample(sample, true));
        }
        let (rows, mut items) = (self.rows(&block.top(SAMPLE_BYTES))?, Vec::new());
        let packed = rows.unwrap_or_default().packed;
        Data::packed(&packed)?
            .for_each_batch(|batch| items.extend(batch.items.iter().map(|item| item.to_vec())));
        Ok(Cleaning::for_sample(items.iter().map(Vec::as_slice), false))
    }

    /// Takes the items out of a block. Returns `None` if its text suits a bulk command as it is.
    pub fn rows(&self, block: &Block) -> Result<Option<Rows>> {
        let (comment, cleaning) = (self.comment.as_deref(), self.cleaning);
        if cleaning != Cleaning::Verbatim && !matches!(self.form, Form::Lines) {
            block.check_encoding()?;
        }
        let rows = match &self.form {
            Form::Lines => return lines::rows(block, comment, cleaning),
            Form::BlockList(syntax) => {
                Rows::of(block, cleaning, |text, rows| Ok(syntax.row(text, comment, rows)))
            }
            Form::Table(table) => {
                let mut reader = RowReader::new(table, comment);
                Rows::of(block, cleaning, |text, rows| reader.row(text, rows))
            }
            Form::Json(path) => {
                Rows::of(block, cleaning, |text, rows| json::row(text, path, comment, rows))
            }
        };
        rows.map(Some)
    }
}

/// Refuses a block list that is in another syntax than the one that was asked for.
fn block_list(wanted: Syntax, block: &Block, comment: Option<&str>) -> Result<Form> {
    match recognize::block_list(&block.text, comment) {
        // An adblock list may hold the entries of a hosts file.
        Some(Syntax::Hosts) if wanted == Syntax::Adblock => {}
        Some(found) if found != wanted => {
            bail!(
                "this list is not in the {} format; give --format {}",
                wanted.name(),
                found.name()
            )
        }
        _ => {}
    }
    Ok(Form::BlockList(wanted))
}
