//! From the accumulators, once every input has ended, to the [`Summary`].

use gpulse_core::stats::Span;
use gpulse_core::{Metric, Role, Time};

use super::energy::time_with_energy_s;
use super::events::{LoggedEvent, classify};
use super::input::Input;
use super::plausible::Limits;
use super::process::GpuProcess;
use super::totals::Totals;
use crate::findings;
use crate::input::TimeZone;
use crate::numbers::{rounded, seconds, sum_known};
use crate::options::SummaryOptions;
use crate::phases::PhaseTable;
use crate::summary::{EventSummary, GpuSummary, InputSummary, LONG_INPUT_US, ProcessSummary, Summary};
use crate::words::describe_event;

/// An event later than this after the last sample and the job's end is given no time in the report.
const LATE_EVENT_US: i64 = 500_000;

impl Totals {
    pub(super) fn assemble(mut self, options: &SummaryOptions) -> Summary {
        self.settle_faults(options.window());
        let recorded = self.whole();
        let whole = recorded.overlap(options.window());
        let mut summary = Summary {
            dropped: self.losses.others,
            dropped_marks: self.losses.marks,
            missed_ticks: self.losses.ticks,
            skipped_readings: self.losses.readings,
            ..Summary::default()
        };
        self.phases.drain(..).for_each(|table| summary.phases.merge(table));
        let order = self.order();
        let (mut gpus, positions) = self.gpus(&order, whole);
        summary.job = self.job(whole, &mut gpus, &positions);
        self.place_in_phases(&mut gpus, &positions, &summary.phases, recorded.start);
        summary.energy_j = sum_known(gpus.iter().map(|gpu| gpu.energy_j));
        summary.mean_w = self
            .mean_w(summary.energy_j, whole)
            .or_else(|| sum_known(gpus.iter().map(|gpu| gpu.metrics.get("power")?.mean)));
        summary.gpus = gpus;

        let mut entries: Vec<_> = self.processes.entries.iter().filter(|process| process.is_in_window).collect();
        entries.sort_by_key(|process| positions[process.device]);
        for process in entries {
            let is_listed = summary.job.is_none() || process.role == Role::Job;
            let list = if is_listed { &mut summary.processes } else { &mut summary.other_processes };
            list.push(self.process(process, positions[process.device], whole));
        }
        summary.events =
            self.events.events.iter().filter_map(|logged| self.event(logged, recorded, &options.zone)).collect();

        summary.schema = 1;
        summary.start_us = self.start(whole).map(Time::as_us);
        summary.duration_s = (!whole.is_empty()).then(|| whole.duration_us() as f64 / 1e6);
        summary.earliest_us = summary.start_us.map(|_| whole.start.as_us());
        let start = summary.earliest_us.and_then(|start_us| jiff::Timestamp::from_microsecond(start_us).ok());
        summary.utc_offset_s = start.map_or(0, |start| options.zone.to_offset(start).seconds());
        summary.is_windowed = options.window() != Span::ALL;
        summary.offset_s = if whole.is_empty() { 0.0 } else { seconds(whole.start.since(recorded.start)) };
        summary.snapshot = self.is_snapshot() && (!summary.is_windowed || whole == recorded);
        summary.replay = self.inputs.iter().any(|input| input.is_replay);
        summary.skipped = self.inputs.iter().map(|input| input.summary.info.skipped).sum();
        summary.unlisted_samples = self.processes.unlisted_samples;
        summary.has_too_many_columns = self.columns.is_full();
        summary.assumptions = std::mem::take(&mut self.registry.assumptions);
        let rows = rows(&order, &positions);
        let with_rows = |input: Input| {
            let gpus = input.devices.iter().map(|&(index, device)| (index, rows[device])).collect();
            InputSummary { gpus, ..input.summary }
        };
        summary.inputs = self.inputs.into_iter().map(with_rows).collect();
        summary.usage = self.ledger.map(|ledger| ledger.finish(&self.registry.devices, &summary));
        summary.findings = findings::find(&summary);
        summary
    }

    /// From the first sample to the last or, if they span no time, the job.
    fn whole(&self) -> Span {
        let sampled = self.inputs.iter().map(|input| input.span).fold(Span::EMPTY, Span::hull);
        let ran = self.tasks.iter().map(|task| task.span).fold(Span::EMPTY, Span::hull);
        if sampled.duration_us() == 0 { sampled.hull(ran) } else { sampled }
    }

    fn mean_w(&self, energy_j: Option<f64>, whole: Span) -> Option<f64> {
        let gpus = self.registry.devices.iter().filter(|device| device.parent.is_none());
        let known_s = time_with_energy_s(gpus.map(|gpu| gpu.energy.totals.times(whole)));
        energy_j.filter(|_| known_s > 0.0).map(|energy_j| rounded(energy_j / known_s))
    }

    fn start(&self, whole: Span) -> Option<Time> {
        if whole.is_empty() || self.inputs.iter().any(|input| input.summary.info.has_relative_times) {
            return None;
        }
        // A log starts at its first row even if a later one steps back. A recording's buffered samples come late.
        let first = |input: &Input| input.first_time.map(|first| input.clock.map_or(first, |_| input.span.start));
        let start = self.inputs.iter().filter_map(first).min().filter(|&start| whole.contains(start));
        Some(start.unwrap_or(whole.start))
    }

    fn is_snapshot(&self) -> bool {
        let of_gpus = self.registry.devices.iter().flat_map(|device| device.all_series());
        let mut series = of_gpus.chain(self.processes.entries.iter().flat_map(|process| &process.series));
        self.tasks.is_empty() && series.all(|series| series.moments.count() <= 1 && series.covered_us() == 0)
    }

    /// The devices by host and index, with all partitions last.
    fn order(&self) -> Vec<usize> {
        let devices = &self.registry.devices;
        let hosts: Vec<_> = devices.iter().map(|device| self.host(device.input)).collect();
        let mut order: Vec<usize> = (0..devices.len()).collect();
        order.sort_by_key(|&position| {
            (devices[position].parent.is_some(), &hosts[position], devices[position].identity.index)
        });
        order
    }

    /// The whole GPUs, and for each device the position among them of the GPU that it is or is part of.
    fn gpus(&self, order: &[usize], whole: Span) -> (Vec<GpuSummary>, Vec<usize>) {
        let devices = &self.registry.devices;
        let (mut gpus, mut positions) = (Vec::<GpuSummary>::new(), vec![0; devices.len()]);
        for &position in order {
            let mut gpu = devices[position].summary(&self.columns, whole, self.is_recorded(position));
            gpu.host = self.host(devices[position].input);
            gpu.inputs_s = seconds(self.registry.span_of_inputs(position).overlap(whole).duration_us());
            if let Some(parent) = devices[position].parent {
                gpu.is_partition = true;
                gpu.energy_j = None;
                positions[position] = positions[parent];
                gpus[positions[parent]].partitions.push(gpu);
            } else {
                positions[position] = gpus.len();
                gpus.push(gpu);
            }
        }
        (gpus, positions)
    }

    /// Says when each whole GPU's memory was fullest, and in which phases that and its stalls fall.
    fn place_in_phases(&self, gpus: &mut [GpuSummary], positions: &[usize], phases: &PhaseTable, start: Time) {
        for (number, device) in self.registry.devices.iter().enumerate().filter(|(_, it)| it.parent.is_none()) {
            let gpu = &mut gpus[positions[number]];
            let is_dated = !self.inputs[device.input].summary.info.has_relative_times;
            gpu.memory_peak =
                device.usage.peak_memory.map(|peak| peak.summary(start, is_dated, phases.at_peak(number, peak.time)));
            if let Some(stalls) = gpu.job.as_mut().and_then(|job| job.idle.as_mut()?.stalls.as_mut()) {
                stalls.phase = phases.of_stalls(number, stalls.count, stalls.seconds).map(str::to_owned);
            }
        }
    }

    fn process(&self, process: &GpuProcess, position: usize, whole: Span) -> ProcessSummary {
        let device = &self.registry.devices[process.device];
        // The GPU's buffered utilisation may have come after the process's last sample.
        let mut idleness = process.idleness;
        idleness.measure(process.stand_in(device.usage.idle), whole);
        let is_dated = !process.seen.is_empty() && !self.inputs[device.input].summary.info.has_relative_times;
        ProcessSummary {
            gpu: device.identity.index,
            pid: process.pid,
            command: process.command.clone(),
            host: self.host(device.input),
            role: process.role.name(),
            owner: process.owner.clone(),
            first_us: is_dated.then(|| process.seen.start.as_us()),
            last_us: is_dated.then(|| process.seen.end.as_us()),
            longest_idle_s: (idleness.longest_us > 0).then(|| seconds(idleness.longest_us)),
            idle_bytes: idleness.longest_bytes,
            metrics: self.columns.metrics(process.series.iter(), Limits::default()),
            position,
            was_present_in_job: process.was_present_in_job,
            sm_chart: process.series(Metric::PROCESS_SM_UTIL).map(|series| series.chart(whole)).unwrap_or_default(),
        }
    }

    fn event(&self, logged: &LoggedEvent, whole: Span, zone: &TimeZone) -> Option<EventSummary> {
        let LoggedEvent { event, device, input, count } = logged;
        let ends = self.tasks.iter().map(|task| task.end.map_or(Time::MAX, |_| task.span.end));
        let end = ends.max().unwrap_or(Time::MAX).max(whole.end);
        let (kind, xid) = classify(event.kind)?;
        let is_relative = self.inputs[*input].summary.info.has_relative_times;
        let time_us = event.time.filter(|_| !is_relative).map(Time::as_us);
        let instant = time_us.and_then(|time_us| jiff::Timestamp::from_microsecond(time_us).ok());
        Some(EventSummary {
            time_us,
            local_time: instant.filter(|_| whole.duration_us() > LONG_INPUT_US).map(|it| zone.to_datetime(it)),
            gpu: event.gpu,
            host: self.host(device.map_or(*input, |device| self.registry.devices[device].input)),
            kind,
            xid,
            text: describe_event(event.kind)?,
            count: *count,
            after_us: event
                .time
                .filter(|&time| !whole.is_empty() && time.since(end) <= LATE_EVENT_US)
                .map(|time| time.since(whole.start).max(0)),
        })
    }
}

/// For each device, its row in a list of the GPUs that has the partitions of each after it.
fn rows(order: &[usize], positions: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; order.len()];
    positions.iter().for_each(|&position| sizes[position] += 1);
    let mut next_rows: Vec<usize> =
        sizes.iter().scan(0, |row, size| Some(std::mem::replace(row, *row + size))).collect();
    let mut rows = vec![0; order.len()];
    for &device in order {
        rows[device] = next_rows[positions[device]];
        next_rows[positions[device]] += 1;
    }
    rows
}
