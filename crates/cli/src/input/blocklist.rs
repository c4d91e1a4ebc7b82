//! The blocked domain names in hosts files, adblock filter lists, and lists for dnsmasq and Unbound.

use std::net::IpAddr;

use super::rows::{Rows, Skip};
use super::text::{first_line, offset_in, trimmed, uncommented, words};

/// The options with which an adblock rule still stands for its whole domain. Lists of advertising
/// servers put `third-party` or `popup` on many rules. Any other option narrows a rule to some
/// requests or pages, or changes what it does.
const WHOLE_DOMAIN_OPTIONS: [&str; 8] =
    ["all", "document", "doc", "important", "network", "popup", "third-party", "3p"];

/// The names that systems put in their own hosts files, apart from those that start with `ip6-`.
const LOCAL_NAMES: [&str; 9] = [
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost4.localdomain4",
    "localhost6",
    "localhost6.localdomain6",
    "local",
    "loopback",
    "broadcasthost",
];

/// The types of an Unbound zone whose names are still resolved as usual.
const RESOLVED_ZONES: [&str; 7] = [
    "transparent",
    "typetransparent",
    "always_transparent",
    "inform",
    "block_a",
    "noview",
    "nodefault",
];

/// The syntax of a block list.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Hosts,
    Adblock,
    Dnsmasq,
    Unbound,
}

/// Parses an IP address, which may have a zone, as in `fe80::1%lo0`.
pub fn address(word: &[u8]) -> Option<IpAddr> {
    let without_zone = word.split(|&byte| byte == b'%').next()?;
    str::from_utf8(without_zone).ok()?.parse().ok()
}

/// Returns whether `word` is a domain name, with or without a dot at either end.
pub fn is_domain(word: &[u8]) -> bool {
    let name = word.strip_prefix(b".").unwrap_or(word);
    let mut labels = name.strip_suffix(b".").unwrap_or(name).split(|&byte| byte == b'.');
    let is_allowed =
        |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | 128..);
    // A last label of digits would make it an IP address.
    labels.clone().all(|label| !label.is_empty() && label.iter().all(is_allowed))
        && labels.next_back().is_some_and(|last| !last.iter().all(u8::is_ascii_digit))
}

fn is_local(name: &[u8]) -> bool {
    let name = name.strip_suffix(b".").unwrap_or(name);
    LOCAL_NAMES.iter().any(|local| name.eq_ignore_ascii_case(local.as_bytes()))
        || (name.starts_with(b"ip6-") && !name.contains(&b'.'))
}

/// Returns the words after the address, if the line is an entry of a hosts file.
pub fn hosts_entry(line: &[u8]) -> Option<impl Iterator<Item = &[u8]> + Clone> {
    // In a hosts file, a comment may also start in the middle of a word.
    let mut words = words(line.split(|&byte| byte == b'#').next()?).map(trimmed);
    // Some lists shorten 0.0.0.0 to 0.
    words.next().filter(|&first| first == b"0" || address(first).is_some())?;
    Some(words)
}

/// Splits `server=/a/b/10.0.0.1` into `server`, `a/b` and `10.0.0.1`.
pub fn dnsmasq_entry(line: &[u8]) -> Option<[&[u8]; 3]> {
    let (key, value) = line.split_at(memchr::memchr(b'=', line)?);
    let value = trimmed(&value[1..]).strip_prefix(b"/")?;
    let (names, target) = value.split_at(memchr::memrchr(b'/', value)?);
    let key = trimmed(key);
    matches!(key, b"address" | b"server" | b"local").then_some([key, names, &target[1..]])
}

/// Splits `local-zone: "a.example" always_null` into the name and the word after it. A line of
/// `local-data` is split in the same way.
pub fn unbound_entry(line: &[u8]) -> Option<[&[u8]; 2]> {
    let line = trimmed(line);
    let rest = line.strip_prefix(b"local-zone:").or_else(|| line.strip_prefix(b"local-data:"))?;
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'');
    let mut words = rest.split(is_separator).filter(|word| !word.is_empty());
    Some([words.next()?, words.next().unwrap_or_default()])
}

/// Returns the domain that an adblock rule such as `||a.example^` blocks.
fn adblock_domain(rule: &[u8]) -> Option<&[u8]> {
    let mut parts = rule.strip_prefix(b"||")?.splitn(2, |&byte| byte == b'$');
    let pattern = parts.next()?;
    let mut options = parts.flat_map(|options| options.split(|&byte| byte == b','));
    let is_whole = |option: &[u8]| WHOLE_DOMAIN_OPTIONS.iter().any(|it| it.as_bytes() == option);
    let name = pattern.strip_suffix(b"|").unwrap_or(pattern).strip_suffix(b"^")?;
    options.all(is_whole).then_some(name)
}

impl Syntax {
    /// Returns the value of `--format` that reads this syntax.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hosts => "hosts",
            Self::Adblock => "adblock",
            Self::Dnsmasq => "dnsmasq",
            Self::Unbound => "unbound",
        }
    }

    /// Takes the names on the first line of `text`, and returns the line's length.
    pub fn row(self, text: &[u8], comment: Option<&str>, rows: &mut Rows) -> usize {
        let (whole_line, len) = first_line(text);
        if trimmed(whole_line).is_empty() {
            return len;
        }
        let line = trimmed(uncommented(whole_line, comment));
        let found = self.visit_names(line, &mut |name| match name {
            // Lists have `0.0.0.0 0.0.0.0` among their local names.
            _ if is_local(name) || name == b"0.0.0.0" => rows.skip(Skip::LocalName),
            _ if is_domain(name) => rows.offer_name(name, offset_in(text, name)),
            _ => rows.skip(Skip::OtherRule),
        });
        if let Err(reason) = found {
            rows.skip(reason);
        }
        len
    }

    /// Visits whatever stands in the place of a name on a line, or returns why the line has none.
    fn visit_names(self, line: &[u8], visit: &mut impl FnMut(&[u8])) -> Result<(), Skip> {
        match (self, line) {
            // In an adblock list, `##` and its like hide a part of a page.
            (Self::Adblock, [b'#', b'#' | b'@' | b'?' | b'$' | b'%', ..]) => {
                return Err(Skip::OtherRule);
            }
            (_, [] | [b'#' | b'!', ..]) | (Self::Adblock, [b'[', .., b']']) => {
                return Err(Skip::Comment);
            }
            (Self::Adblock, [b'@', b'@', ..]) => return Err(Skip::Exception),
            (Self::Adblock, [b'|', ..]) => {
                visit(adblock_domain(uncommented(line, Some("#"))).ok_or(Skip::OtherRule)?);
            }
            // Ad blockers also accept the entries of a hosts file.
            (Self::Hosts | Self::Adblock, _) => match hosts_entry(line) {
                Some(names) if names.clone().next().is_some() => names.for_each(visit),
                // Some hosts lists leave the address out.
                None if self == Self::Hosts && line.contains(&b'.') => {
                    visit(trimmed(uncommented(line, Some("#"))));
                }
                _ => return Err(Skip::OtherRule),
            },
            (Self::Dnsmasq, _) => match dnsmasq_entry(uncommented(line, Some("#"))) {
                // This sends the domains to the usual servers again.
                Some([b"server" | b"local", _, b"#"]) => return Err(Skip::Exception),
                Some([_, names, _]) => names.split(|&byte| byte == b'/').for_each(visit),
                None => return Err(Skip::OtherRule),
            },
            (Self::Unbound, _) => match unbound_entry(line).ok_or(Skip::OtherRule)? {
                [_, kind] if RESOLVED_ZONES.iter().any(|it| it.as_bytes() == kind) => {
                    return Err(Skip::Exception);
                }
                [name, _] => visit(name),
            },
        }
        Ok(())
    }
}
