//! A field of the JSON object on each line.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::blocks::Block;
use super::fields::Malformed;
use super::piece::Rows;
use super::text::{first_line, line_starts, trimmed};
use crate::report::{names, quoted};

/// Borrowed unless it has escapes.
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
                    // Anything but an object lacks the field.
                    let inner = Find(&rest[1..]).deserialize(object.next_value::<&RawValue>()?);
                    found = inner.unwrap_or_default().or(found);
                }
                _ => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(found)
    }
}

/// The line's JSON, unless it is blank or a comment.
fn content<'a>(line: &'a [u8], comment: Option<&str>) -> Option<&'a [u8]> {
    let is_comment = |line: &[u8]| comment.is_some_and(|it| line.starts_with(it.as_bytes()));
    Some(trimmed(line)).filter(|line| !line.is_empty() && !is_comment(line))
}

fn find<'a>(
    line: &'a [u8],
    path: &str,
    comment: Option<&str>,
) -> Result<Option<&'a RawValue>, String> {
    if line.starts_with(b"[") {
        return Err("this is an array, not an object on each line; jq -c '.[]' converts it".into());
    }
    let mut json = serde_json::Deserializer::from_slice(line);
    let found = Find(path).deserialize(&mut json).map_err(not_json)?;
    match content(&line[json.into_iter::<IgnoredAny>().byte_offset()..], comment) {
        Some(_) => Err("the JSON object is followed by more text".into()),
        None => Ok(found),
    }
}

fn not_json(why: serde_json::Error) -> String {
    let cause = match why.is_data() {
        // That message would quote the value, however long.
        true => "it is another kind of value".to_owned(),
        false => why.to_string().replace(" at line 1 column", " at byte"),
    };
    format!("the line is not a JSON object: {cause}")
}

/// Takes the first line's field, and returns the line's length.
pub fn row(
    text: &[u8],
    path: &str,
    comment: Option<&str>,
    rows: &mut Rows,
) -> Result<usize, Malformed> {
    let (line, len) = first_line(text);
    let Some(line) = content(line, comment) else { return Ok(len) };
    let value = find(line, path, comment).map_err(Malformed::Other)?;
    // A number stays as it was written, since a long one would not survive as a float.
    let field = match value.map(|value| (value, value.get().as_bytes()[0])) {
        None | Some((_, b'n')) => Cow::Borrowed(""),
        Some((value, b'"')) => {
            Text::deserialize(value).map_err(|why| Malformed::Other(not_json(why)))?.0
        }
        Some((_, b'{' | b'[')) => {
            return Err(Malformed::Other(format!("{} holds an object or an array", quoted(path))));
        }
        Some((value, _)) => Cow::Borrowed(value.get()),
    };
    let field = trimmed(field.as_bytes());
    rows.empty_fields += u64::from(field.is_empty());
    rows.offer(field);
    Ok(len)
}

fn objects<'a>(text: &'a [u8], comment: Option<&str>) -> impl Iterator<Item = &'a [u8]> {
    line_starts(text).filter_map(move |rest| content(first_line(rest).0, comment))
}

/// The keys of the first object, for a message.
pub fn likely_names(text: &[u8], comment: Option<&str>) -> Option<String> {
    let mut json = serde_json::Deserializer::from_slice(objects(text, comment).next()?);
    let object = BTreeMap::<String, IgnoredAny>::deserialize(&mut json).ok()?;
    Some(names(&object.into_keys().collect::<Vec<_>>()))
}

/// A field may be missing from some objects. If all of the first block lack it, it is misspelt.
pub fn require_field(block: &Block, path: &str, comment: Option<&str>) -> Result<()> {
    if objects(&block.text, comment).all(|line| matches!(find(line, path, comment), Ok(None))) {
        let names = likely_names(&block.text, comment).unwrap_or_default();
        bail!("no field is named {}; the file has {names}", quoted(path));
    }
    Ok(())
}
