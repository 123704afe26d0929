//! What one line of any format says.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;

use gpulse_core::{Metric, MetricSet, Observation, Reading};

use super::outcome::{Flaw, Format};
use crate::line::{Timestamp, swar, usual_meaning};
use crate::rows::grammar::is_identity;

/// What a line turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scanned {
    /// Data, which is in the scanner's row.
    Row,
    /// An error message about the GPU that the scanner's row names.
    Fault,
    /// A header, a frame, a date or a blank; or a line whose rows, if any, are in the scanner's queue.
    Nothing,
    Skipped(Flaw),
    /// It has shown a prefix that was not known, and must be scanned again.
    NewPrefix,
}

/// One line's data. It owns its text, so that it can be held back, and is reused, so that reading does not allocate.
/// Text that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Row {
    pub(super) line: u64,
    pub(super) format: Format,
    /// The number of the layout that it was read by, in a format that has columns.
    pub(super) layout: Option<usize>,
    /// Whether it only says that the GPU cannot be reached.
    pub(super) is_fault: bool,
    /// Whether a date line, a banner or a repeated CSV header came before it, so that a new sample begins.
    pub(super) opens_sample: bool,
    /// Whether its separator hints at a country where the day comes first.
    pub(super) has_semicolons: bool,
    pub(super) stamp: Option<Timestamp>,
    /// Whether the stamp is that of an earlier line.
    pub(super) has_inherited_stamp: bool,
    /// Whether it was exported from a replay.
    pub(super) is_replay: bool,
    pub(super) host: String,
    pub(super) index: Option<u16>,
    pub(super) parent: Option<u16>,
    /// The MIG instance that its values are of, on the GPU that the other fields name.
    pub(super) instance: Option<u32>,
    pub(super) uuid: String,
    pub(super) bus_id: String,
    pub(super) serial: String,
    pub(super) name: String,
    pub(super) driver: String,
    pub(super) pid: Option<u32>,
    pub(super) command: String,
    pub(super) values: Vec<Observation>,
    /// The GPU of each value, in a log that has a column for each; else empty.
    pub(super) value_gpus: Vec<u16>,
    /// Whether all of those are sure to be of the whole GPU, and in the metric table.
    pub(super) has_usual_values: bool,
}

impl Row {
    #[inline]
    pub(super) fn reset(&mut self, format: Format, layout: Option<usize>) {
        self.format = format;
        self.layout = layout;
        self.is_fault = false;
        self.has_semicolons = false;
        self.stamp = None;
        self.index = None;
        self.parent = None;
        self.pid = None;
        for text in [&mut self.uuid, &mut self.bus_id, &mut self.serial, &mut self.name, &mut self.command] {
            text.clear();
        }
        self.driver.clear();
        self.host.clear();
        self.values.clear();
        self.value_gpus.clear();
        self.has_usual_values = false;
    }

    /// A row with no values, of the same GPU at the same time.
    pub(super) fn of_same_gpu(&self) -> Self {
        Self { opens_sample: false, values: Vec::new(), ..self.clone() }
    }

    /// A row for each GPU that it has values of. It is left with none itself.
    pub(super) fn split_by_gpu(&mut self) -> impl Iterator<Item = Self> + use<> {
        let mut rows = BTreeMap::new();
        for (value, gpu) in take(&mut self.values).into_iter().zip(take(&mut self.value_gpus)) {
            let opens_sample = self.opens_sample && rows.is_empty();
            let row = rows.entry(gpu).or_insert_with(|| Self { index: Some(gpu), opens_sample, ..self.clone() });
            row.values.push(value);
        }
        rows.into_values()
    }

    /// The same for a process on that GPU.
    pub(super) fn of_process(&self, pid: u32) -> Self {
        Self { pid: Some(pid), ..self.of_same_gpu() }
    }

    /// Gives it the time that its format prints, if there is one.
    pub(super) fn set_stamp(&mut self, stamp: Option<Timestamp>) {
        if stamp.is_some() {
            self.stamp = stamp;
            self.has_inherited_stamp = false;
        }
    }

    pub(super) fn has_value(&self, metric: Metric) -> bool {
        self.values.iter().any(|known| known.metric == metric && known.value.is_ok())
    }

    /// [`put_observation`](Self::put_observation) with the metric's usual meaning.
    pub(super) fn put(&mut self, metric: Metric, value: Reading) {
        self.put_observation(Observation::new(metric, usual_meaning(metric), value));
    }

    /// Adds a value. Of several for one metric, the first that is not absent stands.
    pub(super) fn put_observation(&mut self, new: Observation) {
        match self.values.iter_mut().find(|known| known.metric == new.metric) {
            Some(known) if known.value.is_err() && new.value.is_ok() => *known = new,
            Some(_) => {}
            None => self.values.push(new),
        }
    }

    /// Roughly how much memory it holds beyond its own size.
    pub(super) fn heap_bytes(&self) -> usize {
        let texts = [&self.host, &self.uuid, &self.bus_id, &self.serial, &self.name, &self.driver, &self.command];
        size_of_val(&self.values[..]) + texts.into_iter().map(String::len).sum::<usize>()
    }

    /// Whether its value of `metric` is a process's, and not the GPU's.
    pub(super) fn is_of_process(&self, metric: Metric) -> bool {
        let has_own_columns = self.format.lists_processes() || self.format.is_export() && self.pid.is_some();
        MetricSet::PROCESS.contains(metric) || metric.is_local() && has_own_columns
    }

    /// Whether it is the first line of a table, which is of no GPU.
    pub(super) fn is_banner(&self) -> bool {
        self.format == Format::Table && self.index.is_none()
    }

    /// Whether only its position among its neighbours can say which GPU it is of.
    pub(super) fn is_anonymous(&self) -> bool {
        let names_gpu =
            self.index.is_some() || [&self.uuid, &self.bus_id, &self.serial].iter().any(|id| !id.is_empty());
        !names_gpu && self.format.is_query()
    }

    /// Whether its stamp may be shared by many samples.
    #[inline]
    pub(super) fn has_imprecise_stamp(&self) -> bool {
        self.stamp.is_some_and(|stamp| self.has_inherited_stamp || stamp.is_coarse())
    }
}

/// No real name is this long.
pub(super) const MAX_NAME_BYTES: usize = 4096;

/// Appends a name, cut to a length that no real one reaches. A tab, or a control that was escaped, becomes a space.
pub(super) fn push_name(to: &mut String, name: &str) {
    let fitting = name.char_indices().take_while(|&(index, _)| index < MAX_NAME_BYTES);
    to.extend(fitting.map(|(_, character)| if character.is_control() { ' ' } else { character }));
}

/// [`push_name`], unless the text only says that there is no name.
pub(super) fn push_identity(to: &mut String, text: &str) {
    if is_identity(text) {
        push_name(to, text);
    }
}

/// [`push_name`] for a cell of `line`, whose quotes are doubled if it stood in quotes.
#[inline]
pub(super) fn push_cell(to: &mut String, cell: &str, line: &str) {
    match swar::find([b'"', b'\t'], cell.as_bytes()) {
        None if cell.len() <= MAX_NAME_BYTES => to.push_str(cell),
        _ if line.contains(&alloc::format!("{cell}\"")) => push_name(to, &cell.replace("\"\"", "\"")),
        _ => push_name(to, cell),
    }
}
