//! What `COMMAND DOCS` and `COMMAND INFO` say, and the key specifications that ACLs and clusters use.

use std::ffi::{CString, c_char, c_int};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use redis_module::raw::{self, RedisModuleCommandArg as Arg, RedisModuleCommandKeySpec as KeySpec};

use super::command::{Access, Command, Keys, Param, ValueType};
use super::{OK, c_text};

/// Keeps what the server's structures point to alive until it has copied them.
#[derive(Default)]
struct Arena {
    texts: Vec<CString>,
    lists: Vec<Vec<Arg>>,
}

impl Arena {
    fn text(&mut self, text: &str) -> *const c_char {
        self.texts.push(c_text(text));
        self.texts[self.texts.len() - 1].as_ptr()
    }

    fn list(&mut self, params: impl Iterator<Item = Param>) -> *mut Arg {
        let mut list: Vec<_> = params.map(|param| self.arg(param)).collect();
        // SAFETY: a zeroed element is valid, and ends the list.
        list.push(unsafe { zeroed() });
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }

    fn arg(&mut self, param: Param) -> Arg {
        let (mut key_spec_index, mut subargs) = (-1, null_mut());
        let type_ = match param.value {
            ValueType::None => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
            ValueType::String => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            ValueType::Integer => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
            ValueType::Double => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE,
            ValueType::Key(index) => {
                key_spec_index = index.into();
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY
            }
            ValueType::OneOf(words) => {
                let choices =
                    words.iter().map(|word| Param::new(word, ValueType::None).after(word));
                subargs = self.list(choices);
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF
            }
            ValueType::Either(choices) => {
                subargs = self.list(choices.iter().copied());
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF
            }
            ValueType::Block(parts) => {
                subargs = self.list(parts.iter().copied());
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK
            }
        };
        let flags = (u32::from(param.optional) * raw::REDISMODULE_CMD_ARG_OPTIONAL)
            | (u32::from(param.multiple) * raw::REDISMODULE_CMD_ARG_MULTIPLE);
        Arg {
            name: self.text(&param.name.to_lowercase()),
            type_,
            key_spec_index,
            token: param.token.map_or(null(), |token| self.text(token)),
            flags: flags as c_int,
            subargs,
            // SAFETY: the rest are optional texts.
            ..unsafe { zeroed() }
        }
    }
}

/// Specifies the key at argument `first`, and all later arguments too if `to_the_end`.
fn key_spec(first: c_int, to_the_end: bool, flags: u32) -> KeySpec {
    // SAFETY: every field is an integer or an optional text.
    let mut spec: KeySpec = unsafe { zeroed() };
    spec.flags = flags.into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = first;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.lastkey = if to_the_end { -1 } else { 0 };
    spec.fk.range.keystep = 1;
    spec
}

/// Specifies the keys that follow their number, which is argument `at`.
fn counted_key_spec(at: c_int, flags: u32) -> KeySpec {
    let mut spec = key_spec(at, false, flags);
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_KEYNUM;
    spec.fk.keynum.keynumidx = 0;
    spec.fk.keynum.firstkey = 1;
    spec.fk.keynum.keystep = 1;
    spec
}

/// Specifies the key that follows the first `keyword` from argument `search_from` on.
fn keyword_key_spec(keyword: *const c_char, search_from: usize, flags: u32) -> KeySpec {
    let mut spec = key_spec(0, false, flags);
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
    spec.bs.keyword.keyword = keyword;
    spec.bs.keyword.startfrom = search_from as c_int;
    spec
}

fn key_specs(command: &Command, arena: &mut Arena) -> Vec<KeySpec> {
    let read = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;
    let own = match command.access {
        Access::Read => read,
        Access::Insert => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT,
        Access::Delete => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE,
        Access::Update => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
    };
    let mut specs = match command.keys {
        Keys::None => vec![],
        Keys::First => vec![key_spec(1, false, own)],
        Keys::All => vec![key_spec(1, false, own), key_spec(2, true, read)],
        Keys::Counted => vec![key_spec(1, false, own), counted_key_spec(2, read)],
        Keys::FirstAndAfter { keyword, search_from } => {
            // Like the source of `RENAME`, the key is read and then removed.
            let taken = raw::REDISMODULE_CMD_KEY_RW
                | raw::REDISMODULE_CMD_KEY_ACCESS
                | raw::REDISMODULE_CMD_KEY_DELETE;
            vec![key_spec(1, false, own), keyword_key_spec(arena.text(keyword), search_from, taken)]
        }
    };
    // SAFETY: a zeroed element is valid, and ends the list.
    specs.push(unsafe { zeroed() });
    specs
}

/// Gives the server a command's documentation, arity and key specifications.
///
/// # Safety
/// `created` must be the server's record of `command`, during the module's load.
pub unsafe fn describe(
    created: *mut raw::RedisModuleCommand,
    command: &Command,
) -> Result<(), String> {
    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<KeySpec>(),
        sizeof_arg: size_of::<Arg>(),
    };
    let mut arena = Arena::default();
    let mut specs = key_specs(command, &mut arena);
    let info = raw::RedisModuleCommandInfo {
        version: &raw const version,
        summary: arena.text(command.summary),
        complexity: null(),
        since: arena.text(command.since),
        history: null_mut(),
        tips: if command.cacheable { null() } else { c"dont_cache".as_ptr() },
        arity: command.arity,
        key_specs: if command.keys == Keys::None { null_mut() } else { specs.as_mut_ptr() },
        args: arena.list(command.params.iter().copied()),
    };
    // SAFETY: the caller's contract; the server copies everything.
    match unsafe { api!(RedisModule_SetCommandInfo)(created, &raw const info) } {
        OK => Ok(()),
        _ => Err(format!("the server refused the description of {}", command.name)),
    }
}
