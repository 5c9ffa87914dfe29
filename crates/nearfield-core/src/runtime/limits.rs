//! Whether the system has room for more memory.
//!
//! A limit on the process (`ulimit -v` or `-d`) fails an allocation, so a trial finds it. The machine
//! and a cgroup grant any allocation, and kill the process that touches too many pages, so what they
//! have free is read first.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A thread is granted this much between two looks, so that small calls pay nothing.
const MIN_CHECKED_BYTES: usize = 128 << 10;
/// Less is not worth reading what is free.
const MIN_MEASURED_BYTES: usize = 8 << 20;
/// More is always worth a trial, as Windows, and Linux without overcommit, fail allocations too.
const MIN_TRIAL_BYTES: usize = 256 << 20;
/// The range of what must stay free beside a request, for allocations that nothing checks.
const MARGIN_BYTES: [usize; 2] = [1 << 20, 16 << 20];
/// One reading of what is free serves for this long, and for at most this many bytes.
const CREDIT: (Duration, u64) = (Duration::from_millis(100), 256 << 20);

/// Whether `bytes` more can be allocated and used.
#[inline]
pub fn has_room(bytes: u128) -> bool {
    thread_local! {
        /// What has been granted since the last look. Small requests add up, as for many columns.
        static UNCHECKED: Cell<usize> = const { Cell::new(0) };
    }
    let Ok(bytes) = usize::try_from(bytes) else { return false };
    let unchecked = UNCHECKED.get().saturating_add(bytes);
    let is_due = unchecked >= MIN_CHECKED_BYTES;
    UNCHECKED.set(if is_due { 0 } else { unchecked });
    !is_due || has_room_and_margin(bytes)
}

fn has_room_and_margin(bytes: usize) -> bool {
    let wanted = bytes.saturating_add(bytes.clamp(MARGIN_BYTES[0], MARGIN_BYTES[1]));
    (bytes < MIN_MEASURED_BYTES || is_free(wanted as u64))
        && ((bytes < MIN_TRIAL_BYTES && !system::is_limited()) || is_granted(wanted))
}

fn is_free(bytes: u64) -> bool {
    /// Never waited for: in a forked child its holder may be gone.
    static LEFT: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    if let Ok(Some((read, left))) = LEFT.try_lock().as_deref_mut()
        && read.elapsed() < CREDIT.0
        && bytes <= *left
    {
        *left -= bytes;
        return true;
    }
    let spare = || system::free_bytes().unwrap_or(u64::MAX).checked_sub(bytes);
    let spare = spare().or_else(|| {
        system::release_freed();
        spare()
    });
    if let Ok(mut left) = LEFT.try_lock() {
        *left = spare.map(|spare| (Instant::now(), (spare / 4).min(CREDIT.1)));
    }
    spare.is_some()
}

/// The trial bypasses the global allocator, which may end the program when it fails.
fn is_granted(bytes: usize) -> bool {
    let Ok(layout) = Layout::from_size_align(bytes, 1) else { return false };
    // SAFETY: the size is not zero, and a block is freed with the layout that it was given for.
    unsafe {
        // An allocation that nothing looks at may be optimised away.
        let block = std::hint::black_box(System.alloc(layout));
        if !block.is_null() {
            System.dealloc(block, layout);
        }
        !block.is_null()
    }
}

/// Whether the stacks of this many new threads fit. It is called before any thread is started.
pub(super) fn has_room_for_threads(count: usize) -> bool {
    /// Rust's default stack, with the thread's local data.
    const THREAD_BYTES: usize = 2_200_000;
    system::limit_arenas();
    // Stacks take addresses, but hardly any pages.
    !system::is_limited() || is_granted(count * THREAD_BYTES + MARGIN_BYTES[0])
}

pub(super) use system::is_limited;

#[cfg(target_os = "linux")]
mod system {
    pub use crate::runtime::cgroup::free_bytes;

    fn soft_limit(of_addresses: bool) -> Option<libc::rlim_t> {
        let resource = if of_addresses { libc::RLIMIT_AS } else { libc::RLIMIT_DATA };
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only to `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        Some(limit.rlim_cur).filter(|&bytes| bytes != libc::RLIM_INFINITY)
    }

    /// Whether the process has a limit on its addresses or on its data.
    pub fn is_limited() -> bool {
        soft_limit(true).or_else(|| soft_limit(false)).is_some()
    }

    /// glibc reserves 64 MB of addresses for each thread that allocates, which would use up a limit
    /// on them. This allows one such arena for each gigabyte.
    pub fn limit_arenas() {
        #[cfg(target_env = "gnu")]
        if let Some(arenas) = soft_limit(true).map(|bytes| 1 + (bytes >> 30).min(1024))
            && std::env::var_os("MALLOC_ARENA_MAX").is_none()
        {
            // SAFETY: it takes no pointer, and changes only where later blocks come from.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas as libc::c_int) };
        }
    }

    /// Hands back the pages that the allocator keeps, which count as used.
    pub fn release_freed() {
        #[cfg(target_env = "gnu")]
        // SAFETY: it touches no block that is in use.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use sysinfo::{MemoryRefreshKind, RefreshKind, System};

    /// These systems compress memory and grow their swap, so they have more than they report.
    const MIN_FREE_BYTES: u64 = 256 << 20;

    pub fn free_bytes() -> Option<u64> {
        let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
        let system = System::new_with_specifics(memory);
        let free = system.available_memory() + system.free_swap();
        (system.total_memory() > 0).then_some(free.max(MIN_FREE_BYTES))
    }

    pub fn is_limited() -> bool {
        false
    }

    pub fn limit_arenas() {}

    pub fn release_freed() {}
}
