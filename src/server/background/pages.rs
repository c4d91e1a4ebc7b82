//! Mapping a range of pages on any version of Linux, without changing their contents.

use std::ops::Range;

use bloomline_core::base::buffer::pages::{Advice, PAGE, advise};

/// Gives each page of `addresses` its own writable memory. Other threads may use the pages meanwhile.
pub fn map(addresses: Range<usize>) {
    let refusal = advise(addresses.clone(), Advice::Map).err().and_then(|why| why.raw_os_error());
    if refusal == Some(libc::EINVAL) {
        (addresses.start / PAGE * PAGE..addresses.end).step_by(PAGE).for_each(fault_in);
    }
}

/// Maps one page on Linux before 5.14, which has no call for a whole range.
///
/// A write from here would race with the main thread's. So the kernel is asked to OR the page's first
/// word with 0, which it does atomically and for any address.
#[cfg(target_os = "linux")]
fn fault_in(page: usize) {
    let operation = libc::FUTEX_OP(libc::FUTEX_OP_OR, 0, libc::FUTEX_OP_CMP_EQ, 0);
    let (command, unused_word) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, 0u32);
    // SAFETY: no byte changes, and an invalid address is only an error. At worst this wakes a thread
    // that waits on that word, and every user of futexes must allow for spurious wake-ups.
    unsafe {
        libc::syscall(libc::SYS_futex, &raw const unused_word, command, 0, 0usize, page, operation)
    };
}

#[cfg(not(target_os = "linux"))]
fn fault_in(_page: usize) {}

/// Joins blocks that lie next to each other, apart from an allocator's padding.
pub fn runs(blocks: impl Iterator<Item = Range<usize>>) -> impl Iterator<Item = Range<usize>> {
    let mut blocks = blocks.peekable();
    std::iter::from_fn(move || {
        let mut run = blocks.next()?;
        while let Some(next) = blocks.next_if(|it| it.start.wrapping_sub(run.end) <= 2 * PAGE) {
            run.end = next.end;
        }
        Some(run)
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use bloomline_core::base::buffer::pages::addresses;
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

    use super::*;

    /// Makes `madvise` fail with `EINVAL` on this thread, as an old kernel does for new advice.
    fn lose_madvise() {
        let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
        let mut steps = [
            step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
            step(BPF_JMP | BPF_JEQ | BPF_K, 1, libc::SYS_madvise as u32),
            step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32),
            step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
        ];
        let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the kernel copies the program, which binds only this thread.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
            let mode = libc::SECCOMP_MODE_FILTER as usize;
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
        }
    }

    fn page_faults() -> i64 {
        // SAFETY: zeros are a valid `rusage`, which the call fills in.
        unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), 0);
            usage.ru_minflt
        }
    }

    #[test]
    fn pages_are_mapped_and_unchanged_on_a_kernel_that_cannot_map_a_range() {
        // This is above the size from which the system's allocator always takes fresh pages.
        let mut bytes = vec![0u8; 40 << 20];
        bytes[..3 * PAGE].fill(0xa5);
        let range = addresses(&bytes);
        let on_an_old_kernel = move || {
            lose_madvise();
            assert!(advise(range.clone(), Advice::Map).is_err());
            map(range);
        };
        std::thread::spawn(on_an_old_kernel).join().unwrap();

        let before = page_faults();
        bytes[3 * PAGE..].iter_mut().step_by(PAGE).for_each(|byte| *byte += 1);
        assert!(page_faults() - before < 10);
        assert!(bytes[..3 * PAGE].iter().all(|&byte| byte == 0xa5));
    }
}
