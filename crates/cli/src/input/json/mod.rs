//! A field of each JSON object, or each JSON value itself.

mod values;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
pub use values::{OnePerLine, spans_lines};

use super::rows::{RowError, Rows};
use super::text::{first_line, line_starts, trimmed};
use crate::report::{names, quoted};

/// The path that takes each value itself.
const WHOLE_VALUE: &str = ".";

/// A JSON string, which is borrowed unless it has escapes.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Finds the value at a path of keys that are joined by dots, without building the object.
struct Find<'p>(&'p str);

impl<'a> DeserializeSeed<'a> for Find<'_> {
    type Value = Option<&'a RawValue>;

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Find<'_> {
    type Value = Option<&'a RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut found = None;
        while let Some(Text(key)) = object.next_key()? {
            match self.0.strip_prefix(&*key) {
                Some("") => found = Some(object.next_value()?),
                Some(rest) if rest.starts_with('.') => {
                    // A value that is not an object counts as lacking the field.
                    let inner = Find(&rest[1..]).deserialize(object.next_value::<&RawValue>()?);
                    found = inner.unwrap_or_default().or(found);
                }
                _ => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(found)
    }
}

/// Returns the line's JSON, unless the line is blank or a comment.
fn content<'a>(line: &'a [u8], comment: Option<&str>) -> Option<&'a [u8]> {
    let is_comment = |line: &[u8]| comment.is_some_and(|it| line.starts_with(it.as_bytes()));
    Some(trimmed(line)).filter(|line| !line.is_empty() && !is_comment(line))
}

/// Parses one line, and returns the value at `path` if it has one.
fn find<'a>(
    line: &'a [u8],
    path: &str,
    comment: Option<&str>,
) -> Result<Option<&'a RawValue>, String> {
    if matches!(line, [b'#', ..] | [b'/', b'/', ..]) {
        return Err("this is a comment, which JSON does not allow; give --comment".into());
    }
    let mut json = serde_json::Deserializer::from_slice(line);
    let found = match path {
        WHOLE_VALUE => <&RawValue>::deserialize(&mut json).map(Some),
        _ if line == b"null" => return Ok(None),
        _ => Find(path).deserialize(&mut json),
    };
    let found = found.map_err(not_json)?;
    match content(&line[json.into_iter::<IgnoredAny>().byte_offset()..], comment) {
        Some(_) => Err("the JSON value is followed by more text".into()),
        None => Ok(found),
    }
}

fn not_json(why: serde_json::Error) -> String {
    // serde's own message for a wrong type would quote the value, however long it is.
    match why.is_data() {
        true => "this is not a JSON object; to take strings or numbers, give --json .".to_owned(),
        false => format!("this is not valid JSON: {why}").replace(" at line 1 column", " at byte"),
    }
}

/// Takes the field on the first line of `text`, and returns the line's length.
pub fn row(
    text: &[u8],
    path: &str,
    comment: Option<&str>,
    rows: &mut Rows,
) -> Result<usize, RowError> {
    let (line, len) = first_line(text);
    let Some(line) = content(line, comment) else { return Ok(len) };
    let field = match find(line, path, comment)?.map(|it| (it, it.get().as_bytes()[0])) {
        None | Some((_, b'n')) => Cow::Borrowed(""),
        Some((value, b'"')) => Text::deserialize(value).map_err(not_json)?.0,
        Some((_, b'{')) if path == WHOLE_VALUE => {
            return Err(format!("this is an object, so give {}", advice(line, comment)).into());
        }
        Some((_, b'{' | b'[')) => {
            let cause = "holds an object or an array; name a field inside an object as in \
                user.phone, or unpack an array with jq";
            return Err(format!("{} {cause}", quoted(path)).into());
        }
        // A number stays as it was written, since a long one would not survive as a float.
        Some((value, _)) => Cow::Borrowed(value.get()),
    };
    rows.offer_or_skip(field.as_bytes()).map(|()| len)
}

/// Lists the keys of the first object in `text`, for a message. It may be inside an array.
fn likely_names(text: &[u8], comment: Option<&str>) -> Option<String> {
    let text = line_starts(text).find(|rest| content(first_line(rest).0, comment).is_some())?;
    let text = text.trim_ascii_start();
    let mut json = serde_json::Deserializer::from_slice(text.strip_prefix(b"[").unwrap_or(text));
    let object = BTreeMap::<String, IgnoredAny>::deserialize(&mut json).ok()?;
    Some(names(&object.into_keys().collect::<Vec<_>>()))
}

/// Says which option reads the JSON that `text` starts.
pub fn advice(text: &[u8], comment: Option<&str>) -> String {
    match likely_names(text, comment) {
        Some(names) => format!("--json with a field; the file has {names}"),
        None => "--json . for an array of strings or numbers, or --json with a field".to_owned(),
    }
}

/// Refuses a field that no object in `text` has, since its name must be misspelt.
pub fn require_field(text: &[u8], path: &str, comment: Option<&str>) -> Result<()> {
    let mut lines = line_starts(text).filter_map(|rest| content(first_line(rest).0, comment));
    if lines.all(|line| matches!(find(line, path, comment), Ok(None)))
        && let Some(names) = likely_names(text, comment)
    {
        bail!("no field is named {}; the file has {names}", quoted(path));
    }
    Ok(())
}
