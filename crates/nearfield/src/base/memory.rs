//! Refuses results that would not fit, which would otherwise end the process.

use std::fmt::Arguments;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::Error;

/// Smaller results are not worth a trial allocation.
const MIN_TRIAL_BYTES: u128 = 1 << 20;
/// Smaller ones are not worth asking the system what is free.
const MIN_CHECKED_BYTES: u128 = 1 << 28;

/// Whether there is room for `bytes`. The error says `what` needs how much, and gives `advice`.
pub fn admit(bytes: u128, what: Arguments<'_>, advice: &str) -> Result<(), Error> {
    let is_free = bytes < MIN_CHECKED_BYTES || free_bytes().is_none_or(|free| bytes <= free.into());
    if is_free && (bytes < MIN_TRIAL_BYTES || is_granted(bytes)) {
        return Ok(());
    }
    let size = describe(bytes);
    Err(Error::Memory(format!("{what} need {size}, more memory than is free; {advice}")))
}

/// Room for `len` rows of a result, if that many `copies` of it fit in memory.
pub fn rows<T>(len: usize, copies: usize) -> Result<Vec<T>, Error> {
    let bytes = len as u128 * (copies * size_of::<T>()) as u128;
    admit(bytes, format_args!("the results of {len} points"), "work in parts")?;
    Ok(nearfield_core::runtime::memory::large_vec(len))
}

/// A size as people read it.
pub fn describe(bytes: u128) -> String {
    let (size, unit) = match bytes as f64 {
        bytes @ ..1e9 => (bytes / 1e6, "MB"),
        bytes @ ..1e13 => (bytes / 1e9, "GB"),
        bytes @ ..1e17 => (bytes / 1e12, "TB"),
        bytes => return format!("{bytes:.1e} bytes"),
    };
    format!("{size:.digits$} {unit}", digits = usize::from(size < 10.0))
}

/// With overcommit an allocation can succeed, and the process be killed when it touches the pages.
fn free_bytes() -> Option<u64> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()),
    );
    let in_container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = system.available_memory().min(in_container.unwrap_or(u64::MAX));
    (system.total_memory() > 0).then(|| free + system.free_swap())
}

/// Tries the allocation, as a limit on the process may be lower than what is free.
fn is_granted(bytes: u128) -> bool {
    let mut trial = Vec::<u8>::new();
    let granted = usize::try_from(bytes).is_ok_and(|bytes| trial.try_reserve_exact(bytes).is_ok());
    // An allocation that nothing looks at may be optimised away.
    std::hint::black_box(trial);
    granted
}
