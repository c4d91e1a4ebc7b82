//! Making one client wait while memory is prepared for its command, so that the others need not.
//!
//! The command has changed nothing when it is put off, and later runs from its start, on the main
//! thread. It is then outside the server's own checks, so those that may have gone stale are repeated.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use bloomline_core::base::buffer::mapping::Mapping;
use bloomline_core::base::buffer::{Buffer, Extent, Supply, discard, room};
use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::call::{Call, Rerun};
use super::error::{Error, Result};
use super::info::Info;
use super::{OK, catch_panic};

const POLL_MS: i64 = 1;
const STALE: &str =
    "TRYAGAIN the server changed while memory was being prepared, and nothing was done";

/// The work that a command waits for.
#[derive(Default)]
pub struct Preparation {
    pub mappings: Vec<Arc<Mapping>>,
    /// A buffer that the command is going to ask for, and whether it will touch it all over.
    pub spare: Option<(Extent, bool)>,
}

impl Preparation {
    fn run(self) -> Option<Buffer> {
        self.mappings.iter().for_each(|mapping| mapping.run());
        let (extent, is_touched) = self.spare?;
        let spare = allocate_with_room_to_spare(extent)?;
        spare.mapping().iter().filter(|_| is_touched).for_each(|mapping| mapping.run());
        Some(spare)
    }
}

/// Another job may have taken the room meanwhile. The command is then left to try for itself.
fn allocate_with_room_to_spare(extent: Extent) -> Option<Buffer> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    room::is_ample(extent.len).then(|| Buffer::allocate(extent).ok())?
}

/// The clients that wait for one key, which share one thread and one spare buffer.
struct Job {
    key: (i32, Vec<u8>),
    thread: JoinHandle<Option<Buffer>>,
    clients: Vec<(*mut RedisModuleBlockedClient, Rerun)>,
}

/// The first client that needs the buffer takes it, and the last one frees it if none did.
struct Spare(RefCell<Option<Buffer>>);

impl Drop for Spare {
    fn drop(&mut self) {
        if let Some(unused) = self.0.take() {
            let bytes = unused.extent().len;
            discard(unused, bytes);
        }
    }
}

struct Resumption {
    rerun: Rerun,
    spare: Rc<Spare>,
}

thread_local!(static JOBS: RefCell<Vec<Job>> = RefCell::default());

static ANY_JOBS: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn any_waiting() -> bool {
    ANY_JOBS.load(Relaxed)
}

impl Call<'_> {
    /// Blocks the client until `work` is done. The error, if that is possible, ends the command
    /// without a reply, and the caller must have changed nothing. Otherwise the work is given back.
    pub fn defer(&self, work: Preparation) -> Result<Preparation> {
        const MUST_NOT_WAIT: u32 = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA;
        let may_wait = || !self.has_flag(MUST_NOT_WAIT) && !self.is_upstream() && can_resume();
        // A thread itself takes addresses: glibc reserves 64 MB for it, and keeps them.
        let has_room = || work.spare.is_none_or(|(extent, _)| room::is_ample(extent.len));
        let Some(rerun) = self.rerun.filter(|_| may_wait() && has_room()) else { return Ok(work) };
        let key = (self.database(), self.arg(1).to_vec());
        JOBS.with_borrow_mut(|jobs| {
            let index = jobs.iter().position(|job| job.key == key).unwrap_or(jobs.len());
            if index == jobs.len() {
                let own = Preparation { mappings: work.mappings.clone(), ..work };
                let Ok(thread) = std::thread::Builder::new().spawn(|| own.run()) else {
                    return Ok(work);
                };
                jobs.push(Job { key, thread, clients: Vec::new() });
            }
            // SAFETY: the context is valid for the call, whose client may be blocked.
            unsafe {
                let block = api!(RedisModule_BlockClient);
                jobs[index]
                    .clients
                    .push((block(self.ctx, Some(resume), None, Some(forget), 0), rerun));
                if !ANY_JOBS.swap(true, Relaxed) {
                    poll_later(self.ctx);
                }
            }
            Err(Error::Deferred)
        })
    }

    /// Defers the command if others wait for its key, so that it does not allocate what they are given.
    pub fn wait_with_others(&self) -> Result {
        let is_own = |job: &Job| job.key.0 == self.database() && job.key.1 == self.arg(1);
        match any_waiting() && JOBS.with_borrow(|jobs| jobs.iter().any(is_own)) {
            true => self.defer(Preparation::default()).map(drop),
            false => Ok(()),
        }
    }

    /// A cluster may have given the key's slot away. The server checks that for a module's own calls.
    fn still_has_key(&self) -> bool {
        // SAFETY: the context and the name are valid for the call; "s" takes a string.
        !self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
            || unsafe {
                let reply = api!(RedisModule_Call)(
                    self.ctx,
                    c"EXISTS".as_ptr(),
                    c"s".as_ptr(),
                    self.argv[1],
                );
                let errno = std::io::Error::last_os_error().raw_os_error();
                if !reply.is_null() {
                    api!(RedisModule_FreeCallReply)(reply);
                }
                // A server may have renamed the command.
                !reply.is_null() || errno == Some(libc::ENOENT)
            }
    }
}

/// Redis 6.2 may not propagate a write made on a client's return, and in 7.0 `WAIT` would miss it.
fn can_resume() -> bool {
    let is_7_0 = newer_api!(RedisModule_GetCommand).is_some();
    let is_7_2 = newer_api!(RedisModule_SetCommandACLCategories).is_some();
    is_7_2 || (is_7_0 && Info::of(c"replication").number(c"repl_backlog_active") == 0)
}

/// During a failover, a shutdown or `CLIENT PAUSE`.
fn writes_are_paused() -> bool {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
}

unsafe fn poll_later(ctx: *mut RedisModuleCtx) {
    // SAFETY: the caller's context is valid.
    unsafe { api!(RedisModule_CreateTimer)(ctx, POLL_MS, Some(poll), null_mut()) };
}

/// Clients are released from here and not by the thread, which cannot tell when writes are paused.
unsafe extern "C" fn poll(ctx: *mut RedisModuleCtx, _data: *mut c_void) {
    let release = |jobs: &mut Vec<Job>| {
        for job in jobs.extract_if(.., |job| job.thread.is_finished() && !writes_are_paused()) {
            let spare = Rc::new(Spare(job.thread.join().ok().flatten().into()));
            for (client, rerun) in job.clients {
                let resumption = Box::new(Resumption { rerun, spare: Rc::clone(&spare) });
                // SAFETY: the handle stays valid until this call, even if its client has gone.
                unsafe {
                    api!(RedisModule_UnblockClient)(client, Box::into_raw(resumption).cast())
                };
            }
        }
        ANY_JOBS.store(!jobs.is_empty(), Relaxed);
        if !jobs.is_empty() {
            // SAFETY: the server's own argument.
            unsafe { poll_later(ctx) };
        }
    };
    catch_panic(|| JOBS.with_borrow_mut(release));
}

/// The server skips this for a client that has gone, or that it has answered on becoming a replica.
unsafe extern "C" fn resume(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server's own arguments, and what `poll` gave it.
    let (call, Resumption { rerun: (run, command), spare }) = unsafe {
        let resumption = api!(RedisModule_GetBlockedClientPrivateData)(ctx).cast::<Resumption>();
        (Call::new(ctx, std::slice::from_raw_parts(argv, argc as usize)), &*resumption)
    };
    catch_panic(|| {
        if writes_are_paused() || !can_resume() || !call.still_has_key() {
            return call.reply().error(&STALE.into());
        }
        Supply::with(|supply| supply.spare = spare.0.take());
        run(*command, &call);
        spare.0.replace(Supply::with(|supply| supply.spare.take()));
    });
    OK
}

unsafe extern "C" fn forget(_ctx: *mut RedisModuleCtx, resumption: *mut c_void) {
    // SAFETY: it came from `poll`, and the server is done with it.
    catch_panic(|| drop(unsafe { Box::from_raw(resumption.cast::<Resumption>()) }));
}
