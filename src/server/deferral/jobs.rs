//! Blocking clients, running the thread that they wait for, and running their commands afterwards.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use bloomline_core::base::budget::total;
use bloomline_core::base::buffer::Extent;
use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::checks;
use crate::server::background::mapping::Mapping;
use crate::server::background::{Spare, Supply, room, spawn};
use crate::server::call::{Call, Rerun};
use crate::server::error::{Error, Result};
use crate::server::keyspace::may_write_unprompted;
use crate::server::{OK, catch_panic};

const POLL_MS: i64 = 1;

/// What a thread is to do for a waiting command.
#[derive(Clone, Copy, Default)]
pub struct Work<'a> {
    pub mappings: &'a [Arc<Mapping>],
    pub spares: &'a [Extent],
    /// Whether the spares are to be mapped as well as allocated.
    pub maps: bool,
}

/// The first client that needs a spare takes it. The last client frees those that remain.
type SharedSpares = Rc<RefCell<Vec<Spare>>>;

/// The clients that wait for one key. They share one thread and its spare buffers.
struct Job {
    database: i32,
    key: Vec<u8>,
    /// This is `None` once the thread has handed over its spares.
    thread: Option<JoinHandle<Vec<Spare>>>,
    spares: SharedSpares,
    clients: Vec<(*mut RedisModuleBlockedClient, Waiter)>,
}

/// What is needed to run a waiting client's command.
struct Waiter {
    rerun: Rerun,
    was_replica: bool,
    spares: SharedSpares,
}

thread_local!(static JOBS: RefCell<Vec<Job>> = RefCell::default());

static ANY_JOBS: AtomicBool = AtomicBool::new(false);

/// Returns whether any client is waiting for memory.
#[inline(always)]
pub fn any_waiting() -> bool {
    ANY_JOBS.load(Relaxed)
}

impl Job {
    fn start(call: &Call, work: Work) -> Option<Self> {
        // Even a failed attempt would cost addresses: glibc reserves 64 MB for a thread, and keeps them.
        if !room::is_ample(total(work.spares.iter().map(|extent| extent.len))) {
            return None;
        }
        let (mappings, maps) = (work.mappings.to_vec(), work.maps);
        let spares: Vec<_> = work.spares.iter().copied().map(Spare::reserve).collect();
        let thread = spawn(move || {
            let spares: Vec<_> = spares.into_iter().filter_map(Spare::allocate).collect();
            mappings.iter().for_each(|mapping| mapping.run());
            spares.iter().filter(|_| maps).for_each(Spare::map);
            spares
        })?;
        let (database, key) = (call.database(), call.arg(1).to_vec());
        Some(Self { database, key, thread: Some(thread), spares: Rc::default(), clients: vec![] })
    }

    fn is_for(&self, call: &Call) -> bool {
        self.database == call.database() && self.key == call.arg(1)
    }

    /// Unblocks the clients whose commands can run now. Writes go on waiting while writes are paused.
    fn release_clients(&mut self) {
        if let Some(finished) = self.thread.take_if(|thread| thread.is_finished()) {
            self.spares.replace(finished.join().unwrap_or_default());
        }
        if self.thread.is_some() {
            return;
        }
        let is_paused = !may_write_unprompted();
        let can_run = |(_, waiter): &mut (_, Waiter)| !(waiter.rerun.is_write && is_paused);
        for (client, waiter) in self.clients.extract_if(.., can_run) {
            let waiter = Box::into_raw(Box::new(waiter)).cast();
            // SAFETY: the handle stays valid until this call, even if its client has gone.
            unsafe { api!(RedisModule_UnblockClient)(client, waiter) };
        }
    }
}

pub fn has_job_for(call: &Call) -> bool {
    any_waiting() && JOBS.with_borrow(|jobs| jobs.iter().any(|job| job.is_for(call)))
}

/// Blocks the client until `work` is done, and returns [`Error::Deferred`]. If other clients are
/// waiting for the key, it waits for their work instead. Returns `Ok` if the client cannot wait.
pub fn defer(call: &Call, work: Work) -> Result {
    let Some(rerun) = call.rerun.filter(|&rerun| checks::may_wait(call, rerun)) else {
        return Ok(());
    };
    JOBS.with_borrow_mut(|jobs| {
        if !jobs.iter().any(|job| job.is_for(call)) {
            jobs.extend(Job::start(call, work));
        }
        let Some(job) = jobs.iter_mut().find(|job| job.is_for(call)) else { return Ok(()) };
        let was_replica = call.is_on_replica();
        let waiter = Waiter { rerun, was_replica, spares: Rc::clone(&job.spares) };
        // SAFETY: the context is valid for the call, and its client may be blocked.
        unsafe {
            let block = api!(RedisModule_BlockClient);
            job.clients.push((block(call.ctx, Some(resume), None, Some(free_waiter), 0), waiter));
            if !ANY_JOBS.swap(true, Relaxed) {
                poll_later(call.ctx);
            }
        }
        Err(Error::Deferred)
    })
}

/// # Safety
/// `ctx` must be valid.
unsafe fn poll_later(ctx: *mut RedisModuleCtx) {
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_CreateTimer)(ctx, POLL_MS, Some(poll), null_mut()) };
}

/// Releases the clients of finished jobs. A timer does this, because only the main thread can tell
/// whether writes are paused.
unsafe extern "C" fn poll(ctx: *mut RedisModuleCtx, _data: *mut c_void) {
    let release = |jobs: &mut Vec<Job>| {
        jobs.iter_mut().for_each(Job::release_clients);
        jobs.retain(|job| !job.clients.is_empty());
        ANY_JOBS.store(!jobs.is_empty(), Relaxed);
        if !jobs.is_empty() {
            // SAFETY: the context is the server's own argument.
            unsafe { poll_later(ctx) };
        }
    };
    catch_panic(|| JOBS.with_borrow_mut(release));
}

/// Runs a command that has waited. The server skips this if the client has gone or has been answered.
unsafe extern "C" fn resume(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: these are the server's own arguments, and the private data is a `Waiter`.
    let (call, Waiter { rerun, was_replica, spares }) = unsafe {
        let waiter = api!(RedisModule_GetBlockedClientPrivateData)(ctx).cast::<Waiter>();
        (Call::new(ctx, std::slice::from_raw_parts(argv, argc as usize)), &*waiter)
    };
    catch_panic(|| {
        if let Err(error) = checks::repeat(&call, *rerun, *was_replica) {
            return call.reply().error(&error);
        }
        let swap_spares = || Supply::with(|it| it.spares = spares.replace(it.spares.split_off(0)));
        swap_spares();
        (rerun.run)(rerun.index, &call);
        swap_spares();
    });
    OK
}

unsafe extern "C" fn free_waiter(_ctx: *mut RedisModuleCtx, waiter: *mut c_void) {
    // SAFETY: the box came from `release_clients`, and the server is done with it.
    catch_panic(|| drop(unsafe { Box::from_raw(waiter.cast::<Waiter>()) }));
}
