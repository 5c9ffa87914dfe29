//! Turns errors and panics into codes, and keeps their messages.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nearfield::Error;

/// How a call ended. Later versions may add errors.
pub type nearfield_status = i32;
/// It succeeded.
pub const NEARFIELD_OK: nearfield_status = 0;
/// A pointer is NULL, an array has the wrong shape or type, or a value makes no sense.
pub const NEARFIELD_ERROR_ARGUMENT: nearfield_status = 1;
/// The arrays do not form a mesh.
pub const NEARFIELD_ERROR_MESH: nearfield_status = 2;
/// A file is absent, damaged or ambiguous.
pub const NEARFIELD_ERROR_FILE: nearfield_status = 3;
/// A device is absent, or has failed.
pub const NEARFIELD_ERROR_DEVICE: nearfield_status = 4;
/// The results need more memory than is free.
pub const NEARFIELD_ERROR_MEMORY: nearfield_status = 5;
/// A bug in the library.
pub const NEARFIELD_ERROR_INTERNAL: nearfield_status = 6;
/// The callback of `nearfield_set_cancel_callback` has cancelled it.
pub const NEARFIELD_ERROR_CANCELLED: nearfield_status = 7;

thread_local! {
    static MESSAGE: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Why this thread's latest failed call failed, in one line; empty if none has. The text lasts
/// until another call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn nearfield_last_error() -> *const c_char {
    let kept = MESSAGE.try_with(|message| message.borrow().as_ref().map(|text| text.as_ptr()));
    kept.ok().flatten().unwrap_or(c"".as_ptr())
}

pub struct Failure(pub nearfield_status, pub String);

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Mesh(_) => NEARFIELD_ERROR_MESH,
            Error::File(_) | Error::Input { .. } => NEARFIELD_ERROR_FILE,
            Error::Device(_) => NEARFIELD_ERROR_DEVICE,
            Error::Memory(_) => NEARFIELD_ERROR_MEMORY,
            Error::Cancelled => NEARFIELD_ERROR_CANCELLED,
            _ => NEARFIELD_ERROR_ARGUMENT,
        };
        Self(status, error.to_string())
    }
}

pub fn bad_argument(message: impl Into<String>) -> Failure {
    Failure(NEARFIELD_ERROR_ARGUMENT, message.into())
}

pub fn required<T>(pointer: Option<T>, name: &str) -> Outcome<T> {
    pointer.ok_or_else(|| bad_argument(format!("{name} must not be NULL")))
}

/// A NUL would end the text early, so it is shown as a replacement character.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// The caller vouches for a text that is not NULL.
pub unsafe fn optional_text(text: *const c_char) -> Option<String> {
    // SAFETY: as the caller vouches.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// The caller vouches for a list that is not NULL, as far as its first NULL.
pub unsafe fn text_list(list: *const *const c_char) -> Vec<String> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: as the caller vouches.
    (0..).map_while(|at| unsafe { optional_text(*list.add(at)) }).collect()
}

/// Runs the body of a function that C has called.
pub fn guard(body: impl FnOnce() -> Outcome) -> nearfield_status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let cause = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause is known");
        Err(Failure(NEARFIELD_ERROR_INTERNAL, format!("internal error: {cause}")))
    });
    let Err(Failure(status, message)) = outcome else { return NEARFIELD_OK };
    // A thread that is ending has nowhere left to keep it.
    let _ = MESSAGE.try_with(|kept| kept.replace(Some(c_text(&message))));
    status
}

/// Runs the body of a function that gives one value.
pub fn answer<T>(
    out: Option<&mut MaybeUninit<T>>,
    body: impl FnOnce() -> Outcome<T>,
) -> nearfield_status {
    guard(|| {
        required(out, "out")?.write(body()?);
        Ok(())
    })
}

/// Runs the body of a function that gives a handle, which is NULL if it fails.
pub fn create<T>(
    out: Option<&mut MaybeUninit<Option<Box<T>>>>,
    body: impl FnOnce() -> Outcome<T>,
) -> nearfield_status {
    guard(|| {
        let handle = required(out, "out")?.write(None);
        *handle = Some(Box::new(body()?));
        Ok(())
    })
}

pub fn destroy<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_leaves_no_handle() {
        let mut handle = MaybeUninit::new(Some(Box::new(())));
        let status = create(Some(&mut handle), || panic!("row {} is\0 absent", 2 + 1));
        assert_eq!(status, NEARFIELD_ERROR_INTERNAL);
        // SAFETY: the handle has been written, and the message lasts until the next failure.
        let (handle, text) =
            unsafe { (handle.assume_init(), CStr::from_ptr(nearfield_last_error())) };
        assert_eq!((handle, text), (None, c"internal error: row 3 is\u{fffd} absent"));
    }
}
