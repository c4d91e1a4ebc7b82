//! Advice to the kernel about pages. None of it changes any contents, so it is safe for any range of
//! addresses, and a kernel that refuses it only loses the speed.

use std::ops::Range;

pub const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy)]
pub enum Advice {
    /// Maps the pages for writing, in one call and not one fault each.
    Map,
    AllowHuge,
    ForbidHuge,
    /// Gathers pages that are mapped already into huge ones.
    MakeHuge,
}

#[cfg(target_os = "linux")]
pub fn advise(addresses: Range<usize>, advice: Advice) {
    const MADV_COLLAPSE: libc::c_int = 25;
    let advice = match advice {
        Advice::Map => libc::MADV_POPULATE_WRITE,
        Advice::AllowHuge => libc::MADV_HUGEPAGE,
        Advice::ForbidHuge => libc::MADV_NOHUGEPAGE,
        Advice::MakeHuge => MADV_COLLAPSE,
    };
    // SAFETY: the first only reads a number. The second changes no contents.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = addresses.start / page * page;
        libc::madvise(std::ptr::without_provenance_mut(start), addresses.end - start, advice);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn advise(_addresses: Range<usize>, _advice: Advice) {}

pub fn addresses(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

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
