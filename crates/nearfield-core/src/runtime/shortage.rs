//! Refuses work that does not fit in memory, which would otherwise end the process.
//!
//! Code that can fail calls [`admit`]. Inside a build, [`require`] unwinds as a cancellation does,
//! so that no loop needs a way to fail. The nearest [`catch`] makes that an error, and every
//! [`Threads::run`](super::threads::Threads::run) is one.

use std::cell::Cell;
use std::fmt::Arguments;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::limits::has_room;

/// There is too little memory. The line says what needs how much.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage(pub String);

thread_local! {
    /// Whether a shortage on this thread has a [`catch`] to unwind to.
    pub(super) static IS_CAUGHT: Cell<bool> = const { Cell::new(false) };
}

impl Shortage {
    /// `what` is a plural, such as "the signs of 12 faces".
    #[cold]
    pub fn new(bytes: u128, what: Arguments<'_>) -> Self {
        // A small request fails only as all is used up, so its size would mislead.
        if bytes < 1_000_000 {
            return Self(format!("{what} need more memory than is free, as hardly any is left"));
        }
        Self(format!("{what} need {}, more memory than is free", describe(bytes)))
    }

    /// Unwinds to the nearest [`catch`]. Where there is none, this is a panic with the message.
    #[cold]
    pub fn raise(self) -> ! {
        if cfg!(panic = "unwind") && IS_CAUGHT.get() {
            resume_unwind(Box::new(self))
        }
        panic!("{}", self.0)
    }
}

/// Fails unless there is room for the `bytes` that `what` need.
#[inline]
pub fn admit(bytes: u128, what: Arguments<'_>) -> Result<(), Shortage> {
    if has_room(bytes) { Ok(()) } else { Err(Shortage::new(bytes, what)) }
}

/// As [`admit`], but it [raises](Shortage::raise) the shortage. No lock may be held.
#[inline]
pub fn require(bytes: usize, what: Arguments<'_>) {
    admit(bytes as u128, what).unwrap_or_else(|shortage| shortage.raise());
}

/// Runs `work`, and returns a shortage that it raises.
#[inline]
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Shortage> {
    let was_caught = IS_CAUGHT.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CAUGHT.set(was_caught);
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
}

/// Makes room for `more` values at the end of a vector that grows to an unknown length.
#[inline]
pub fn grow<T>(vector: &mut Vec<T>, more: usize) -> Result<(), Shortage> {
    if vector.capacity() - vector.len() >= more { Ok(()) } else { reserve_step(vector, more) }
}

/// Appends to a vector of unknown length. A shortage unwinds, as from [`require`].
#[inline]
pub fn push<T>(vector: &mut Vec<T>, value: T) {
    grow(vector, 1).unwrap_or_else(|shortage| shortage.raise());
    vector.push(value);
}

#[cold]
fn reserve_step<T>(vector: &mut Vec<T>, more: usize) -> Result<(), Shortage> {
    let (len, held) = (vector.len(), size_of_val(vector.as_slice()));
    // Doubling a large vector would ask for far more than it may come to need.
    let step = more.max(if held < 8 << 20 { len } else { len / 4 });
    // Pages count only once they are written, so the spare room of the vectors that grow beside
    // this one still looks free.
    let bytes = step as u128 * size_of::<T>() as u128 + held as u128 / 4;
    if has_room(bytes) && vector.try_reserve_exact(step).is_ok() {
        return Ok(());
    }
    Err(Shortage::new(bytes, format_args!("the values beyond the first {len}")))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::DeviceErrorKind;
    use crate::runtime::prelude::*;

    #[test]
    fn a_shortage_in_a_task_is_the_error_of_its_call() {
        let work = || (0..4).into_par_iter().for_each(|_| drop(large_vec::<u64>(1 << 57)));
        let error = Threads::default().run(work).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::OutOfHostMemory);
        assert!(error.message.contains("1.2e18 bytes, more memory"), "{error}");
        assert_eq!(Threads::default().run(|| 7).unwrap(), 7);
        assert!(catch(|| large_zeroed::<u64>(usize::MAX)).is_err());
        assert!(grow(&mut vec![0u64], 1 << 57).is_err());
    }

    #[test]
    fn a_small_shortage_names_no_size() {
        let line = |bytes| Shortage::new(bytes, format_args!("the edges")).0;
        assert_eq!(line(1560), "the edges need more memory than is free, as hardly any is left");
        assert_eq!(line(2_500_000), "the edges need 2.5 MB, more memory than is free");
    }
}
