//! Which faults have ended. A recorder that starts after a fault knows nothing of it, and so records no recovery.

use std::collections::HashMap;

use gpulse_core::stats::Span;
use gpulse_core::{Event, EventKind, Time};

use super::events::LoggedEvent;
use super::totals::Totals;

impl Totals {
    /// Ends each fault at the GPU's next value, if no event has, and puts the events in order of time.
    pub(super) fn settle_faults(&mut self, window: Span) {
        for device in &mut self.registry.devices {
            if device.fault_changed.and_then(|time| device.next_value(time)).is_some_and(|time| time <= window.end) {
                device.fault = None;
            }
        }
        self.events.sort();
        let mut recoveries = self.unrecorded_recoveries();
        recoveries.retain(|logged| logged.event.time.is_some_and(|time| window.contains(time)));
        self.events.events.append(&mut recoveries);
        self.events.sort();
    }

    fn unrecorded_recoveries(&self) -> Vec<LoggedEvent> {
        let is_change = |logged: &&LoggedEvent| matches!(logged.event.kind, EventKind::Fault(_) | EventKind::Recovered);
        let mut next_changes = HashMap::new();
        let mut recoveries = Vec::new();
        for logged @ &LoggedEvent { event, device, input, .. } in self.events.events.iter().rev().filter(is_change) {
            // A fault of the driver has no device, and is known by its input.
            let next = next_changes.insert(device.ok_or(input), event);
            if event.kind != EventKind::Recovered
                && next.is_none_or(|next| next.kind != EventKind::Recovered)
                && let Some(time) = self.next_value(logged)
                && next.is_none_or(|next| Some(time) < next.time)
            {
                let event = Event::new(Some(time), event.gpu, EventKind::Recovered);
                recoveries.push(LoggedEvent { event, device, input, count: 1 });
            }
        }
        recoveries
    }

    /// When a GPU that the event concerns next began to give values.
    fn next_value(&self, logged: &LoggedEvent) -> Option<Time> {
        let devices = self.inputs[logged.input].devices.iter().map(|&(_, device)| device);
        let concerned = devices.filter(|&device| logged.device.is_none_or(|own| own == device));
        concerned.filter_map(|device| self.registry.devices[device].next_value(logged.event.time?)).min()
    }
}
