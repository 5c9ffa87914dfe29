//! Lets Ctrl-C stop work that runs without the GIL.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use nearfield::Progress;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

/// The least time between two checks, as each may have to wait for the GIL.
const INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// What a signal's handler raised, until the call that it stopped returns.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// A progress callback that runs Python's signal handlers, and cancels if one raises.
pub fn listener() -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
    let mut checked = Instant::now();
    move |_| {
        if checked.elapsed() >= INTERVAL {
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                RAISED.set(Some(error));
                return ControlFlow::Break(());
            }
            checked = Instant::now();
        }
        ControlFlow::Continue(())
    }
}

/// The exception for which a [`listener`] cancelled.
pub fn raised() -> PyErr {
    RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}
