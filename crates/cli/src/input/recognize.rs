//! Recognises input that is plainly not what the options say, from its first lines.
//!
//! Stored line by line, a block list or an export makes a filter in which nothing is ever found.
//! Lists of passwords and URLs have every kind of odd line, so no rule here rests on one odd line
//! among many.

use anyhow::{Result, bail};
use memchr::memmem;
use serde::de::IgnoredAny;

use super::blocklist::{Syntax, address, dnsmasq_entry, hosts_entry, is_domain, unbound_entry};
use super::options::{Delimiter, Options};
use super::text::{content_lines, first_line, trimmed, words};
use super::{json, table};

/// How many lines are looked at, not counting comments.
const SAMPLE_LINES: usize = 1000;
/// MD5 and NTLM are the shortest hashes in such lists.
const MIN_HASH_DIGITS: usize = 32;
const AS_LINES: &str = "To take each line as an item, give --format lines";
const MARKUP_TAGS: [&str; 11] = [
    "<!doctype",
    "<?xml",
    "<html",
    "<head",
    "<body",
    "<title",
    "<h1",
    "<meta",
    "<div",
    "<table",
    "<br",
];

/// Refuses HTML and XML, such as an error page that was saved in place of a list.
pub fn refuse_markup(text: &[u8]) -> Result<()> {
    let text = text.trim_ascii_start();
    if let [b'<', b'!' | b'?' | b'a'..=b'z' | b'A'..=b'Z', ..] = text {
        let start = text[..text.len().min(1024)].to_ascii_lowercase();
        let has_tag = |tag: &&str| {
            let ends_tag = |at: usize| start.get(at).is_some_and(|next| b" >/\r\n".contains(next));
            memmem::find_iter(&start, tag).any(|at| ends_tag(at + tag.len()))
        };
        let closes_tag = |at: usize| start.get(at + 2).is_some_and(u8::is_ascii_alphabetic);
        if MARKUP_TAGS.iter().any(has_tag) || memmem::find_iter(&start, "</").any(closes_tag) {
            bail!("this is an HTML or XML page, so a download may have failed. {AS_LINES}");
        }
    }
    Ok(())
}

/// Refuses JSON objects and arrays. `text` may be only the start of the input.
pub fn refuse_json(text: &[u8], comment: Option<&str>) -> Result<()> {
    if is_json(text.trim_ascii_start()) {
        bail!("this is JSON, so give {}. {AS_LINES}", json::advice(text, comment));
    }
    Ok(())
}

fn is_json(text: &[u8]) -> bool {
    if !matches!(text, [b'{' | b'[', ..]) {
        return false;
    }
    // A quoted key or a second string is enough, even if what follows is malformed.
    let start: Vec<_> =
        text.iter().copied().filter(|it| !it.is_ascii_whitespace()).take(512).collect();
    if matches!(start[..], [b'{' | b'[', b'"', ..] | [b'[', b'{', b'"', ..])
        && start.windows(2).any(|pair| matches!(pair, b"\":" | b"\","))
    {
        return true;
    }
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    match values.next() {
        // `[]` or `[1]` may be the first of many passwords.
        Some(Ok(_)) => {
            let (value, rest) = text.split_at(values.byte_offset());
            trimmed(rest).is_empty()
                || (value.contains(&b',') && trimmed(first_line(rest).0).is_empty())
        }
        Some(Err(why)) => why.is_eof() && start.len() > 2,
        None => false,
    }
}

/// Returns the first lines that are not comments in any of the formats that are recognised.
fn sample<'a>(text: &'a [u8], comment: Option<&'a str>) -> Vec<&'a [u8]> {
    let is_comment = |line: &&[u8]| matches!(line, [b'#' | b'!', ..]);
    content_lines(text, comment).filter(|line| !is_comment(line)).take(SAMPLE_LINES).collect()
}

/// Returns whether a good part of the lines pass `test`. Real lists mix their syntaxes.
fn are_many(lines: &[&[u8]], test: impl Fn(&[u8]) -> bool) -> bool {
    lines.iter().filter(|line| test(line)).count() * 4 > lines.len()
}

fn is_hosts_entry(line: &[u8]) -> bool {
    hosts_entry(line).is_some_and(|mut names| {
        // The short address `0` also begins ordinary phrases.
        let has_address = words(line).next().and_then(address).is_some();
        names.clone().all(is_domain)
            && names.next().is_some_and(|name| has_address || name.contains(&b'.'))
    })
}

fn is_adblock_rule(line: &[u8]) -> bool {
    let is_domain_rule = |rest: &[u8]| {
        let name = rest.split(|byte| b"^/$*".contains(byte)).next().unwrap_or_default();
        name.len() < rest.len() && is_domain(name)
    };
    let hides_element = |at| line[..at].contains(&b'.') && !line[..at].contains(&b'/');
    line.strip_prefix(b"@@").unwrap_or(line).strip_prefix(b"||").is_some_and(is_domain_rule)
        || memmem::find(line, b"##").is_some_and(hides_element)
}

/// Returns the syntax of the block list that `text` starts, if it is one.
pub fn block_list(text: &[u8], comment: Option<&str>) -> Option<Syntax> {
    let lines = sample(text, comment);
    // An adblock list may begin with hundreds of URL patterns, which could be anything.
    let has_adblock_title = content_lines(text, None).take(10).any(|line| {
        line.starts_with(b"! Title:")
            || line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(b"[adblock"))
    });
    if has_adblock_title || are_many(&lines, is_adblock_rule) {
        Some(Syntax::Adblock)
    } else if are_many(&lines, is_hosts_entry) {
        Some(Syntax::Hosts)
    } else if are_many(&lines, |line| unbound_entry(line).is_some()) {
        Some(Syntax::Unbound)
    } else {
        are_many(&lines, |line| dnsmasq_entry(line).is_some()).then_some(Syntax::Dnsmasq)
    }
}

/// Returns whether a line is a hash and a count, as in the lists of leaked passwords.
fn is_counted_hash(line: &[u8]) -> bool {
    memchr::memchr(b':', line).is_some_and(|colon| {
        let (hash, count) = (&line[..colon], &line[colon + 1..]);
        hash.len() >= MIN_HASH_DIGITS
            && hash.iter().all(u8::is_ascii_hexdigit)
            && !count.is_empty()
            && count.iter().all(u8::is_ascii_digit)
    })
}

/// Refuses a block list or a list of counted hashes whose lines were to be taken whole.
pub fn refuse_known_lists(text: &[u8], comment: Option<&str>) -> Result<()> {
    let lines = sample(text, comment);
    if let Some(name) = block_list(text, comment).map(Syntax::name) {
        bail!("this is a block list, so give --format {name}. {AS_LINES}");
    } else if lines.len() >= 3 && lines.iter().all(|line| is_counted_hash(line)) {
        bail!(
            "these are hashes with counts, so give --column 1 --delimiter : for the hashes. {AS_LINES}"
        );
    }
    Ok(())
}

/// Refuses text that was to be read as one item a line, if it is a block list or a table.
pub fn refuse_all_but_lines(text: &[u8], extension: &str, options: &Options) -> Result<()> {
    let comment = options.comment.as_deref();
    refuse_known_lists(text, comment)?;
    let lines = sample(text, comment);
    if matches!(extension, "json" | "jsonl" | "ndjson") {
        bail!("this is JSON, so give {}. {AS_LINES}", json::advice(text, comment));
    } else if matches!(extension, "csv" | "tsv") || is_table(text, &lines, comment) {
        let names = table::likely_names(text, options);
        bail!(
            "this is a table, so give --column with a name or a number; the file has {names}. \
             {AS_LINES}"
        );
    }
    Ok(())
}

fn is_table(text: &[u8], lines: &[&[u8]], comment: Option<&str>) -> bool {
    let is_quoted = |line: &&[u8]| matches!(line, [b'"', .., b'"']);
    let is_one_quoted_column = lines.len() >= 3 && lines[1..].iter().all(is_quoted);
    let is_delimited_by = |delimiter: u8| {
        let Some(first) = lines.iter().find(|line| line.contains(&delimiter)) else { return false };
        let count = |line: &&[u8]| 1 + line.iter().filter(|&&byte| byte == delimiter).count();
        let widths = table::widths(text, Delimiter::Byte(delimiter), comment, SAMPLE_LINES);
        // Names such as `Li, Wei` and URLs with a comma are a table only if no line differs.
        let has = |part: &[u8]| memmem::find(first, part).is_some();
        let may_be_list = has(b"://") || (count(first) == 2 && has(&[delimiter, b' ']));
        is_even(&lines.iter().map(count).collect::<Vec<_>>(), may_be_list)
            || is_even(&widths, may_be_list)
    };
    is_one_quoted_column
        || table::declared_delimiter(text).is_some()
        || table::DEFAULT_DELIMITERS.into_iter().any(is_delimited_by)
}

/// Returns whether three or more rows have the same number of fields. Unless `is_strict`, a few
/// rows may differ, as titles and totals do.
fn is_even(widths: &[usize], is_strict: bool) -> bool {
    let Some(&usual) = widths.get(widths.len() / 2).filter(|&&width| width > 1) else {
        return false;
    };
    let even = widths.iter().filter(|&&width| width == usual).count();
    let odd = widths.len() - even;
    let allowed =
        if is_strict { 0 } else { (widths.len() / 10).max(if usual > 2 { 3 } else { 0 }) };
    even >= 3 && odd <= allowed && odd < even
}
