//! Faults, recoveries and Xid errors, in bounded space.

use std::collections::HashMap;

use gpulse_core::{Event, EventKind, Time};

use super::offsets::Offsets;

/// A failing GPU can raise one Xid thousands of times. After this many, the last one listed counts the rest.
const MAX_OF_A_KIND: usize = 16;
const MAX_EVENTS: usize = 10_000;
/// Two recorders of one GPU stamp the same event no further apart than this.
const SAME_EVENT_US: i64 = 2 * gpulse_core::SECOND;

#[derive(Debug)]
pub(super) struct LoggedEvent {
    pub(super) event: Event,
    pub(super) device: Option<usize>,
    pub(super) input: usize,
    pub(super) count: u64,
}

#[derive(Debug, Default)]
pub(super) struct EventLog {
    pub(super) events: Vec<LoggedEvent>,
    /// From a device and a kind to positions in `events`.
    kinds: HashMap<(Option<usize>, &'static str, u32), Vec<usize>>,
}

/// An event's name in JSON, and its Xid; `None` for the events that are not listed.
pub(super) fn classify(kind: EventKind) -> Option<(&'static str, Option<u32>)> {
    match kind {
        EventKind::Fault(fault) => Some((fault.name(), None)),
        EventKind::Recovered => Some(("recovered", None)),
        EventKind::Xid(number) => Some(("xid", Some(number))),
        _ => None,
    }
}

impl EventLog {
    pub(super) fn push(&mut self, event: Event, device: Option<usize>, input: usize) {
        let Some((name, xid)) = classify(event.kind).filter(|_| self.events.len() < MAX_EVENTS) else { return };
        let alike = self.kinds.entry((device, name, xid.unwrap_or(0))).or_default();
        let is_near = |time: Option<Time>| time.zip(event.time).is_some_and(|(a, b)| a.since(b).abs() <= SAME_EVENT_US);
        let is_repeat = |logged: &LoggedEvent| device.is_some() && logged.input != input && is_near(logged.event.time);
        if alike.iter().any(|&position| is_repeat(&self.events[position])) {
            return;
        }
        match alike.last() {
            Some(&last) if device.is_some() && alike.len() >= MAX_OF_A_KIND => self.events[last].count += 1,
            _ => {
                alike.extend(device.map(|_| self.events.len()));
                self.events.push(LoggedEvent { event, device, input, count: 1 });
            }
        }
    }

    /// Puts the events in order of time. No more can be pushed after that.
    pub(super) fn sort(&mut self) {
        self.events.sort_by_key(|logged| logged.event.time);
    }

    pub(super) fn has_room_for(&self, other: &Self) -> bool {
        self.events.len() + other.events.len() < MAX_EVENTS
    }

    /// Takes the events of other GPUs.
    pub(super) fn append(&mut self, other: Self, offsets: Offsets) {
        let moved = |device: Option<usize>| device.map(|device| device + offsets.devices);
        for ((device, name, xid), positions) in other.kinds {
            let positions = positions.into_iter().map(|position| position + self.events.len());
            self.kinds.entry((moved(device), name, xid)).or_default().extend(positions);
        }
        for logged in other.events {
            self.events.push(LoggedEvent {
                device: moved(logged.device),
                input: logged.input + offsets.inputs,
                ..logged
            });
        }
    }
}
