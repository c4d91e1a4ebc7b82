//! The named arguments of a call.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::items;

/// Names and their values. Numbers and flags are given as text.
///
/// A call takes the options that it knows, and then calls `finish`, so that a misspelt one is an error.
pub struct Options<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Options<'a> {
    /// Reads packed items that are names and values in turn.
    pub fn unpack(packed: &'a [u8]) -> Self {
        Self(items::unpack(packed).chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
    }

    pub(crate) fn bytes(&mut self, name: &str) -> Option<&'a [u8]> {
        let at = self.0.iter().position(|(given, _)| *given == name.as_bytes())?;
        Some(self.0.remove(at).1)
    }

    pub(crate) fn required(&mut self, name: &str) -> Result<&'a [u8]> {
        self.bytes(name).ok_or_else(|| missing(name))
    }

    pub(crate) fn path(&mut self, name: &str) -> Option<PathBuf> {
        self.bytes(name).map(|bytes| OsStr::from_bytes(bytes).into())
    }

    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.parse(name, "text")
    }

    pub(crate) fn count<T: FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        self.parse(name, "an integer that is neither negative nor too large")
    }

    pub(crate) fn number(&mut self, name: &str) -> Result<Option<f64>> {
        self.parse(name, "a number")
    }

    pub(crate) fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.parse(name, "true or false")?.unwrap_or(false))
    }

    pub(crate) fn duration(&mut self, name: &str) -> Result<Option<Duration>> {
        self.number(name)?.map(|seconds| to_duration(name, seconds)).transpose()
    }

    /// Takes a duration that may be infinite.
    pub(crate) fn limit(&mut self, name: &str) -> Result<Option<Duration>> {
        let convert = |seconds: f64| match seconds > f64::from(u32::MAX) {
            true => Ok(Duration::MAX),
            false => to_duration(name, seconds),
        };
        self.number(name)?.map(convert).transpose()
    }

    fn parse<T: FromStr>(&mut self, name: &str, expected: &str) -> Result<Option<T>> {
        let Some(bytes) = self.bytes(name) else { return Ok(None) };
        match str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()) {
            Some(value) => Ok(Some(value)),
            None => Err(Error::invalid_argument(format!(
                "{name} must be {expected}, not \"{}\"",
                bytes.escape_ascii()
            ))),
        }
    }

    /// Fails if an option is left that the call has not taken.
    pub(crate) fn finish(&self) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            let name = name.escape_ascii();
            Err(Error::invalid_argument(format!("this call has no option \"{name}\"")))
        })
    }
}

fn to_duration(name: &str, seconds: f64) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(seconds).ok();
    let refusal = || Error::invalid_argument(format!("{name} must be from 0 to {}", u32::MAX));
    duration.filter(|it| it.as_secs() <= u32::MAX.into()).ok_or_else(refusal)
}

pub(crate) fn missing(name: &str) -> Error {
    Error::invalid_argument(format!("the {name} is missing"))
}
