//! `gpulse prmon`: the flags, signals and files of HSF's prmon 3.3.0.

mod files;
mod flags;
mod gpus;
mod hardware;
mod log;
mod network;
mod table;
mod target;
mod usage;

use std::ffi::OsString;

use files::Files;
use flags::Flags;
use gpulse_core::SECOND;
use gpulse_core::schedule::Grid;
use gpus::Gpus;
use log::{Level, Log};
use network::Network;
use serde_json::{Value, json};
use table::{Monitor, UsageTable};
use target::{Ending, Target};

use crate::job::Launcher;
use crate::session::{DRIVER_TIMEOUT_US, EventLoop};
use crate::sys::Signals;
use crate::{WorkerCommand, clock};

/// The release of prmon whose files these are.
const VERSION: &str = "3.3.0";

/// Returns the job's exit status, or 0 if the job is not ours or is left running.
pub(crate) fn run(words: Vec<OsString>, worker: &WorkerCommand) -> anyhow::Result<u8> {
    let flags = match Flags::read(words) {
        Ok(flags) => flags,
        Err(refusal) => {
            refusal.print().ok();
            return Ok(refusal.use_stderr().into());
        }
    };
    let caught = match flags.pid {
        Some(_) => [Signals::stopping(), vec![libc::SIGUSR1]].concat(),
        None => Signals::for_a_parent(),
    };
    let mut event_loop = EventLoop::new(&caught)?;
    let mut gpus = Gpus::start(&flags, worker, &mut event_loop);
    let launcher = flags.pid.is_none().then(|| Launcher::new(worker));
    let log = Log::open(&flags.log_filename, flags.level.clone());
    flags.ignored().for_each(|remark| log.say(Level::Error, None, remark));
    let hardware = (!flags.suppress_hw_info).then(|| hardware::describe(&log));
    let has_gpus = gpus.wait_for_readings(&mut event_loop, clock::now().plus(DRIVER_TIMEOUT_US), &log);

    let table =
        UsageTable::new(|monitor| flags.wants(monitor) && (monitor != Monitor::Gpu || has_gpus), flags.fast_memmon);
    let files = Files::create(&flags, &table, &log);
    let network = Network::start(&flags.netdev, &log);
    let mut prmon = Prmon { flags: &flags, log: &log, gpus, hardware, table, files, network };
    let status = match Target::find(&flags, launcher, &event_loop.signals) {
        Ok(target) => prmon.follow(target, &mut event_loop),
        Err(error) => {
            log.say(Level::Error, None, error);
            flags.pid.is_none().into()
        }
    };
    let summary = prmon.summary();
    prmon.files.finish(&summary);
    Ok(status)
}

struct Prmon<'a> {
    flags: &'a Flags,
    log: &'a Log,
    gpus: Gpus,
    hardware: Option<Value>,
    table: UsageTable,
    files: Files<'a>,
    network: Network,
}

impl Prmon<'_> {
    /// Samples until the job ends or we are told to stop, and returns the status to exit with.
    fn follow(&mut self, mut target: Target, event_loop: &mut EventLoop) -> u8 {
        let start = clock::now();
        // Between rows the tree is still looked at, so that a process is known before its parent leaves it.
        let mut looks = Grid::new(start, SECOND);
        let mut rows = Grid::new(start, self.flags.interval_us);
        loop {
            let is_woken = event_loop.step(target.exit(), looks.next_tick(), &mut self.gpus.latest);
            let now = clock::now();
            if !is_woken && looks.poll(now).is_none() {
                continue;
            }
            match target.look(&event_loop.signals, |pid| event_loop.is_worker(pid)) {
                Some(Ending::Ended(status)) => {
                    self.add_row(&target, false);
                    return status;
                }
                Some(Ending::Stopped) => {
                    self.add_row(&target, true);
                    return 0;
                }
                None if rows.poll(now).is_some() => self.add_row(&target, true),
                None => {}
            }
        }
    }

    /// Once the job has ended only its totals can be read. Zeros in the rest would spoil the means and any trend.
    fn add_row(&mut self, target: &Target, is_running: bool) {
        let tree = target.usage.tree();
        let table = &mut self.table;
        table.measure(Monitor::Wall, || [usage::age_s(target.start)]);
        table.measure(Monitor::Cpu, || usage::cpu_s(&target.usage));
        table.measure(Monitor::Io, || target.usage.totals().io_bytes);
        table.measure(Monitor::Network, || self.network.since_start());
        if is_running {
            table.measure(Monitor::Memory, || usage::memory_kb(tree, self.flags.fast_memmon));
            table.measure(Monitor::Count, || usage::counts(tree));
            table.measure(Monitor::Gpu, || self.gpus.used_by(|pid| tree.members().contains_key(&pid), self.log));
        }
        self.files.add_row(clock::anchor().unix_us / SECOND, &self.table);
        let summary = self.summary();
        self.files.snapshot(&summary);
    }

    fn summary(&self) -> Value {
        let mut summary = self.table.summary(self.flags.units);
        summary["prmon"] = json!({"Version": VERSION});
        if let Some(hardware) = &self.hardware {
            summary["HW"] = hardware.clone();
            if self.table.has(Monitor::Gpu) {
                summary["HW"]["gpu"] = self.gpus.describe();
            }
        }
        if self.gpus.latest.is_replay {
            summary["prmon"]["Replay"] = true.into();
        }
        summary.sort_all_objects();
        summary
    }
}
