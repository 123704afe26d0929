//! The message behind the latest failure on each thread.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::io;
use std::path::Path;

use gpulse::ErrorKind;
use gpulse::watch::WatcherError;

use crate::boundary::Failure;
use crate::status::{self, GPULSE_OK, GPULSE_PANIC, gpulse_status};

thread_local! {
    static LAST: RefCell<Cow<'static, CStr>> = RefCell::new(status::text(GPULSE_OK).into());
}

/// What went wrong in this thread's latest call that failed, and what to do about it. It is never null, and lasts
/// until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"the thread is exiting".as_ptr())
}

/// A failure with a message of its own.
pub(crate) fn because(status: gpulse_status, detail: impl Display) -> Failure {
    Failure { status, detail: Some(detail.to_string()) }
}

pub(super) fn of_file(verb: &str, path: &Path, error: &io::Error) -> Failure {
    let is_taken = error.kind() == io::ErrorKind::AlreadyExists;
    let hint = if is_taken { "\nhint: gpulse overwrites nothing; remove it, or choose another name" } else { "" };
    because(status::GPULSE_IO, format_args!("cannot {verb} {}: {error}{hint}", path.display()))
}

pub(crate) fn of_panic(panic: &(dyn Any + Send)) -> Failure {
    let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    because(GPULSE_PANIC, format_args!("a bug in gpulse, which we ask you to report: {}", message.unwrap_or("a panic")))
}

pub(crate) fn remember(failure: Failure) -> gpulse_status {
    let detail = failure.detail.and_then(|detail| CString::new(detail).ok());
    // A destructor may call us after the thread's storage has gone. Then only the message is lost.
    LAST.try_with(|last| last.replace(detail.map_or(status::text(failure.status).into(), Cow::Owned))).ok();
    failure.status
}

impl From<gpulse::Error> for Failure {
    fn from(error: gpulse::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NoGpu => status::GPULSE_NO_SOURCE,
            ErrorKind::InvalidRequest => status::GPULSE_BAD_VALUE,
            ErrorKind::Unsupported => status::GPULSE_UNSUPPORTED,
            ErrorKind::Unresponsive => status::GPULSE_TIMEOUT,
            _ => status::GPULSE_IO,
        };
        because(status, error)
    }
}

impl From<WatcherError> for Failure {
    fn from(error: WatcherError) -> Self {
        let status = match error {
            WatcherError::Sampler(error) => return error.into(),
            WatcherError::Watch(error) => status::of_watch_error(error),
            WatcherError::NoSuchGpu(_) => status::GPULSE_NOT_FOUND,
            WatcherError::Unsupported(_, reason) => status::of_absence(reason),
            WatcherError::TimedOut => status::GPULSE_TIMEOUT,
            _ => status::GPULSE_WRONG_STATE,
        };
        because(status, error)
    }
}
