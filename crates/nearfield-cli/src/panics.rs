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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The hook and standard error are the process's, so the test runs again in one of its own.
    #[test]
    fn only_a_fatal_panic_is_printed() {
        const OUTCOME: &str = "NEARFIELD_TEST_PANIC";
        if let Ok(outcome) = std::env::var(OUTCOME) {
            return quiet_unless_fatal(|| {
                let reader = std::thread::spawn(|| panic::catch_unwind(|| panic!("no knots")));
                assert!(reader.join().unwrap().is_err());
                assert!(outcome == "caught", "a fault of our own");
            });
        }
        let run = |outcome| {
            let mut test = Command::new(std::env::current_exe().unwrap());
            test.args(["only_a_fatal_panic_is_printed", "--nocapture"]).env(OUTCOME, outcome);
            let output = test.output().unwrap();
            (output.status.success(), String::from_utf8(output.stderr).unwrap())
        };
        assert_eq!(run("caught"), (true, String::new()));
        let (passed, printed) = run("fatal");
        assert!(!passed && printed.contains("a fault of our own"), "{printed}");
        assert!(!printed.contains("no knots"), "{printed}");
    }
}
