//! The result: a row for each name.

use std::collections::HashMap;

use gpulse_core::Time;
use serde::Serialize;

use super::notes::{self, NoteContext};
use super::row::{PhaseOnGpu, PhaseRow};

/// The phases of a stream. It displays as a table with its notes, or as nothing if there is neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhaseTable {
    /// A row for each name in order of appearance, then `(unmarked)` if any time was. None if nothing was marked.
    #[serde(rename = "phases")]
    pub rows: Vec<PhaseRow>,
    /// What a reader of the rows should know, a sentence or two each.
    #[serde(rename = "phase_notes")]
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(super) context: NoteContext,
}

impl PhaseTable {
    /// Says which task it is of and which device each GPU index is, so that merging counts no GPU's time twice.
    pub(crate) fn identify(&mut self, task: Option<usize>, device_of: impl Fn(u16) -> Option<usize>) {
        for gpu in self.rows.iter_mut().flat_map(|row| &mut row.gpus) {
            gpu.device = device_of(gpu.gpu);
            gpu.task = task;
        }
    }

    /// Moves those numbers up, past so many other tasks and devices.
    pub(crate) fn renumber(&mut self, tasks: usize, devices: usize) {
        for gpu in self.rows.iter_mut().flat_map(|row| &mut row.gpus) {
            gpu.device = gpu.device.map(|device| device + devices);
            gpu.task = gpu.task.map(|task| task + tasks);
        }
    }

    /// The innermost phase that was open when a device's memory reached its peak, at `time`.
    pub(crate) fn at_peak(&self, device: usize, time: Time) -> Option<&str> {
        self.innermost(device, |_, gpu| gpu.peak_at == Some(time))
    }

    /// The innermost phase that holds most of a device's stalls.
    pub(crate) fn of_stalls(&self, device: usize, count: u64, seconds: f64) -> Option<&str> {
        self.innermost(device, |row, gpu| 2 * row.count >= count && gpu.stalled_s > 0.5 * seconds)
    }

    fn innermost(&self, device: usize, fits: impl Fn(&PhaseRow, &PhaseOnGpu) -> bool) -> Option<&str> {
        let has_device = |row: &&PhaseRow| row.gpus.iter().any(|gpu| gpu.device == Some(device) && fits(row, gpu));
        let named = self.rows.iter().filter(|row| !row.is_unmarked());
        named.filter(has_device).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|row| row.name.as_str())
    }

    /// Adds the phases of another machine, or of another time.
    pub fn merge(&mut self, other: Self) {
        let (mine, theirs) = (self.context.sampled, other.context.sampled);
        let are_concurrent = 2 * mine.overlap(theirs).duration_us() > mine.duration_us().min(theirs.duration_us());
        let positions: HashMap<_, _> =
            self.rows.iter().enumerate().map(|(position, row)| (row.name.clone(), position)).collect();
        for row in other.rows {
            match positions.get(&row.name) {
                Some(&position) => self.rows[position].merge(row, are_concurrent),
                None => self.rows.push(row),
            }
        }
        self.rows.sort_by_key(PhaseRow::is_unmarked);
        self.context.merge(other.context);
        self.notes = notes::all(&self.rows, &self.context);
    }
}
