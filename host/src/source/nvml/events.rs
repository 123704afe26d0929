//! Xid errors, and changes to a GPU's MIG instances.

use std::sync::Arc;

use gpulse_core::{EventKind, MILLISECOND, SECOND, Time};

use super::abi::{self, EventData, EventSet, Handle};
use super::api::get;
use super::library::Session;
use crate::source::{Lost, Output};

/// Fast polling need not check for events at every tick.
const PAUSE_US: i64 = 100 * MILLISECOND;
const PAUSE_AFTER_ERROR_US: i64 = 10 * SECOND;
/// One fault can raise thousands of events. The rest wait for the next poll.
const MAX_EVENTS_PER_POLL: usize = 256;

/// The driver's queue of events for one GPU.
pub(super) struct Events {
    session: Arc<Session>,
    set: EventSet,
    next_poll: Time,
}

impl Events {
    /// Starts to listen, if this GPU supports any of the events.
    pub(super) fn listen(session: &Arc<Session>, gpu: Handle) -> Option<Self> {
        // One unsupported type would fail the whole registration.
        let supported = get(|types| session.supported_events(gpu, types)).unwrap_or(abi::EVENT_XID);
        let types = Some(supported & (abi::EVENT_XID | abi::EVENT_MIG_CHANGE)).filter(|&types| types != 0)?;
        let set = get(|set| session.create_event_set(set)).ok()?;
        let events = Self { session: Arc::clone(session), set, next_poll: Time::MIN };
        session.register_events(gpu, types, set).ok().map(|()| events)
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        now >= self.next_poll
    }

    /// Passes on what has happened, without waiting. [`Lost`] if the GPU's instances are no longer the ones we know.
    pub(super) fn poll(&mut self, now: Time, out: &mut Output<'_>) -> Result<(), Lost> {
        self.next_poll = now.plus(PAUSE_US);
        let (mut last_xid, mut outcome) = (None, Ok(()));
        for _ in 0..MAX_EVENTS_PER_POLL {
            let mut event = EventData::ZERO;
            if let Err(error) = self.session.wait_for_event(self.set, &mut event, 0) {
                if error.0 != abi::TIMEOUT {
                    self.next_poll = now.plus(PAUSE_AFTER_ERROR_US);
                }
                break;
            }
            match (event.event_type, u32::try_from(event.event_data)) {
                (abi::EVENT_MIG_CHANGE, _) => outcome = Err(Lost),
                (abi::EVENT_XID, Ok(xid)) if last_xid.replace(xid) != Some(xid) => out.event(EventKind::Xid(xid)),
                _ => {}
            }
        }
        outcome
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.session.free_event_set(self.set).ok();
    }
}
