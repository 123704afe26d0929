//! From the accumulators, once every input has ended, to the [`Summary`].

use gpulse_core::stats::Span;
use gpulse_core::{Metric, Role, Time};

use super::events::{Logged, classify};
use super::process::Tenant;
use super::{Input, Summarizer, sum_known};
use crate::{EventSummary, GpuSummary, InputSummary, ProcessSummary, Summary, describe_event, findings};

/// An event later than this after the last sample and the job's end is given no place in the report's time.
const LATE_EVENT_US: i64 = 500_000;

impl Summarizer {
    pub(super) fn assemble(mut self) -> Summary {
        let whole = self.whole();
        let mut summary = std::mem::take(&mut self.summary);
        let order = self.order();
        let (mut gpus, places) = self.gpus(&order, whole);
        summary.job = self.job(whole, &mut gpus, &places);
        summary.energy_j = sum_known(gpus.iter().map(|gpu| gpu.energy_j));
        summary.gpus = gpus;

        let mut tenants: Vec<_> = self.processes.tenants.iter().filter(|tenant| tenant.is_in_window).collect();
        tenants.sort_by_key(|tenant| places[tenant.device]);
        for tenant in tenants {
            let is_listed = summary.job.is_none() || tenant.role == Role::Job;
            let list = if is_listed { &mut summary.processes } else { &mut summary.other_processes };
            list.push(self.process(tenant, places[tenant.device], whole));
        }
        summary.events = self.events.events.iter().filter_map(|logged| self.event(logged, whole)).collect();

        summary.schema = 1;
        summary.start_us = self.start(whole).map(Time::as_us);
        summary.duration_s = (!whole.is_empty()).then(|| whole.duration_us() as f64 / 1e6);
        let start = summary.start_us.and_then(|start_us| jiff::Timestamp::from_microsecond(start_us).ok());
        summary.utc_offset_s = start.map_or(0, |start| self.options.zone.to_offset(start).seconds());
        summary.is_windowed = self.frame.window != Span::ALL;
        summary.snapshot = self.is_snapshot();
        summary.replay = self.inputs.iter().any(|input| input.is_replay);
        summary.skipped = self.inputs.iter().map(|input| input.summary.info.skipped).sum();
        summary.unlisted_samples = self.processes.unlisted_samples;
        let rows = rows(&order, &places);
        let with_rows = |input: Input| {
            let gpus = input.devices.iter().map(|&(index, device)| (index, rows[device])).collect();
            InputSummary { gpus, ..input.summary }
        };
        summary.inputs = self.inputs.into_iter().map(with_rows).collect();
        summary.findings = findings::find(&summary);
        summary
    }

    /// From the first sample to the last within the window or, if they span no time, the job.
    fn whole(&self) -> Span {
        let sampled = self.inputs.iter().map(|input| input.span).fold(Span::EMPTY, Span::hull);
        let ran = self.tasks.iter().map(|task| task.span).fold(Span::EMPTY, Span::hull);
        if sampled.duration_us() == 0 { sampled.hull(ran) } else { sampled }.overlap(self.frame.window)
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
        let of_gpus = self.roster.devices.iter().flat_map(|device| device.tracks());
        let mut tracks = of_gpus.chain(self.processes.tenants.iter().flat_map(|tenant| &tenant.tracks));
        self.tasks.is_empty() && tracks.all(|track| track.gauge.count() <= 1 && track.gauge.covered_us() == 0)
    }

    /// What to call the machine of an input's GPUs.
    pub(super) fn host(&self, input: usize) -> Option<String> {
        let InputSummary { host, name, .. } = &self.inputs.get(input)?.summary;
        let is_ambiguous = self.roster.devices.last().is_some_and(|device| device.input > 0);
        host.as_ref().or(name.as_ref().filter(|_| is_ambiguous)).cloned()
    }

    pub(super) fn is_recorded(&self, device: usize) -> bool {
        self.inputs[self.roster.devices[device].input].clock.is_some()
    }

    /// The devices by host and index, with all partitions last.
    fn order(&self) -> Vec<usize> {
        let devices = &self.roster.devices;
        let hosts: Vec<_> = devices.iter().map(|device| self.host(device.input)).collect();
        let mut order: Vec<usize> = (0..devices.len()).collect();
        order.sort_by_key(|&place| (devices[place].parent.is_some(), &hosts[place], devices[place].identity.index));
        order
    }

    /// The whole GPUs, and for each device the place among them of the GPU that it is or is part of.
    fn gpus(&self, order: &[usize], whole: Span) -> (Vec<GpuSummary>, Vec<usize>) {
        let devices = &self.roster.devices;
        let (mut gpus, mut places) = (Vec::<GpuSummary>::new(), vec![0; devices.len()]);
        for &place in order {
            let mut gpu = devices[place].summary(&self.columns, whole, self.is_recorded(place));
            gpu.host = self.host(devices[place].input);
            if let Some(parent) = devices[place].parent {
                (gpu.is_partition, gpu.energy_j) = (true, None);
                places[place] = places[parent];
                gpus[places[parent]].partitions.push(gpu);
            } else {
                places[place] = gpus.len();
                gpus.push(gpu);
            }
        }
        (gpus, places)
    }

    fn process(&self, tenant: &Tenant, place: usize, whole: Span) -> ProcessSummary {
        let device = &self.roster.devices[tenant.device];
        ProcessSummary {
            gpu: device.identity.index,
            pid: tenant.pid,
            command: tenant.command.clone(),
            host: self.host(device.input),
            role: tenant.role.name(),
            metrics: self.columns.metrics(&tenant.tracks),
            place,
            met_job: tenant.met_job,
            sm_chart: tenant.track(Metric::PROCESS_SM_UTIL).map(|track| track.chart(whole)).unwrap_or_default(),
        }
    }

    fn event(&self, Logged { event, device, input, count }: &Logged, whole: Span) -> Option<EventSummary> {
        let ends = self.tasks.iter().map(|task| task.end.map_or(Time::MAX, |_| task.span.end));
        let end = ends.max().unwrap_or(Time::MAX).max(whole.end);
        let (kind, xid) = classify(event.kind)?;
        let is_relative = self.inputs[*input].summary.info.has_relative_times;
        Some(EventSummary {
            time_us: event.time.filter(|_| !is_relative).map(Time::as_us),
            gpu: event.gpu,
            host: self.host(device.map_or(*input, |device| self.roster.devices[device].input)),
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
fn rows(order: &[usize], places: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; order.len()];
    places.iter().for_each(|&place| sizes[place] += 1);
    let mut next_rows: Vec<usize> =
        sizes.iter().scan(0, |row, size| Some(std::mem::replace(row, *row + size))).collect();
    let mut rows = vec![0; order.len()];
    for &device in order {
        rows[device] = next_rows[places[device]];
        next_rows[places[device]] += 1;
    }
    rows
}
