//! The calls that make marks.

use std::sync::atomic::{AtomicU64, Ordering};

use gpulse_core::{Edge, Time};

use super::entry::Entry;
use super::ring::Ring;
use super::{Device, MAX_NAME_BYTES, PhaseId, process};
use crate::clock;

/// A phase that ends when this is dropped.
#[derive(Debug)]
#[must_use = "the phase ends when this is dropped; bind it, as in `let _phase = …`"]
pub struct Phase {
    id: PhaseId,
    items: u64,
}

impl Phase {
    /// Counts work done in this phase, such as tokens, so that the report can give joules for each.
    #[inline]
    pub fn add_items(&mut self, items: u64) {
        self.items = self.items.saturating_add(items);
    }
}

impl Drop for Phase {
    #[inline]
    fn drop(&mut self) {
        end(self.id, self.items);
    }
}

/// Begins a phase that covers all of the job's GPUs. Phases may nest and overlap, under one name too.
#[inline]
pub fn phase(name: &str) -> Phase {
    Phase { id: begin(name, None), items: 0 }
}

/// Begins a phase that is tied to one GPU, as the work of one rank of a distributed job is.
#[inline]
pub fn phase_on(name: &str, device: &Device) -> Phase {
    Phase { id: begin(name, Some(device)), items: 0 }
}

/// Whether any collector takes this process's marks. If not, work done only to make a mark can be skipped.
#[inline]
pub fn is_recording() -> bool {
    process::open_rings().next().is_some()
}

/// Begins a phase, where a guard does not suit.
pub fn begin(name: &str, device: Option<&Device>) -> PhaseId {
    if is_recording() { begin_at(clock::now(), name, device) } else { PhaseId::NONE }
}

/// Ends a phase, in which `items` of work were done.
pub fn end(id: PhaseId, items: u64) {
    if id != PhaseId::NONE {
        end_at(clock::now(), id, items);
    }
}

/// Says that a phase began at `time`, which is on the clock of [`clock::now`] and at most a second ago.
pub fn begin_at(time: Time, name: &str, device: Option<&Device>) -> PhaseId {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let pid = process::pid();
    let id = PhaseId::new(pid, SERIAL.fetch_add(1, Ordering::Relaxed));
    match send(&Entry { edge: Edge::Begin, time, id, items: 0, name: cut(name), device: text(device) }) {
        Some(true) => id,
        Some(false) => PhaseId::new(pid, 0),
        None => PhaseId::NONE,
    }
}

/// Says that a phase ended at `time`, which is on the clock of [`clock::now`] and at most a second ago.
pub fn end_at(time: Time, id: PhaseId, items: u64) {
    if id.pid() != process::pid() {
        return;
    }
    if id.serial() == 0 {
        process::open_rings().for_each(Ring::count_loss);
    } else {
        send(&Entry { edge: Edge::End, time, id, items, name: "", device: "" });
    }
}

/// Makes a mark that the collector pairs by name, since its other end comes from another process.
pub(crate) fn mark_by_name(edge: Edge, name: &str, device: Option<&Device>, items: u64) {
    send(&Entry { edge, time: clock::now(), id: PhaseId::NONE, items, name: cut(name), device: text(device) });
}

/// Whether any ring had room for the entry; `None` if no ring is open.
#[inline]
fn send(entry: &Entry<'_>) -> Option<bool> {
    process::open_rings().fold(None, |was_taken, ring| Some(ring.push(entry) || was_taken == Some(true)))
}

#[inline]
fn text(device: Option<&Device>) -> &str {
    device.map_or("", Device::as_str)
}

#[inline]
fn cut(name: &str) -> &str {
    (0..=name.len().min(MAX_NAME_BYTES)).rev().find_map(|length| name.get(..length)).unwrap_or_default()
}
