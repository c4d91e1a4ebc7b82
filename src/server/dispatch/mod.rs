//! Registering the commands, and passing the server's calls on to them.

mod keys;

use std::ffi::c_int;
use std::sync::OnceLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use seq_macro::seq;

use super::call::{Call, Rerun};
use super::command::{Access, Command, Keys};
use super::declaration::Declaration;
use super::deferral::checks::is_dry_run;
use super::error::Error;
use super::{OK, c_text, catch_panic, docs};

static COMMANDS: OnceLock<Vec<&Command>> = OnceLock::new();

/// One function for each command, because the server does not tell a function which command it is.
const ENTRIES: [raw::RedisModuleCmdFunc; 128] = seq!(N in 0..128 { [#(Some(entry::<N>),)*] });

unsafe extern "C" fn entry<const INDEX: usize>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: these are the server's own arguments, which are valid until this returns.
    let mut call = unsafe { Call::new(ctx, std::slice::from_raw_parts(argv, argc as usize)) };
    first_run(INDEX, &mut call);
    OK
}

/// Runs a command that has just arrived, and so may still be deferred.
#[inline(never)]
fn first_run(index: usize, call: &mut Call) {
    let Some(command) = COMMANDS.get().map(|commands| commands[index]) else { return };
    if is_dry_run() {
        return call.reply().ok();
    }
    let (is_write, takes_memory) =
        (command.access != Access::Read, command.access == Access::Insert);
    call.rerun = Some(Rerun { run: second_run, index, is_write, takes_memory });
    run(command, call);
}

fn second_run(index: usize, call: &Call) {
    COMMANDS.get().into_iter().for_each(|commands| run(commands[index], call));
}

/// Runs a command, and replies with its error if it has one.
#[inline(always)]
fn run(command: &Command, call: &Call) {
    let run = || {
        if command.keys.are_movable() && keys::answer_request(call, command.keys) {
            return Ok(());
        }
        // Redis 6.2 does not know the arity of a module's commands.
        let words = call.arity() as i32;
        if words != command.arity && (command.arity > 0 || words < -command.arity) {
            return Err(Error::WrongArity);
        }
        if command.keys.are_movable() {
            keys::check(call, command.keys)?;
        }
        (command.run)(call)
    };
    let panicked = || Err("ERR internal error in Bloomline; the server's log has the cause".into());
    if let Err(error) = catch_panic(run).unwrap_or_else(panicked) {
        catch_panic(|| {
            if command.access != Access::Read {
                call.note_failed_write(&error);
            }
            call.reply().error(&error);
        });
    }
}

/// Registers every family's commands with the server.
///
/// # Safety
/// `ctx` must be that of the module's load.
pub unsafe fn register(
    ctx: *mut RedisModuleCtx,
    families: &'static [Declaration],
) -> Result<(), String> {
    let all =
        || families.iter().flat_map(|it| it.commands.iter().map(|command| (command, it.category)));
    COMMANDS.get_or_init(|| all().map(|(command, _)| command).collect());
    let mut categories = Vec::new();
    for (index, (command, category)) in all().enumerate() {
        let mut flags = vec![match command.access {
            Access::Read => "readonly",
            Access::Insert => "write deny-oom",
            Access::Delete | Access::Update => "write",
        }];
        flags.extend(command.fast_flag.then_some("fast"));
        let is_asked = command.keys.are_movable() && keys::server_asks_for_keys();
        flags.extend(is_asked.then_some("getkeys-api"));
        let flags = c_text(&flags.join(" "));
        let (first, last) = match command.keys {
            Keys::None => (0, 0),
            Keys::First | Keys::Counted | Keys::FirstAndAfter { .. } => (1, 1),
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
                categorise(ctx, created, command, category, &mut categories);
            }
        }
    }
    Ok(())
}

/// Puts a command in its ACL categories. Redis 7.2 lets a module use the server's categories, and
/// Redis 7.4 lets it add its own.
unsafe fn categorise(
    ctx: *mut RedisModuleCtx,
    created: *mut raw::RedisModuleCommand,
    command: &Command,
    category: &'static str,
    added: &mut Vec<&'static str>,
) {
    let Some(set_categories) = newer_api!(RedisModule_SetCommandACLCategories) else { return };
    let mut categories = vec![if command.access == Access::Read { "read" } else { "write" }];
    categories.extend(command.fast.then_some("fast"));
    if let Some(add_category) = newer_api!(RedisModule_AddACLCategory) {
        if !added.contains(&category) {
            // SAFETY: the caller's contract. It fails only if the category is there already.
            unsafe { add_category(ctx, c_text(category).as_ptr()) };
            added.push(category);
        }
        categories.push(category);
    }
    // SAFETY: the caller's contract.
    unsafe { set_categories(created, c_text(&categories.join(" ")).as_ptr()) };
}
