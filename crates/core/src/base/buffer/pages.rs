//! Advice to the kernel about pages of memory.
//!
//! No advice here changes any contents, so it is safe for any range of addresses. If the kernel
//! refuses it, only speed is lost.

use std::io;
use std::ops::Range;

/// The smallest page size of any supported system.
pub const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy)]
pub enum Advice {
    /// Maps the pages for writing in one call, which is faster than one fault for each. Linux has
    /// this from 5.14, and gives `EINVAL` before.
    Map,
    AllowHuge,
    ForbidHuge,
    /// Gathers pages that are mapped already into huge ones.
    MakeHuge,
}

/// Gives the advice for every page that overlaps `addresses`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library has no `madvise`")]
pub fn advise(addresses: Range<usize>, advice: Advice) -> io::Result<()> {
    const MADV_COLLAPSE: libc::c_int = 25;
    let advice = match advice {
        Advice::Map => libc::MADV_POPULATE_WRITE,
        Advice::AllowHuge => libc::MADV_HUGEPAGE,
        Advice::ForbidHuge => libc::MADV_NOHUGEPAGE,
        Advice::MakeHuge => MADV_COLLAPSE,
    };
    // SAFETY: `sysconf` only reads a number, and none of this advice changes any contents.
    let status = unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = addresses.start / page * page;
        libc::madvise(std::ptr::without_provenance_mut(start), addresses.end - start, advice)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

#[cfg(not(target_os = "linux"))]
pub fn advise(_addresses: Range<usize>, _advice: Advice) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Returns the addresses that `bytes` occupies.
pub fn addresses(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}
