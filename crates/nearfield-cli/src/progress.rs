//! Shows how far long work has come, and stops it cleanly at Ctrl-C.

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use nearfield::Progress;
use nearfield::field::{FieldKind, Source};
use nearfield::front_end::exit_between_commits;

use crate::report::count;

/// The time between two lines of progress in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

const PREPARING: &str = "preparing";

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A job's callback. If the job `writes`, Ctrl-C cancels it, so that no partial file is left.
pub fn watch(writes: bool) -> impl FnMut(Progress) -> ControlFlow<()> {
    watch_counting("points", writes)
}

/// As [`watch`], for a job that counts in another `unit`.
pub fn watch_counting(unit: &str, writes: bool) -> impl FnMut(Progress) -> ControlFlow<()> {
    watch_with(Display::new(PREPARING), unit, writes)
}

/// As [`watch`], for a job that counts nothing, and says what it is `doing` instead.
pub fn watch_doing(doing: &'static str, writes: bool) -> impl FnMut(Progress) -> ControlFlow<()> {
    watch_with(Display::new(doing), "points", writes)
}

fn watch_with(
    mut display: Display,
    unit: &str,
    writes: bool,
) -> impl FnMut(Progress) -> ControlFlow<()> {
    if writes {
        display.catch_interrupts();
    }
    move |progress| display.update(progress, unit)
}

/// As [`watch`], for a job that samples a field into a file.
pub fn watch_field(source: &Source) -> impl FnMut(Progress) -> ControlFlow<()> + use<> {
    let is_slow = source.kind == FieldKind::Mls && source.tolerance.is_none();
    let mut display = Display::new(if is_slow {
        "summing every face; --tolerance is faster"
    } else {
        "sampling"
    });
    display.catch_interrupts();
    move |progress| display.update(progress, "samples")
}

/// A bar on a terminal; elsewhere, a line now and then.
struct Display {
    bar: ProgressBar,
    last_line: Instant,
    /// What goes on before there is anything to count.
    first_pass: &'static str,
}

impl Display {
    fn new(first_pass: &'static str) -> Self {
        let bar = ProgressBar::new(1000).with_message(PREPARING);
        if let Ok(style) = ProgressStyle::with_template("{bar:30} {percent:>3}%  {elapsed}  {msg}")
        {
            bar.set_style(style);
        }
        // indicatif panics if its thread is refused, as under a batch system's limits.
        if std::io::stderr().is_terminal()
            && std::thread::Builder::new().spawn(|| ()).is_ok_and(|trial| trial.join().is_ok())
        {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self { bar, last_line: Instant::now(), first_pass }
    }

    /// Lets the first signal cancel between chunks, so that the unfinished output is removed.
    fn catch_interrupts(&self) {
        let handler = || {
            if INTERRUPTED.swap(true, Relaxed) {
                exit_between_commits(130);
            }
        };
        // Without a handler a signal still stops the program.
        let _ = ctrlc::set_handler(handler);
    }

    fn update(&mut self, progress: Progress, unit: &str) -> ControlFlow<()> {
        let message = match progress.points {
            0 if progress.share > 0.0 => self.first_pass.into(),
            0 => PREPARING.into(),
            points => format!("{} {unit}", count(points)),
        };
        if !std::io::stderr().is_terminal() && self.last_line.elapsed() > LOG_INTERVAL {
            let _ = writeln!(std::io::stderr(), "{:.0}%: {message}", 100.0 * progress.share);
            self.last_line = Instant::now();
        }
        self.bar.set_position((1000.0 * progress.share) as u64);
        self.bar.set_message(message);
        if INTERRUPTED.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
