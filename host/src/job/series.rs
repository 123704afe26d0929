//! The job's own use of CPU, memory and IO, as series.
//!
//! Every series belongs to a GPU, so these go with the first that the stream declares.

use std::collections::BTreeMap;

use gpulse_core::{Absence, MILLISECOND, Meaning, Metric, Reading, SECOND, Sample, Series, Sink, Time, Unit};

use super::usage::{Totals, Usage};
use crate::sys::procfs::{self, Stat};

/// Samples are taken when a sampler's records wake us, about once a second, and never closer together than this.
const SHORTEST_PERIOD_US: i64 = 900 * MILLISECOND;
/// A process is saturated if it ran, or waited for a core, for this share of the time.
const SATURATED_PERCENT: i64 = 85;

/// The counters of one process at the last sample.
#[derive(Clone, Copy, Debug, Default)]
struct Counters {
    start: u64,
    cpu_us: i64,
    run_queue_us: i64,
    has_gpu: bool,
}

/// What the processes did since the last sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Load {
    /// Of the busiest process that is on a GPU, if any is.
    main_cpu_us: Option<i64>,
    run_queue_us: Option<i64>,
    saturated: i64,
    saturated_workers: i64,
}

impl Load {
    fn add(&mut self, has_gpu: bool, cpu_us: i64, run_queue_us: Option<i64>, period_us: i64) {
        let is_saturated = 100 * (cpu_us + run_queue_us.unwrap_or(0)) >= SATURATED_PERCENT * period_us;
        self.main_cpu_us = self.main_cpu_us.max(has_gpu.then_some(cpu_us));
        self.run_queue_us = [self.run_queue_us, run_queue_us].into_iter().flatten().reduce(i64::saturating_add);
        self.saturated += i64::from(is_saturated);
        self.saturated_workers += i64::from(is_saturated && !has_gpu);
    }
}

#[derive(Debug)]
pub(super) struct JobSeries {
    gpu: Option<u16>,
    sampled_at: Time,
    totals: Totals,
    processes: BTreeMap<u32, Counters>,
}

impl JobSeries {
    /// For a job that had used nothing at `start`.
    pub(super) fn new(start: Time) -> Self {
        Self { gpu: None, sampled_at: start, totals: Totals::default(), processes: BTreeMap::new() }
    }

    /// For a job that was running before `start`, when it had this `usage`.
    pub(super) fn since(start: Time, usage: &Usage) -> Self {
        let mut series = Self { totals: usage.totals(), ..Self::new(start) };
        series.load(usage, SECOND);
        series
    }

    pub(super) fn note_gpu(&mut self, index: u16) {
        self.gpu.get_or_insert(index);
    }

    /// Notes that the driver has listed one of the job's processes, which started at this tick.
    pub(super) fn note_gpu_process(&mut self, pid: u32, start: u64) {
        self.counters(pid, start).has_gpu = true;
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        self.gpu.is_some() && now.since(self.sampled_at) >= SHORTEST_PERIOD_US
    }

    /// Gives a sample of each series, from a `usage` that has just been refreshed.
    pub(super) fn sample(&mut self, usage: &Usage, now: Time, sink: &mut impl Sink) {
        let Some(gpu) = self.gpu else { return };
        let period_us = now.since(std::mem::replace(&mut self.sampled_at, now)).max(1);
        let used = usage.totals() - std::mem::replace(&mut self.totals, usage.totals());
        let load = self.load(usage, period_us);

        // CPU time comes in ticks of 10 ms, so more than whole percents would be noise.
        let percent = |time_us: i64| (100 * time_us + period_us / 2) / period_us * Unit::Percent.scale();
        // System calls miss mapped files, and the block layer misses caches and some network file systems.
        let [read_calls, read_blocks, write_calls, write_blocks] = used.io_bytes;
        let rate = |bytes: u64| {
            let per_second = (bytes as f64 * SECOND as f64 / period_us as f64) as i64;
            usage.has_io().then_some(per_second).ok_or(Absence::NotAvailable)
        };
        let members = usage.tree().members().values();
        let rss_pages: u64 = members.clone().map(|stat| stat.rss_pages).sum();
        let main_cpu_us = load.main_cpu_us.ok_or(Absence::Unattributable);

        let mut give = |metric, meaning, value: Reading| {
            sink.sample(Sample::new(now, Series::new(gpu, metric, meaning), value));
        };
        give(Metric::JOB_CPU, Meaning::Mean, Ok(percent(procfs::ticks_to_us(used.cpu_ticks.iter().sum()))));
        give(Metric::JOB_MAIN_CPU, Meaning::Mean, main_cpu_us.map(percent));
        give(Metric::JOB_CPU_WAIT, Meaning::Mean, load.run_queue_us.map(percent).ok_or(Absence::NotAvailable));
        give(Metric::JOB_SATURATED, Meaning::Mean, Ok(load.saturated));
        give(Metric::JOB_SATURATED_WORKERS, Meaning::Mean, main_cpu_us.and(Ok(load.saturated_workers)));
        give(Metric::JOB_RSS, Meaning::Point, Ok(rss_pages as i64 * rustix::param::page_size() as i64));
        give(Metric::JOB_READ, Meaning::Mean, rate(read_calls.max(read_blocks)));
        give(Metric::JOB_WRITE, Meaning::Mean, rate(write_calls.max(write_blocks)));
        give(Metric::JOB_IO_WAIT, Meaning::Point, Ok(members.filter(|stat| stat.is_blocked).count() as i64));
    }

    fn load(&mut self, usage: &Usage, period_us: i64) -> Load {
        let members = usage.tree().members();
        self.processes.retain(|pid, _| members.contains_key(pid));
        let mut load = Load::default();
        for (&pid, &Stat { start, own_ticks, .. }) in members {
            let counters = self.counters(pid, start);
            let cpu_us = advance(&mut counters.cpu_us, procfs::ticks_to_us(own_ticks));
            // A process that has not run has had no wait counted, so a sleeping one costs one file less.
            let waited_us = if cpu_us > 0 { procfs::run_queue_us(pid) } else { Some(counters.run_queue_us) };
            let run_queue_us = waited_us.map(|total_us| advance(&mut counters.run_queue_us, total_us).min(period_us));
            load.add(counters.has_gpu, cpu_us, run_queue_us, period_us);
        }
        load
    }

    fn counters(&mut self, pid: u32, start: u64) -> &mut Counters {
        let counters = self.processes.entry(pid).or_default();
        if counters.start != start {
            *counters = Counters { start, ..Counters::default() };
        }
        counters
    }
}

/// Moves a counter on to `total`, and returns by how much.
fn advance(counter: &mut i64, total: i64) -> i64 {
    (total - std::mem::replace(counter, total)).max(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_waits_for_a_core_is_saturated_too() {
        let mut load = Load::default();
        load.add(true, 100, Some(0), 1000);
        load.add(false, 990, Some(0), 1000);
        load.add(false, 300, Some(650), 1000);
        load.add(false, 800, None, 1000);
        assert_eq!(load, Load { main_cpu_us: Some(100), run_queue_us: Some(650), saturated: 2, saturated_workers: 2 });
    }

    #[test]
    fn a_reused_pid_starts_afresh() {
        let mut series = JobSeries::new(Time::ZERO);
        series.note_gpu_process(7, 100);
        assert!(series.counters(7, 100).has_gpu);
        assert!(!series.counters(7, 200).has_gpu);
    }
}
