//! Keeps a panic quiet if it is caught, as a reader does with that of a library on a corrupt file.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

/// What the latest panic would have printed.
static LATEST: Mutex<String> = Mutex::new(String::new());

/// Runs `work`, and prints the text of a panic only if that ends it. A hook cannot tell which will.
pub fn quiet_unless_fatal<T>(work: impl FnOnce() -> T) -> T {
    let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let trace = Backtrace::capture();
        let is_asked_for = trace.status() == BacktraceStatus::Captured;
        *latest() = if is_asked_for { format!("{info}\n{trace}") } else { info.to_string() };
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(usual);
    outcome.unwrap_or_else(|payload| {
        // If standard error is gone, the status still tells.
        let _ = writeln!(std::io::stderr(), "nearfield {}", latest());
        panic::resume_unwind(payload)
    })
}
