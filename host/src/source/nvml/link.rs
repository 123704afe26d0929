//! Telling a metric that failed from a GPU that has gone.

use gpulse_core::{Absence, SECOND, Time};

use super::abi::Handle;
use super::api::Api;
use super::error::Error;
use crate::source::Lost;

/// The calls of one read to one GPU or MIG instance, and how they went.
pub(super) struct Link<'a> {
    pub(super) api: &'a Api,
    pub(super) handle: Handle,
    has_answered: bool,
    has_failed_unexplained: bool,
}

impl<'a> Link<'a> {
    pub(super) fn new(api: &'a Api, handle: Handle) -> Self {
        Self { api, handle, has_answered: false, has_failed_unexplained: false }
    }

    /// A call's value, or why it alone has none. After [`Lost`] the handle must not be used: NVML may crash on it.
    pub(super) fn judge<T>(&mut self, result: Result<T, Error>) -> Result<Result<T, Absence>, Lost> {
        match result {
            Ok(_) => self.has_answered = true,
            Err(error) if error.absence() == Absence::Lost => return Err(Lost),
            Err(error) if error.blames_the_caller() && self.api.uuid_of(self.handle).is_err() => return Err(Lost),
            Err(error) => self.has_failed_unexplained |= error.is_unexplained(),
        }
        Ok(result.map_err(Error::absence))
    }

    /// Whether calls failed without a reason, and none succeeded.
    pub(super) fn is_mute(&self) -> bool {
        self.has_failed_unexplained && !self.has_answered
    }
}

/// Since when a GPU has been [mute](Link::is_mute).
#[derive(Default)]
pub(super) struct Health(Option<Time>);

impl Health {
    /// A little under two default periods, so that the third such read in a row is the last.
    const PATIENCE_US: i64 = 3 * SECOND / 2;

    /// Takes the outcome of a read, and says whether the silence has lasted too long to be a passing one.
    pub(super) fn is_failing(&mut self, link: &Link<'_>, now: Time) -> bool {
        if link.has_answered {
            self.0 = None;
        }
        link.is_mute() && now.since(*self.0.get_or_insert(now)) >= Self::PATIENCE_US
    }
}
