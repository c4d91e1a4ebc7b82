//! What goes to replicas and the AOF. Several commands from one call arrive as one transaction.

use std::cell::RefCell;
use std::ptr::null_mut;

use redis_module::raw::RedisModuleString;
use smallvec::SmallVec;

use super::call::Call;
use super::followers;
use super::number::rate_word;

/// A word of a propagated command.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    /// The running command's argument with this index, which is shared and not copied.
    Argument(usize),
    Bytes(&'a [u8]),
}

impl<'a> From<&'a str> for Word<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

pub const MAX_TERMS: usize = 10;

/// A word of a propagated `RESERVE`.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Keyword(&'static str),
    Number(u64),
    Rate(f64),
}

impl Term {
    fn to_server_string(self) -> *mut RedisModuleString {
        match self {
            Self::Keyword(keyword) => new_string(keyword.as_bytes()),
            Self::Number(number) => new_string(itoa::Buffer::new().format(number).as_bytes()),
            Self::Rate(rate) => new_string(rate_word(rate).as_bytes()),
        }
    }
}

impl Call<'_> {
    /// Returns false only if there is certainly no replica and no AOF to propagate to.
    pub fn has_followers(&self) -> bool {
        followers::may_exist()
    }

    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is valid for the call.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    /// Propagates `command`, the running command's key, then `words`.
    pub fn replicate<'w>(&self, command: &str, words: impl IntoIterator<Item = Word<'w>>) {
        self.replicate_words(command, [Word::Argument(1)].into_iter().chain(words));
    }

    /// Propagates the expiry of the running command's key, in Unix milliseconds.
    pub fn replicate_expiry(&self, at: u64) {
        self.replicate("PEXPIREAT", [itoa::Buffer::new().format(at).into()]);
    }

    /// Propagates `command` with exactly these words.
    pub fn replicate_words<'w>(&self, command: &str, words: impl IntoIterator<Item = Word<'w>>) {
        let string = |word| match word {
            // SAFETY: the argument is valid for the call; the reference is given up below.
            Word::Argument(index) => unsafe {
                api!(RedisModule_RetainString)(null_mut(), self.argv[index]);
                self.argv[index]
            },
            Word::Bytes(bytes) => new_string(bytes),
        };
        let strings: SmallVec<[_; 16]> = words.into_iter().map(string).collect();
        self.send(&[command], &strings);
        strings.into_iter().for_each(free_string);
    }

    /// Propagates a creation as the family's `RESERVE`. The next one is likely to have the same words,
    /// so their strings are kept.
    pub fn replicate_reserve(&self, prefix: &str, terms: &[Term]) {
        if !followers::may_exist() {
            // This goes nowhere, but counts as a change towards the next snapshot.
            return self.replicate_verbatim();
        }
        type Kept = [Option<(Term, *mut RedisModuleString)>; MAX_TERMS];
        thread_local!(static KEPT: RefCell<Kept> = const { RefCell::new([None; MAX_TERMS]) });
        let mut strings = [self.argv[1]; 1 + MAX_TERMS];
        KEPT.with_borrow_mut(|kept| {
            for ((string, kept), &term) in strings[1..].iter_mut().zip(kept).zip(terms) {
                kept.take_if(|it| it.0 != term).into_iter().for_each(|it| free_string(it.1));
                *string = kept.get_or_insert_with(|| (term, term.to_server_string())).1;
            }
        });
        self.send(&[prefix, ".RESERVE"], &strings[..=terms.len()]);
    }

    fn send(&self, name_parts: &[&str], strings: &[*mut RedisModuleString]) {
        let mut name = SmallVec::<[u8; 32]>::new();
        name_parts.iter().for_each(|part| name.extend_from_slice(part.as_bytes()));
        name.push(0);
        // SAFETY: "v" takes an array of strings and its length, and keeps its own references.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            replicate(
                self.ctx,
                name.as_ptr().cast(),
                c"v".as_ptr(),
                strings.as_ptr(),
                strings.len(),
            );
        }
    }
}

pub(super) fn new_string(bytes: &[u8]) -> *mut RedisModuleString {
    // SAFETY: the server copies the bytes.
    unsafe { api!(RedisModule_CreateString)(null_mut(), bytes.as_ptr().cast(), bytes.len()) }
}

/// Gives up a reference that the module has taken.
pub(super) fn free_string(string: *mut RedisModuleString) {
    // SAFETY: the string is live, and the reference is not used again.
    unsafe { api!(RedisModule_FreeString)(null_mut(), string) };
}
