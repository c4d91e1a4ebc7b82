//! Registering commands, and the way from the server into them.

use std::ffi::c_int;
use std::sync::OnceLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use seq_macro::seq;

use super::{Call, Error, OK, Param, Result, c_text, docs, guarded};

pub struct Command {
    /// In lower case.
    pub name: String,
    pub summary: &'static str,
    pub params: Vec<Param>,
    /// As the server counts it: the number of words, or minus the least number.
    pub arity: i32,
    pub access: Access,
    pub keys: Keys,
    /// The ACL category of the command's family.
    pub category: &'static str,
    /// Whether it is in `@fast`.
    pub fast: bool,
    /// Whether clients may cache its reply.
    pub cacheable: bool,
    pub run: Box<dyn Fn(&Call) -> Result + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Takes memory, so the server refuses it past `maxmemory`.
    Insert,
    Delete,
    /// May free memory, so it must run past `maxmemory`.
    Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    None,
    First,
    /// The first is written; all others are read.
    All,
}

static COMMANDS: OnceLock<Vec<Command>> = OnceLock::new();

/// The server tells a command's function nothing about the command, so each needs its own.
const ENTRIES: [raw::RedisModuleCmdFunc; 80] = seq!(N in 0..80 { [#(Some(entry::<N>),)*] });

unsafe extern "C" fn entry<const INDEX: usize>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server's own arguments, valid until this returns.
    dispatch(INDEX, &unsafe { Call::new(ctx, std::slice::from_raw_parts(argv, argc as usize)) });
    OK
}

#[inline(never)]
fn dispatch(index: usize, call: &Call) {
    let run = || {
        let command = &COMMANDS.get().expect("registered")[index];
        // Redis 6.2 does not know the arity of a module's commands.
        let words = call.arity() as i32;
        if words != command.arity && (command.arity > 0 || words < -command.arity) {
            return Err(Error::WrongArity);
        }
        (command.run)(call)
    };
    let panicked = || Err("ERR internal error in Bloomline; the server's log has the cause".into());
    if let Err(error) = guarded(run).unwrap_or_else(panicked) {
        guarded(|| call.reply().error(&error));
    }
}

/// # Safety
/// `ctx` must be that of the module's load.
pub unsafe fn register(
    ctx: *mut RedisModuleCtx,
    table: fn() -> Vec<Command>,
) -> std::result::Result<(), String> {
    let commands = COMMANDS.get_or_init(table);
    let mut categories = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let flags = match command.access {
            Access::Read => c"readonly fast",
            Access::Insert => c"write deny-oom",
            Access::Delete => c"write fast",
            Access::Update => c"write",
        };
        let (first, last) = match command.keys {
            Keys::None => (0, 0),
            Keys::First => (1, 1),
            Keys::All => (1, -1),
        };
        let (name, entry) = (c_text(&command.name), ENTRIES[index]);
        // SAFETY: the caller's contract; the server copies the texts.
        unsafe {
            let create = api!(RedisModule_CreateCommand);
            if create(ctx, name.as_ptr(), entry, flags.as_ptr(), first, last, first) != OK {
                return Err(format!("another module has the command {}", command.name));
            }
        }
        if let Some(find) = newer_api!(RedisModule_GetCommand) {
            // SAFETY: the caller's contract; the command has just been created.
            unsafe {
                let created = find(ctx, name.as_ptr());
                docs::describe(created, command)?;
                categorise(ctx, created, command, &mut categories);
            }
        }
    }
    Ok(())
}

/// Redis 7.2 lets a module use the server's ACL categories, and 7.4 add its own.
unsafe fn categorise(
    ctx: *mut RedisModuleCtx,
    created: *mut raw::RedisModuleCommand,
    command: &Command,
    added: &mut Vec<&'static str>,
) {
    let Some(set_categories) = newer_api!(RedisModule_SetCommandACLCategories) else { return };
    let mut categories = vec![if command.access == Access::Read { "read" } else { "write" }];
    categories.extend(command.fast.then_some("fast"));
    if let Some(add_category) = newer_api!(RedisModule_AddACLCategory) {
        if !added.contains(&command.category) {
            // SAFETY: the caller's contract. It fails only if the category is there already.
            unsafe { add_category(ctx, c_text(command.category).as_ptr()) };
            added.push(command.category);
        }
        categories.push(command.category);
    }
    // SAFETY: the caller's contract.
    unsafe { set_categories(created, c_text(&categories.join(" ")).as_ptr()) };
}
