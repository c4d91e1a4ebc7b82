//! Where a file's items are, as the options and its first block tell.

use anyhow::{Result, bail};

use super::blocks::Block;
use super::json;
use super::options::Options;
use super::piece::Rows;
use super::table::{self, Table};
use super::text::{before_comment, first_line, line_starts, trimmed};

pub struct Layout {
    form: Form,
    comment: Option<String>,
}

enum Form {
    Lines,
    Table(Table),
    Json(String),
}

/// A file up to its first rows.
pub struct Start {
    pub layout: Layout,
    /// As it came, if there is one.
    pub header: Vec<u8>,
    pub block: Block,
}

fn uncommented<'a>(text: &'a [u8], comment: Option<&str>) -> (&'a [u8], usize) {
    let (line, len) = first_line(text);
    (trimmed(before_comment(line, comment, |_| true)), len)
}

impl Layout {
    /// None for a file with nothing in it.
    pub fn discover(
        blocks: &mut impl Iterator<Item = Result<Block>>,
        extension: &str,
        options: &Options,
    ) -> Result<Option<Start>> {
        let comment = options.comment.as_deref();
        let is_blank = |block: &Block| {
            line_starts(&block.text).all(|it| uncommented(it, comment).0.is_empty())
        };
        let Some(mut block) = blocks.find(|it| !it.as_ref().is_ok_and(is_blank)).transpose()?
        else {
            return Ok(None);
        };
        block.check_encoding()?;

        let (form, header) = match (&options.column, &options.json, extension) {
            (Some(column), ..) => {
                let (table, header) = Table::discover(&block, column, options)?;
                (Form::Table(table), header)
            }
            (_, Some(path), _) => {
                json::require_field(&block, path, comment)?;
                (Form::Json(path.clone()), 0..0)
            }
            (.., "csv" | "tsv") => bail!(
                "this is a table, so give --column with a name or a number; the file has {}",
                table::likely_names(&block.text, options)
            ),
            (.., "jsonl" | "ndjson" | "json") => bail!(
                "this is JSON, so give --json with a field; the file has {}",
                json::likely_names(&block.text, comment).unwrap_or("no object on a line".into())
            ),
            _ => (Form::Lines, 0..0),
        };
        let (rows, layout) =
            (block.split_off(header.end), Self { form, comment: options.comment.clone() });
        Ok(Some(Start { layout, header: block.text[header].to_vec(), block: rows }))
    }

    /// None where the text is fit for a bulk command as it is.
    pub fn rows(&self, block: &Block) -> Result<Option<Rows>> {
        block.check_encoding()?;
        let comment = self.comment.as_deref();
        let rows = match &self.form {
            Form::Lines if comment.is_none() => return Ok(None),
            Form::Lines => Rows::of(block, |text, rows| {
                let (item, len) = uncommented(text, comment);
                rows.offer(item);
                Ok(len)
            }),
            Form::Table(table) => {
                let mut splitter = table.splitter(comment);
                Rows::of(block, |text, rows| table.row(&mut splitter, text, rows))
            }
            Form::Json(path) => Rows::of(block, |text, rows| json::row(text, path, comment, rows)),
        };
        rows.map(Some)
    }
}
