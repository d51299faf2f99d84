//! Turns the table's failures into `Result`s, and `Result`s and panics into its failures.

use crate::{api, has_level_2, sys};
use std::ffi::{CStr, CString};
use std::fmt;
use std::panic::{catch_unwind, AssertUnwindSafe};

/// A message for the caller. Leave out the operator's name: the core adds that.
#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error of one of the kinds `sys::BP_ERROR_*`. The core keeps the kind with this thread's latest failure, so
    /// return the error before anything else fails. Other errors count as refused input.
    pub fn of_kind(kind: sys::bp_error_kind, message: impl Into<String>) -> Self {
        let message = message.into();
        if has_level_2() {
            unsafe { (api().fail_as)(kind, c_string(&message).as_ptr()) };
        }
        Self(message)
    }

    /// One of `sys::BP_ERROR_*`, for the latest failure of this thread.
    pub fn kind(&self) -> sys::bp_error_kind {
        if has_level_2() && self.0.ends_with(&Self::last().0) {
            unsafe { (api().last_error_kind)() }
        } else {
            sys::BP_ERROR_REFUSED_INPUT
        }
    }

    pub(crate) fn last() -> Self {
        Self(unsafe { CStr::from_ptr((api().last_error)()) }.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// Returns an [`Error`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error(format!($($message)+)));
        }
    };
}

pub(crate) fn check(status: sys::bp_status) -> Result<()> {
    if status == sys::BP_OK {
        Ok(())
    } else {
        Err(Error::last())
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs Rust code on behalf of a C caller.
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> sys::bp_status {
    let message = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return sys::BP_OK,
        Ok(Err(error)) => error.0,
        Err(payload) => match (payload.downcast_ref::<&str>(), payload.downcast_ref::<String>()) {
            (Some(text), _) => format!("panicked: {text}"),
            (_, Some(text)) => format!("panicked: {text}"),
            _ => {
                // Dropping a value of unknown type could panic again, and so could what that throws.
                std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
                "panicked".to_owned()
            }
        },
    };
    unsafe { (api().fail)(c_string(&message).as_ptr()) }
}
