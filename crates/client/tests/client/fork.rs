//! The library in a forked child, as under a server that forks its workers.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use bloomline_client::Settings;
use harness::wait_until;

use crate::support::start;

/// Runs `child` in a forked process while `parent` runs here, and returns whether the child passed.
fn forked(child: impl FnOnce(), parent: impl FnOnce()) -> bool {
    // SAFETY: the child uses only the library and the allocator, and ends without running destructors.
    unsafe {
        let id = libc::fork();
        if id == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into());
        }
        parent();
        let mut status = 0;
        libc::waitpid(id, &mut status, 0) == id && status == 0
    }
}

#[test]
fn a_forked_child_gets_a_mirror_of_its_own_and_leaves_no_thread() {
    let (_server, client) = start();
    let filter = client.create("k", &Settings::bloom(1e-6)).unwrap();
    let (mirror, is_done) = (filter.mirror().unwrap(), AtomicBool::new(false));
    thread::scope(|scope| {
        // This thread may hold any of the library's locks at the moment of a fork.
        scope.spawn(|| {
            for number in (0..).take_while(|_| !is_done.load(Relaxed)) {
                mirror.add(format!("busy{number}")).and(mirror.contains("busy")).unwrap();
            }
        });
        let passed = (0..5).all(|round| {
            let (item, (mut here, mut there)) = (format!("{round}"), UnixStream::pair().unwrap());
            let child = || {
                there.read_exact(&mut [0]).unwrap();
                // The inherited copy lacks this item, and its lease has not ended yet.
                assert!(mirror.contains(&item).unwrap());
                wait_until("the child has a copy", || mirror.try_contains(&item) == Some(true));
                assert!(filter.add(format!("child{round}")).unwrap());
                client.close();
                let threads = || fs::read_dir("/proc/self/task").unwrap().count();
                wait_until("the threads have gone", || threads() == 1);
            };
            let parent = || {
                filter.add(&item).unwrap();
                here.write_all(&[0]).unwrap();
            };
            forked(child, parent) && mirror.contains(format!("child{round}")).unwrap()
        });
        is_done.store(true, Relaxed);
        assert!(passed);
    });
    assert_eq!(mirror.stats().reloads, 0);
}
