//! Progress, and the request to cancel, which both belong to the calling thread.
//!
//! A caller wraps work in a scope with a callback. The work reports to the innermost scope without
//! being handed it, and each scope passes that on as a part of the next one's current pass.
//! [`super::cancel`] carries a request from the callbacks to the worker threads.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::cancel::{Cancelled, POLL_INTERVAL};

/// The most devices whose points are counted apart.
pub const MAX_DEVICES: usize = 16;

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The points that are done. A job that goes over them twice counts the second time.
    pub points: u64,
    /// The share of the work that is done, from 0 to 1.
    pub share: f64,
}

/// Is told of progress, and breaks to cancel.
pub type Callback<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;
/// A callback that many threads and calls share.
pub type SharedCallback = Mutex<dyn FnMut(Progress) -> ControlFlow<()> + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Is called between chunks. It holds the address of a [`SharedCallback`], or zero.
    Observer(usize),
    /// Keeps the progress inside it from the scopes around it.
    Barrier,
    /// Is also polled in mid-work, and stays cancelled once it has said so.
    Canceller,
}

struct Scope {
    callback: NonNull<Callback<'static>>,
    role: Role,
    done: Progress,
    /// The shares of the work at which the current pass over the points starts and ends.
    pass: Range<f64>,
    points_by_device: [u64; MAX_DEVICES],
    called: Instant,
    is_cancelled: bool,
}

impl Scope {
    fn wants_cancel(&mut self) -> bool {
        let is_canceller = self.role == Role::Canceller;
        // A poll may have to wait for a lock, such as Python's.
        if is_canceller && (self.is_cancelled || self.called.elapsed() < POLL_INTERVAL) {
            return self.is_cancelled;
        }
        // SAFETY: `scoped` borrows the callback for as long as its scope is on the stack, and the
        // stack is taken from the thread during this call, so no other call reaches it.
        self.is_cancelled = unsafe { self.callback.as_mut()(self.done) }.is_break();
        self.called = Instant::now();
        self.is_cancelled
    }
}

thread_local! {
    static STACK: Cell<Vec<Scope>> = const { Cell::new(Vec::new()) };
}

/// The thread's scopes, outermost first, taken from it until this is dropped. A call that starts
/// meanwhile, from a callback or as a task that a waiting thread steals, is none of their business.
pub(super) struct Scopes(Vec<Scope>);

impl Scopes {
    pub fn take() -> Self {
        Self(STACK.try_with(Cell::take).unwrap_or_default())
    }

    pub fn has_canceller(&self) -> bool {
        self.0.iter().any(|scope| scope.role == Role::Canceller)
    }

    /// Polls the cancellers that are due.
    pub fn poll(&mut self) -> bool {
        self.0.iter_mut().any(|scope| scope.role == Role::Canceller && scope.wants_cancel())
    }
}

impl Drop for Scopes {
    fn drop(&mut self) {
        let _ = STACK.try_with(|stack| stack.set(std::mem::take(&mut self.0)));
    }
}

/// Runs `work` in a new scope. Also tells whether the callback's last word was to cancel.
pub(super) fn scoped<R>(
    role: Role,
    callback: &mut Callback<'_>,
    work: impl FnOnce() -> R,
) -> (R, bool) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            Scopes::take().0.pop();
        }
    }
    // SAFETY: only the lifetime changes, and `Leave` removes the pointer before the borrow ends.
    let callback = unsafe {
        std::mem::transmute::<NonNull<Callback<'_>>, NonNull<Callback<'static>>>(callback.into())
    };
    Scopes::take().0.push(Scope {
        callback,
        role,
        done: Progress::default(),
        pass: 0.0..1.0,
        points_by_device: [0; MAX_DEVICES],
        called: Instant::now(),
        is_cancelled: false,
    });
    let _leave = Leave;
    (work(), Scopes::take().0.last().is_some_and(|scope| scope.is_cancelled))
}

/// Runs `work`, and calls `callback` whenever that reports.
pub fn observe<R>(
    mut callback: impl FnMut(Progress) -> ControlFlow<()>,
    work: impl FnOnce() -> R,
) -> R {
    scoped(Role::Observer(0), &mut callback, work).0
}

/// As [`observe`], unless this callback observes the thread already.
pub fn observe_shared<R>(callback: &SharedCallback, work: impl FnOnce() -> R) -> R {
    let role = Role::Observer(std::ptr::from_ref(callback).addr());
    if Scopes::take().0.iter().any(|scope| scope.role == role) {
        return work();
    }
    let mut call = |done| callback.lock().unwrap_or_else(PoisonError::into_inner)(done);
    scoped(role, &mut call, work).0
}

/// The callback for a call inside a job, which the job's own callback observes.
pub fn unobserved(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Runs a side task, which can be cancelled but adds nothing to the progress.
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    scoped(Role::Barrier, &mut unobserved, work).0
}

/// Starts a pass over the points, after which the share `end` of the work is done.
pub fn start_pass(end: f64) {
    if let Some(scope) = Scopes::take().0.last_mut() {
        scope.pass = scope.done.share..end;
    }
}

/// Notes that a device has done `points` more, and with them the `share` of the pass.
pub fn advance(points: usize, mut share: f64, device: usize) {
    let mut points = points as u64;
    for scope in Scopes::take().0.iter_mut().rev() {
        if scope.pass.end != 1.0 {
            points = 0;
        }
        share = scope.pass.start + share * (scope.pass.end - scope.pass.start);
        scope.done = Progress { points: scope.done.points + points, share };
        scope.points_by_device[device] += points;
        if scope.role == Role::Barrier {
            break;
        }
    }
}

/// Calls the callbacks, and fails if one cancels.
pub fn report() -> Result<(), Cancelled> {
    let is_cancelled = Scopes::take().0.iter_mut().any(Scope::wants_cancel);
    if is_cancelled { Err(Cancelled) } else { Ok(()) }
}

/// The points that each device has done in the innermost scope.
pub fn points_by_device() -> [u64; MAX_DEVICES] {
    Scopes::take().0.last().map_or([0; MAX_DEVICES], |scope| scope.points_by_device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_scope_is_a_part_of_the_outer_pass_and_a_side_task_is_none() {
        let mut seen = Vec::new();
        let record = |done: Progress| {
            seen.push((done.points, done.share));
            // A call from a callback starts with no scope.
            assert_eq!(points_by_device(), [0; MAX_DEVICES]);
            ControlFlow::Continue(())
        };
        let half = || {
            advance(10, 0.5, 1);
            report().unwrap();
        };
        observe(record, || {
            start_pass(0.5);
            observe(unobserved, half);
            uncounted(half);
            advance(0, 1.0, 1);
            start_pass(1.0);
            observe(unobserved, half);
            assert_eq!(points_by_device()[..2], [0, 10]);
        });
        assert_eq!(seen, [(0, 0.25), (0, 0.25), (10, 0.75)]);
        assert_eq!(observe(|_| ControlFlow::Break(()), || uncounted(report)), Err(Cancelled));
    }
}
