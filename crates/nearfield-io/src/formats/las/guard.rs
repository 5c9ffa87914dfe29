//! Turns a panic of the `laz` crate into an error, and keeps it from being printed.
//!
//! Some damage makes the decoder index out of range, as its coding has no checksum. A build with
//! overflow checks can also stop the encoder, whose arithmetic wraps.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn guarded<T>(code: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    static HOOK: Once = Once::new();
    // The hook cannot be changed during a panic, and one that aborts must be reported.
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(wrap_hook);
    }
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(code));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(io::Error::other("the LAZ coder failed")))
}

/// Every other panic still reaches the program's own hook.
fn wrap_hook() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_GUARDED.get() {
            report(panic);
        }
    }));
}
