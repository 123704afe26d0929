//! The GPUs' time and energy, charged to users, jobs or containers.
//!
//! A process is forgotten soon after it ends, so memory grows only with the number of accounts.

mod accounts;
mod times;

use std::collections::HashMap;

use gpulse_core::stats::{Joiner, Segment, Shape, Span, Step};
use gpulse_core::{Absence, Metric, Observation, Owner, Process, SECOND, Time};

use self::accounts::{AccountId, Accounts, hours};
use self::times::GpuTimes;
use super::device::DeviceStats;
use super::registry::GpuRegistry;
use super::shares::{Claim, EnergyShares};
use super::task::Contribution;
use crate::numbers::sum_known;
use crate::summary::Summary;
use crate::usage::{Grouping, Usage};

/// Times are charged this often.
const CHARGE_EVERY_US: i64 = 30 * SECOND;
/// By this long after a time, all its samples have come, and [`EnergyShares`] still has its energy.
const CHARGE_AFTER_US: i64 = 90 * SECOND;
/// A process is forgotten after so many charges with no sample and no declaration. One that lives has both.
const FORGET_AFTER_CHARGES: u8 = 4;

#[derive(Debug)]
struct TrackedProcess {
    start: Option<u64>,
    account: AccountId,
    silent_charges: u8,
    devices: Vec<OnDevice>,
}

#[derive(Debug, Default)]
struct OnDevice {
    device: usize,
    memory: Joiner,
    sm_use: Joiner,
    /// What it adds at present to its account's summed memory.
    contribution: Contribution,
}

impl TrackedProcess {
    fn new(start: Option<u64>) -> Self {
        Self { start, account: AccountId::UNKNOWN, silent_charges: 0, devices: Vec::new() }
    }

    fn on(&mut self, device: usize) -> &mut OnDevice {
        let position = self.devices.iter().position(|known| known.device == device).unwrap_or(self.devices.len());
        if position == self.devices.len() {
            self.devices.push(OnDevice { device, ..OnDevice::default() });
        }
        &mut self.devices[position]
    }

    /// Takes its memory out of its account's sum.
    fn release(&mut self, accounts: &mut Accounts) {
        let memory = &mut accounts.get_mut(self.account).memory;
        self.devices.iter_mut().for_each(|on_device| memory.remove(&mut on_device.contribution));
    }
}

#[derive(Debug)]
pub(super) struct Ledger {
    window: Span,
    accounts: Accounts,
    /// Those of this recording, by pid.
    processes: HashMap<u32, TrackedProcess>,
    /// By the position of the whole GPU's device.
    gpus: HashMap<usize, GpuTimes>,
    next_charge: Time,
}

impl Ledger {
    pub(super) fn new(by: Grouping, window: Span) -> Self {
        let accounts = Accounts::new(by);
        Self { window, accounts, processes: HashMap::new(), gpus: HashMap::new(), next_charge: Time::MIN }
    }

    pub(super) fn declare(&mut self, Process { pid, start, owner, .. }: Process<'_>, host: &str) {
        let process = self.processes.entry(pid).or_insert_with(|| TrackedProcess::new(start));
        if process.start.zip(start).is_some_and(|(known, declared)| known != declared) {
            std::mem::replace(process, TrackedProcess::new(start)).release(&mut self.accounts);
        }
        process.start = process.start.or(start);
        process.silent_charges = 0;
        // One that has just ended is declared with no owner, and keeps its own.
        let account = if owner == Owner::UNKNOWN { process.account } else { self.accounts.of(&owner.into(), host) };
        if account != process.account {
            process.release(&mut self.accounts);
            process.account = account;
        }
    }

    pub(super) fn add_of_gpu(&mut self, registry: &mut GpuRegistry, device: usize, metric: Metric, segment: &Segment) {
        if registry.whole(device) == device {
            self.gpus.entry(device).or_default().add_of_gpu(metric, segment);
            self.advance(registry, segment.span.end);
        }
    }

    pub(super) fn push_of_process(
        &mut self,
        registry: &mut GpuRegistry,
        device: usize,
        pid: u32,
        time: Time,
        Observation { metric, meaning, value, .. }: Observation,
    ) {
        self.advance(registry, time);
        let process = self.processes.entry(pid).or_insert_with(|| TrackedProcess::new(None));
        process.silent_charges = 0;
        let account = process.account;
        let on_device = process.on(device);
        let step = match (metric, value) {
            (Metric::PROCESS_SM_UTIL, _) => on_device.sm_use.push(time, value),
            // It is listed, although the driver does not say how much it holds.
            (Metric::PROCESS_MEM_USED, Err(Absence::Unsupported | Absence::NotAvailable | Absence::NoPermission)) => {
                on_device.memory.push(time, Ok(0))
            }
            (Metric::PROCESS_MEM_USED, _) => {
                self.accounts.get_mut(account).memory.push(&mut on_device.contribution, time, value, self.window);
                on_device.memory.push(time, value)
            }
            _ => return,
        };
        let Step::Joined(line) = step else { return };
        let (segment, whole) = (Shape::of(metric, meaning).apply(line), registry.whole(device));
        self.gpus.entry(whole).or_default().add_of_process(account, metric, &segment);
        match (shares(&mut registry.devices[whole]), metric) {
            (Some(shares), Metric::PROCESS_SM_UTIL) => shares.claim(account.0, Claim::SmUse, segment),
            (Some(shares), _) => shares.claim(account.0, Claim::Memory, at_least_a_byte(segment)),
            (None, _) => {}
        }
    }

    fn advance(&mut self, registry: &mut GpuRegistry, now: Time) {
        if now < self.next_charge {
            return;
        }
        self.next_charge = now.plus(CHARGE_EVERY_US);
        self.charge_before(registry, now.plus(-CHARGE_AFTER_US));
        self.processes.retain(|_, process| {
            if process.devices.iter().all(|on_device| on_device.memory.value_at(now).is_none()) {
                process.release(&mut self.accounts);
            }
            process.silent_charges += 1;
            process.silent_charges <= FORGET_AFTER_CHARGES
        });
    }

    fn charge_before(&mut self, registry: &mut GpuRegistry, end: Time) {
        for (&device, times) in self.gpus.iter_mut().filter(|(_, times)| times.has_uncharged()) {
            for span in times.charge(self.window, end, &mut self.accounts).iter() {
                if let Some(shares) = shares(&mut registry.devices[device]) {
                    shares.claim(AccountId::UNKNOWN.0, Claim::Memory, Segment { span, first: 1, last: 1 });
                }
            }
        }
    }

    /// It must be called before the devices end theirs.
    pub(super) fn end_recording(&mut self, registry: &mut GpuRegistry) {
        self.charge_before(registry, Time::MAX);
        self.processes.drain().for_each(|(_, mut process)| process.release(&mut self.accounts));
        self.next_charge = Time::MIN;
    }

    /// Shares out the energy of `devices`, of which `summary` is the report.
    pub(super) fn finish(mut self, devices: &[DeviceStats], summary: &Summary) -> Usage {
        let mut recorded_us = 0_i64;
        for (position, device) in devices.iter().enumerate().filter(|(_, device)| device.parent.is_none()) {
            let totals = &device.energy.totals;
            let mut left_j = totals.energy_j();
            let shares = totals.shares.as_ref().filter(|_| left_j.is_some());
            for (account, millijoules) in shares.into_iter().flat_map(EnergyShares::all) {
                self.add_energy(AccountId(account), Some(millijoules / 1000.0));
                left_j = left_j.map(|left_j| (left_j - millijoules / 1000.0).max(0.0));
            }
            let charged_us = self.gpus.get(&position).map_or(0, |times| times.charged_us);
            if charged_us > 0 {
                self.add_energy(AccountId::NOBODY, left_j);
            } else {
                // With power alone, nothing shows whether it was held.
                self.add_energy(AccountId::UNKNOWN, left_j);
                self.accounts.get_mut(AccountId::UNKNOWN).charge(totals.job_covered_us(), None);
            }
            recorded_us = recorded_us.saturating_add(if charged_us > 0 { charged_us } else { totals.job_covered_us() });
        }
        let metered_s: f64 = summary.gpus.iter().map(|gpu| gpu.energy.covered_s + gpu.energy.bridged_s).sum();
        Usage {
            by: self.accounts.by,
            start_us: summary.start_us,
            duration_s: summary.duration_s,
            gpus: summary.gpus.len(),
            recorded_gpu_hours: hours(recorded_us),
            metered_gpu_hours: hours(recorded_us.min((metered_s * 1e6).round() as i64)),
            energy_j: summary.energy_j,
            replay: summary.replay,
            rows: self.accounts.into_rows(),
            utc_offset_s: summary.utc_offset_s,
        }
    }

    fn add_energy(&mut self, account: AccountId, energy_j: Option<f64>) {
        let total = &mut self.accounts.get_mut(account).energy_j;
        *total = sum_known([*total, energy_j]);
    }
}

fn shares(device: &mut DeviceStats) -> Option<&mut EnergyShares> {
    device.energy.totals.shares.as_mut()
}

/// So that a process whose memory is not known has a claim too.
fn at_least_a_byte(memory: Segment) -> Segment {
    Segment { first: memory.first.max(1), last: memory.last.max(1), ..memory }
}
