//! Tells a failed metric from a lost GPU.

use gpulse_core::{Absence, SECOND, Time};

use super::abi::Handle;
use super::api::Api;
use super::error::Error;
use crate::source::Lost;

/// The calls of one read to one GPU or MIG instance, and how they went.
pub(super) struct Calls<'a> {
    pub(super) api: &'a Api,
    pub(super) handle: Handle,
    has_answered: bool,
    has_failed_unexplained: bool,
}

impl<'a> Calls<'a> {
    pub(super) fn new(api: &'a Api, handle: Handle) -> Self {
        Self { api, handle, has_answered: false, has_failed_unexplained: false }
    }

    /// A call's value, or why it alone has none. After [`Lost`] the handle must not be used: NVML may crash on it.
    pub(super) fn classify<T>(&mut self, result: Result<T, Error>) -> Result<Result<T, Absence>, Lost> {
        match result {
            Ok(_) => self.has_answered = true,
            Err(error) if error.absence() == Absence::Lost => return Err(Lost),
            Err(error) if error.suggests_stale_handle() && self.api.uuid_of(self.handle).is_err() => return Err(Lost),
            Err(error) => self.has_failed_unexplained |= error.is_unexplained(),
        }
        Ok(result.map_err(Error::absence))
    }

    /// Whether calls failed without a reason, and none succeeded.
    pub(super) fn have_all_failed(&self) -> bool {
        self.has_failed_unexplained && !self.has_answered
    }
}

/// Since when a GPU's calls [have all failed](Calls::have_all_failed).
#[derive(Default)]
pub(super) struct Health(Option<Time>);

impl Health {
    /// A little under two default periods, so that the third such read in a row is the last.
    const TIMEOUT_US: i64 = 3 * SECOND / 2;

    /// Takes the outcome of a read, and says whether the failures have lasted too long to be transient.
    pub(super) fn is_failing(&mut self, calls: &Calls<'_>, now: Time) -> bool {
        if calls.has_answered {
            self.0 = None;
        }
        calls.have_all_failed() && now.since(*self.0.get_or_insert(now)) >= Self::TIMEOUT_US
    }
}
