//! Which GPU a row is of.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Gpu, Time};

use super::lookahead::Conventions;
use super::outcome::{GpuHost, Limit, Warning};
use super::row::Row;

/// A GPU that the log has shown. Text that is not known is empty.
#[derive(Debug, Default)]
pub(super) struct LogGpu {
    /// Its index in the records. That is its own, unless a GPU of another host has taken it.
    pub(super) index: u16,
    own_index: u16,
    /// The position of its host.
    host: usize,
    parent: Option<u16>,
    instance: Option<u32>,
    uuid: String,
    bus_id: String,
    serial: String,
    name: String,
    /// Whether its name says that its power is no mean, although the column is called the same.
    pub(super) has_instant_power: bool,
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
        gpu.instance = self.instance;
        gpu
    }

    #[inline]
    fn is_on(&self, host: usize) -> bool {
        self.host == host && self.instance.is_none()
    }

    /// Whether it is the row's, by the best name that both have for it; `None` if they share no kind of name.
    #[inline]
    fn is_of(&self, row: &Row) -> Option<bool> {
        let both = |ours: &str, theirs: &str| !ours.is_empty() && !theirs.is_empty();
        (row.index.map(|index| index == self.own_index))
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
        if self.needs_declaring {
            self.has_instant_power = crate::power_draw_meaning(&self.name) == gpulse_core::Meaning::Point;
        }
    }
}

/// Error messages print a PCI domain with four digits, and rows with eight.
fn is_same_address(one: &str, other: &str) -> bool {
    one.trim_start_matches('0').eq_ignore_ascii_case(other.trim_start_matches('0'))
}

/// A machine. The rows that name none are the first one's.
#[derive(Debug, Default)]
struct Host {
    name: String,
    /// The anonymous GPUs that have had a row in this sample, and the time of the last one.
    seen_in_sample: Vec<usize>,
    last_row_us: i64,
}

#[derive(Debug)]
pub(super) struct LogGpus {
    all: Vec<LogGpu>,
    /// Never empty.
    hosts: Vec<Host>,
    /// The position of the last row's GPU. The next row's is most likely after it.
    last: usize,
    pub(super) warning: Option<Warning>,
}

impl Default for LogGpus {
    fn default() -> Self {
        Self { all: Vec::new(), hosts: alloc::vec![Host::default()], last: 0, warning: None }
    }
}

impl LogGpus {
    pub(super) fn iter(&self) -> impl Iterator<Item = &LogGpu> {
        self.all.iter()
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn hosts(&self) -> Vec<GpuHost> {
        let whole = self.all.iter().filter(|gpu| gpu.instance.is_none());
        let hosts =
            whole.map(|gpu| GpuHost { gpu: gpu.index, host: self.hosts[gpu.host].name.clone(), index: gpu.own_index });
        hosts.filter(|gpu| !gpu.host.is_empty()).collect()
    }

    /// The GPU that an error message is about, if it has had a row.
    pub(super) fn known(&mut self, row: &Row) -> Option<&mut LogGpu> {
        let host = self.hosts.iter().position(|host| row.host.is_empty() || host.name == row.host)?;
        self.all.iter_mut().find(|gpu| gpu.is_on(host) && gpu.is_of(row) == Some(true))
    }

    #[inline]
    pub(super) fn of(&mut self, row: &Row, conventions: &Conventions) -> Result<&mut LogGpu, Limit> {
        let host = if row.host.is_empty() { 0 } else { self.host_named(&row.host)? };
        let is_named =
            |&position: &usize| self.all[position].is_on(host) && self.all[position].is_of(row) == Some(true);
        let named = (self.last + 1..self.all.len()).chain(0..self.all.len()).find(is_named);
        self.last = match named {
            Some(position) => position,
            None => self.find_unnamed(row, host, conventions)?,
        };
        if let Some(instance) = row.instance {
            return self.instance_of_last(instance);
        }
        let gpu = &mut self.all[self.last];
        if !row.uuid.is_empty() && !gpu.uuid.is_empty() && row.uuid != gpu.uuid {
            self.warning = Some(Warning::IndexReused(gpu.index));
        }
        gpu.learn(row);
        Ok(gpu)
    }

    fn host_named(&mut self, name: &str) -> Result<usize, Limit> {
        if self.hosts[0].name.is_empty() {
            self.hosts[0].name = name.into();
        }
        let position = self.hosts.iter().position(|host| host.name == name).unwrap_or(self.hosts.len());
        if position == self.hosts.len() {
            Limit::Hosts.check(position + 1)?;
            self.hosts.push(Host { name: name.into(), ..Host::default() });
        }
        Ok(position)
    }

    #[cold]
    fn instance_of_last(&mut self, instance: u32) -> Result<&mut LogGpu, Limit> {
        let (host, parent, instance) = (self.all[self.last].host, Some(self.all[self.last].index), Some(instance));
        let position = match self.all.iter().position(|gpu| (gpu.parent, gpu.instance) == (parent, instance)) {
            Some(position) => position,
            None => self.add(LogGpu { host, parent, instance, ..LogGpu::default() })?,
        };
        Ok(&mut self.all[position])
    }

    fn find_unnamed(&mut self, row: &Row, host: usize, conventions: &Conventions) -> Result<usize, Limit> {
        if row.is_anonymous() {
            return self.next_in_cycle(row, host, conventions);
        }
        // Two tasks on one machine have different prefixes, and see the same GPUs.
        if let Some(position) =
            self.all.iter().position(|gpu| gpu.host != host && !row.uuid.is_empty() && gpu.uuid == row.uuid)
        {
            return Ok(position);
        }
        let has_identity = [&row.uuid, &row.bus_id, &row.serial].iter().any(|id| !id.is_empty());
        let could_be =
            |gpu: &LogGpu| gpu.is_on(host) && gpu.is_of(row).is_none() && (row.name.is_empty() || gpu.name == row.name);
        // Of several GPUs that another part of the log knew by other names, there is no saying which this is.
        let is_sure = !has_identity || self.all.len() == 1;
        self.all.iter().position(could_be).filter(|_| is_sure).map_or_else(|| self.add_for(row, host), Ok)
    }

    fn next_in_cycle(&mut self, row: &Row, host: usize, conventions: &Conventions) -> Result<usize, Limit> {
        let Host { seen_in_sample, last_row_us, .. } = &mut self.hosts[host];
        let time_us = row.stamp.map_or(0, |stamp| stamp.face_value_us(conventions.date_order));
        let step_us = time_us.saturating_sub(core::mem::replace(last_row_us, time_us)).saturating_abs();
        if row.opens_sample || step_us > conventions.cycle.pause_us || seen_in_sample.len() >= conventions.cycle.gpus {
            seen_in_sample.clear();
        }
        let could_be = |gpu: &LogGpu| gpu.is_on(host) && (gpu.name == row.name || row.name.is_empty());
        let is_waiting = |(position, gpu): (usize, &LogGpu)| could_be(gpu) && !seen_in_sample.contains(&position);
        let waiting = self.all.iter().enumerate().position(is_waiting);
        let position = waiting.map_or_else(|| self.add_for(row, host), Ok)?;
        self.hosts[host].seen_in_sample.push(position);
        Ok(position)
    }

    #[cold]
    fn add_for(&mut self, row: &Row, host: usize) -> Result<usize, Limit> {
        let taken = self.all.iter().filter(|gpu| gpu.is_on(host)).map(|gpu| gpu.own_index);
        let own_index = row.index.unwrap_or_else(|| lowest_unused(taken));
        self.add(LogGpu { own_index, host, parent: row.parent, ..LogGpu::default() })
    }

    fn add(&mut self, gpu: LogGpu) -> Result<usize, Limit> {
        Limit::Gpus.check(self.all.len() + 1)?;
        let taken = || self.all.iter().map(|gpu| gpu.index);
        let index = if taken().any(|index| index == gpu.own_index) { lowest_unused(taken()) } else { gpu.own_index };
        self.all.push(LogGpu { index, needs_declaring: true, ..gpu });
        Ok(self.all.len() - 1)
    }
}

fn lowest_unused(taken: impl Iterator<Item = u16>) -> u16 {
    let taken: BTreeSet<u16> = taken.collect();
    (0..u16::MAX).find(|index| !taken.contains(index)).unwrap_or(u16::MAX)
}
