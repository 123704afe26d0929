//! The table of processes.

use std::collections::HashMap;

use gpulse_core::stats::Span;
use gpulse_core::{Metric, Process, Reading, Role, Time};

use super::Frame;
use super::task::Share;
use super::track::Track;

/// How many pairs of a process and a GPU are kept: about 1 kB each. The samples of any more are counted.
pub(crate) const MAX_PROCESSES: usize = 20_000;

/// How many of them get a chart, of 4 kB.
const MAX_CHARTED: usize = 256;

/// One process on one GPU.
#[derive(Debug)]
pub(super) struct Tenant {
    pub(super) device: usize,
    pub(super) pid: u32,
    pub(super) command: String,
    pub(super) role: Role,
    pub(super) tracks: Vec<Track>,
    /// What it adds at present to its task's summed memory and SM use.
    pub(super) shares: [Share; 2],
    /// Whether it had a sample within the window, and within the job.
    pub(super) is_in_window: bool,
    pub(super) met_job: bool,
    is_charted: bool,
}

impl Tenant {
    /// Takes a sample. If it is a mean over a window, `since` is where that began.
    #[inline]
    pub(super) fn push(
        &mut self,
        metric: Metric,
        time: Option<Time>,
        reading: Reading,
        since: Option<Time>,
        frame: &Frame,
    ) {
        let place = self.tracks.iter().position(|track| track.metric == metric).unwrap_or_else(|| {
            self.tracks.reserve_exact(1);
            self.tracks.push(Track::of_process(metric, self.is_charted && metric == Metric::PROCESS_SM_UTIL));
            self.tracks.len() - 1
        });
        let track = &mut self.tracks[place];
        if !time.zip(reading.ok()).is_some_and(|(time, value)| track.try_push(time, value)) {
            if let (Some(start), Ok(value)) = (since, reading) {
                track.hold_from(start, value);
            }
            track.push(time, reading, frame);
        }
        let is_in = |span: Span| time.is_none_or(|time| span.contains(time)) || track.during.mean.covered_us() > 0;
        self.is_in_window |= is_in(frame.window);
        self.met_job |= is_in(frame.job);
    }

    pub(super) fn track(&self, metric: Metric) -> Option<&Track> {
        self.tracks.iter().find(|track| track.metric == metric)
    }

    /// A metric integrated over the seconds of the job.
    pub(super) fn integral(&self, metric: Metric) -> Option<f64> {
        self.track(metric)?.during.mean.integral()
    }
}

/// A pid, as this input last declared it.
#[derive(Debug)]
struct Declared {
    start: Option<u64>,
    command: String,
    role: Role,
    /// Each device that it has been seen on in this input, and its place in the table.
    places: Vec<(usize, usize)>,
}

/// Every process of every input, once for each GPU that it used.
#[derive(Debug, Default)]
pub(super) struct Processes {
    pub(super) tenants: Vec<Tenant>,
    pub(super) unlisted_samples: u64,
    /// From device, pid and start to the place in `tenants`.
    places: HashMap<(usize, u32, Option<u64>), usize>,
    declared: HashMap<u32, Declared>,
    /// The tenants that this input has touched.
    touched: Vec<usize>,
}

impl Processes {
    pub(super) fn declare(&mut self, process: Process<'_>) {
        let Process { pid, start, command, role, .. } = process;
        let is_full = self.declared.len() >= MAX_PROCESSES;
        match self.declared.get_mut(&pid) {
            // A start that is not known is that of whoever has the pid: a process that has just ended has none.
            Some(known) if start.is_none() || known.start.is_none() || known.start == start => {
                known.start = known.start.or(start);
                if (known.role != role || known.command != command)
                    && (known.role == Role::Unknown || role != Role::Unknown)
                {
                    known.role = role;
                    if !command.is_empty() {
                        command.clone_into(&mut known.command);
                    }
                    known.places.iter().for_each(|&(_, place)| learn(&mut self.tenants[place], known));
                }
            }
            None if is_full => {}
            _ => {
                _ = self.declared.insert(pid, Declared { start, command: command.to_owned(), role, places: Vec::new() })
            }
        }
    }

    /// The tenant that a sample belongs to, and whether this input holds it to be the job's.
    #[inline]
    pub(super) fn find(&mut self, device: usize, pid: u32) -> Option<(&mut Tenant, bool)> {
        let seen = self.declared.get(&pid).and_then(|declared| {
            declared.places.iter().find(|&&(known, _)| known == device).map(|&(_, place)| (place, declared.role))
        });
        let Some((place, role)) = seen.or_else(|| self.admit(device, pid)) else {
            self.unlisted_samples += 1;
            return None;
        };
        Some((&mut self.tenants[place], role == Role::Job))
    }

    #[cold]
    fn admit(&mut self, device: usize, pid: u32) -> Option<(usize, Role)> {
        if !self.declared.contains_key(&pid) {
            self.declare(Process::new(pid, ""));
        }
        let declared = self.declared.get_mut(&pid)?;
        let key = (device, pid, declared.start);
        let place = self.places.get(&key).copied().unwrap_or(self.tenants.len());
        if place == MAX_PROCESSES {
            return None;
        }
        if place == self.tenants.len() {
            self.places.insert(key, place);
            self.tenants.push(Tenant {
                device,
                pid,
                command: String::new(),
                role: Role::Unknown,
                tracks: Vec::new(),
                shares: Default::default(),
                is_in_window: false,
                met_job: false,
                is_charted: place < MAX_CHARTED,
            });
        }
        learn(&mut self.tenants[place], declared);
        declared.places.push((device, place));
        self.touched.push(place);
        Some((place, declared.role))
    }

    /// Visits the tenants of this input.
    pub(super) fn each_present(&mut self, mut visit: impl FnMut(&mut Tenant)) {
        self.touched.iter().for_each(|&place| visit(&mut self.tenants[place]));
    }

    pub(super) fn end_input(&mut self) {
        self.declared.clear();
        self.touched.clear();
    }
}

/// One task's process is another's stranger, so a process is the job's if any input says so.
fn learn(tenant: &mut Tenant, declared: &Declared) {
    if !declared.command.is_empty() {
        tenant.command.clone_from(&declared.command);
    }
    if tenant.role != Role::Job && declared.role != Role::Unknown {
        tenant.role = declared.role;
    }
}
