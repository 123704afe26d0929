//! The message behind the latest failure on each thread.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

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

pub(crate) fn remember(status: gpulse_status, detail: Option<String>) -> gpulse_status {
    let detail = detail.and_then(|detail| CString::new(detail).ok());
    // A destructor may call us after the thread's storage has gone. Then only the message is lost.
    LAST.try_with(|last| last.replace(detail.map_or(status::text(status).into(), Cow::Owned))).ok();
    status
}

pub(crate) fn remember_panic(panic: &(dyn Any + Send)) -> gpulse_status {
    let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    remember(
        GPULSE_PANIC,
        Some(format!("a bug in gpulse, which we ask you to report: {}", message.unwrap_or("a panic"))),
    )
}
