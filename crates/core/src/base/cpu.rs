//! Code that depends on the processor: cache control, and choosing instructions at run time.

#![allow(unsafe_code, reason = "vector and cache instructions are unsafe to call")]

/// How near to the processor a prefetch brings its line.
#[derive(Clone, Copy)]
pub enum Cache {
    First,
    /// The second-level cache, which can have more misses under way than the first.
    Second,
}

/// Asks for the cache line at `address`, which need not be valid. A busy processor may ignore that.
#[inline(always)]
pub fn prefetch(address: *const u8, cache: Cache) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match cache {
            Cache::First => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            Cache::Second => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no register or memory.
    unsafe {
        use std::arch::asm;
        match cache {
            Cache::First => {
                asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
            }
            Cache::Second => {
                asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
            }
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = (address, cache);
}

/// Writes zeros past the caches, which for a large array is twice as fast and evicts nothing.
pub fn zero_uncached(bytes: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_setzero_si128, _mm_sfence, _mm_stream_si128};
        let (head, vectors, tail) = bytemuck::pod_align_to_mut::<_, __m128i>(bytes);
        head.fill(0);
        tail.fill(0);
        // SAFETY: each vector is aligned and ours, and the fence comes before any other access.
        unsafe {
            vectors.iter_mut().for_each(|vector| _mm_stream_si128(vector, _mm_setzero_si128()));
            _mm_sfence();
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    bytes.fill(0);
}

/// Proof of which instructions the running code may use. It becomes a constant once inlined.
#[derive(Clone, Copy)]
pub struct Cpu {
    avx2: bool,
}

impl Cpu {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    #[inline(always)]
    pub fn has_avx2(self) -> bool {
        self.avx2
    }
}

/// Returns a mask with a bit for each position at which `block` has `byte`.
#[inline(always)]
pub fn places_of(byte: u8, block: &[u8; 64], cpu: Cpu) -> u64 {
    places::<true>(byte as i8, block, cpu)
}

/// Returns a mask with a bit for each position at which `block` has a space, a lower byte or a byte
/// that is not ASCII.
#[inline(always)]
pub fn places_not_graphic(block: &[u8; 64], cpu: Cpu) -> u64 {
    places::<false>(b'!' as i8, block, cpu)
}

/// Returns a mask of the bytes that equal `pivot` if `EQUAL`, and otherwise of those below it.
#[inline(always)]
fn places<const EQUAL: bool>(pivot: i8, block: &[u8; 64], cpu: Cpu) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if cpu.has_avx2() {
        use std::arch::x86_64::*;
        let mut places = 0;
        for half in bytemuck::cast::<_, [__m256i; 2]>(*block).into_iter().rev() {
            // SAFETY: `cpu` shows that the processor has AVX2.
            let found = unsafe {
                let pivot = _mm256_set1_epi8(pivot);
                _mm256_movemask_epi8(if EQUAL {
                    _mm256_cmpeq_epi8(pivot, half)
                } else {
                    _mm256_cmpgt_epi8(pivot, half)
                })
            };
            places = places << 32 | u64::from(found as u32);
        }
        return places;
    }
    let (_, pivot) = (cpu, wide::i8x16::splat(pivot));
    bytemuck::cast::<_, [wide::i8x16; 4]>(*block).into_iter().rfold(0, |places, bytes| {
        let found = if EQUAL { pivot.simd_eq(bytes) } else { pivot.simd_gt(bytes) };
        places << 16 | u64::from(found.to_bitmask())
    })
}

/// Runs `work` compiled for AVX2 where the processor has it, and portably elsewhere.
///
/// Only inlined code is compiled twice, so the closure and all that it calls in its loop must be
/// `#[inline(always)]`.
#[inline(always)]
pub fn accelerated<R>(work: impl FnOnce(Cpu) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce(Cpu) -> R) -> R {
            work(Cpu { avx2: true })
        }
        // SAFETY: `has_avx2` has checked each of these features.
        return unsafe { with_avx2(work) };
    }
    #[inline(never)]
    fn portably<R>(work: impl FnOnce(Cpu) -> R) -> R {
        work(Cpu { avx2: false })
    }
    portably(work)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn has_avx2() -> bool {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    #[cfg(test)]
    if FORCE_PORTABLE.get() {
        return false;
    }
    // One flag is quicker to read than the four that the standard library keeps.
    static IS_KNOWN_TO_HAVE: AtomicBool = AtomicBool::new(false);
    #[cold]
    fn detect() -> bool {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        if has_all {
            IS_KNOWN_TO_HAVE.store(true, Relaxed);
        }
        has_all
    }
    IS_KNOWN_TO_HAVE.load(Relaxed) || detect()
}

#[cfg(test)]
thread_local!(pub static FORCE_PORTABLE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
