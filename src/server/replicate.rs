//! What goes to replicas and the AOF. Several commands from one call arrive as one transaction.

use redis_module::raw;

use super::c_text;
use super::call::Call;
use super::info::Info;

/// A word of a propagated command.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    /// One of the running command's own, which is shared and not copied.
    Argument(usize),
    Bytes(&'a [u8]),
}

impl<'a> From<&'a str> for Word<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl Call<'_> {
    /// Whether what is propagated goes anywhere. It is slow to ask.
    pub fn has_followers(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_AOF)
            || Info::of(c"replication").number(c"repl_backlog_active") != 0
    }

    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is valid for the call.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    /// Propagates `command`, the running command's key, then `words`.
    pub fn replicate<'w>(&self, command: &str, words: impl IntoIterator<Item = Word<'w>>) {
        let no_context = std::ptr::null_mut();
        let string = |word| match word {
            // SAFETY: the argument is valid for the call; the reference is given up below.
            Word::Argument(index) => unsafe {
                api!(RedisModule_RetainString)(no_context, self.argv[index]);
                self.argv[index]
            },
            // SAFETY: the server copies the bytes.
            Word::Bytes(bytes) => unsafe {
                api!(RedisModule_CreateString)(no_context, bytes.as_ptr().cast(), bytes.len())
            },
        };
        let strings: Vec<_> = [Word::Argument(1)].into_iter().chain(words).map(string).collect();
        let (command, format) = (c_text(command), c"v".as_ptr());
        // SAFETY: "v" takes an array of strings and its length, and keeps its own references.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            replicate(self.ctx, command.as_ptr(), format, strings.as_ptr(), strings.len());
            strings.into_iter().for_each(|string| api!(RedisModule_FreeString)(no_context, string));
        }
    }
}
