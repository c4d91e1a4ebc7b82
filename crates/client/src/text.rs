//! Helpers for messages.

use std::fmt::Write;

/// Formats any bytes in quotes, with the escapes that `redis-cli` reads.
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

/// Escapes the control characters of a text, so that it stays one harmless line.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// Formats a count with its noun, such as "1 key" or "2 keys".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
