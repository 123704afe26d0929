//! Which GPU a row is of.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Gpu, Time};

use super::lookahead::Conventions;
use super::outcome::{Limit, Warning};
use super::row::Row;

/// A GPU that the log has shown. Text that is not known is empty.
#[derive(Debug, Default)]
pub(super) struct LogGpu {
    pub(super) index: u16,
    parent: Option<u16>,
    uuid: String,
    bus_id: String,
    serial: String,
    name: String,
    pub(super) needs_declaring: bool,
    pub(super) is_lost: bool,
    /// The times of its last row and of its last watermark.
    pub(super) latest: Option<Time>,
    pub(super) watermark: Option<Time>,
}

impl LogGpu {
    pub(super) fn declaration(&self) -> Gpu<'_> {
        let mut gpu = Gpu::new(self.index);
        gpu.uuid = &self.uuid;
        gpu.name = &self.name;
        gpu.bus_id = &self.bus_id;
        gpu.parent = self.parent;
        gpu
    }

    /// Whether it is the row's, by the best name that both have for it; `None` if they share no kind of name.
    #[inline]
    fn is_of(&self, row: &Row) -> Option<bool> {
        let both = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty();
        (row.index.map(|index| index == self.index))
            .or_else(|| both(&self.uuid, &row.uuid).then(|| self.uuid == row.uuid))
            .or_else(|| both(&self.bus_id, &row.bus_id).then(|| is_same_address(&self.bus_id, &row.bus_id)))
            .or_else(|| both(&self.serial, &row.serial).then(|| self.serial == row.serial))
    }

    /// Takes in what it did not know. The table cuts names short, so a whole one replaces that.
    #[inline]
    fn learn(&mut self, row: &Row) {
        if self.name.ends_with("...") && !row.name.is_empty() && !row.name.ends_with("...") {
            self.name.clear();
        }
        let texts = [&mut self.uuid, &mut self.bus_id, &mut self.serial, &mut self.name];
        for (ours, theirs) in texts.into_iter().zip([&row.uuid, &row.bus_id, &row.serial, &row.name]) {
            if ours.is_empty() && !theirs.is_empty() {
                ours.clone_from(theirs);
                self.needs_declaring = true;
            }
        }
    }
}

/// Error messages print a PCI domain with four digits, and rows with eight.
fn is_same_address(one: &str, other: &str) -> bool {
    one.trim_start_matches('0').eq_ignore_ascii_case(other.trim_start_matches('0'))
}

#[derive(Debug, Default)]
pub(super) struct LogGpus {
    all: Vec<LogGpu>,
    /// The position of the last row's GPU. The next row's is most likely after it.
    last: usize,
    /// The anonymous GPUs that have had a row in this sample, and the time of the last one.
    seen_in_sample: Vec<usize>,
    last_row_us: i64,
    pub(super) warning: Option<Warning>,
}

impl LogGpus {
    pub(super) fn iter(&self) -> impl Iterator<Item = &LogGpu> {
        self.all.iter()
    }

    /// The GPU that an error message is about, if it has had a row.
    pub(super) fn known(&mut self, row: &Row) -> Option<&mut LogGpu> {
        self.all.iter_mut().find(|gpu| gpu.is_of(row) == Some(true))
    }

    #[inline]
    pub(super) fn of(&mut self, row: &Row, conventions: &Conventions) -> Result<&mut LogGpu, Limit> {
        let is_named = |position: &usize| self.all[*position].is_of(row) == Some(true);
        let named = (self.last + 1..self.all.len()).chain(0..self.all.len()).find(is_named);
        self.last = match named {
            Some(position) => position,
            None => self.find_unnamed(row, conventions)?,
        };
        let gpu = &mut self.all[self.last];
        if !row.uuid.is_empty() && !gpu.uuid.is_empty() && row.uuid != gpu.uuid {
            self.warning = Some(Warning::IndexReused(gpu.index));
        }
        gpu.learn(row);
        Ok(gpu)
    }

    fn find_unnamed(&mut self, row: &Row, conventions: &Conventions) -> Result<usize, Limit> {
        if row.is_anonymous() {
            return self.next_in_cycle(row, conventions);
        }
        let has_identity = [&row.uuid, &row.bus_id, &row.serial].iter().any(|id| !id.is_empty());
        let could_be = |gpu: &LogGpu| gpu.is_of(row).is_none() && (row.name.is_empty() || gpu.name == row.name);
        // Of several GPUs that another part of the log knew by other names, there is no saying which this is.
        let is_sure = !has_identity || self.all.len() == 1;
        self.all.iter().position(could_be).filter(|_| is_sure).map_or_else(|| self.add(row), Ok)
    }

    fn next_in_cycle(&mut self, row: &Row, conventions: &Conventions) -> Result<usize, Limit> {
        let time_us = row.stamp.map_or(0, |stamp| stamp.face_value_us(conventions.date_order));
        let step_us = time_us.saturating_sub(core::mem::replace(&mut self.last_row_us, time_us)).saturating_abs();
        if row.opens_sample
            || step_us > conventions.cycle.pause_us
            || self.seen_in_sample.len() >= conventions.cycle.gpus
        {
            self.seen_in_sample.clear();
        }
        let has_same_name = |gpu: &LogGpu| gpu.name == row.name || row.name.is_empty();
        let is_waiting =
            |(position, gpu): (usize, &LogGpu)| has_same_name(gpu) && !self.seen_in_sample.contains(&position);
        let waiting = self.all.iter().enumerate().position(is_waiting);
        let position = waiting.map_or_else(|| self.add(row), Ok)?;
        self.seen_in_sample.push(position);
        Ok(position)
    }

    #[cold]
    fn add(&mut self, row: &Row) -> Result<usize, Limit> {
        Limit::Gpus.check(self.all.len() + 1)?;
        let unused = || (0..=u16::MAX).find(|&index| self.all.iter().all(|gpu| gpu.index != index));
        let index = row.index.or_else(unused).ok_or(Limit::Gpus)?;
        self.all.push(LogGpu { index, parent: row.parent, needs_declaring: true, ..LogGpu::default() });
        Ok(self.all.len() - 1)
    }
}
