//! The readings of whole GPUs, from `--query-gpu`.

use std::sync::{Arc, Mutex};

use gpulse_core::{Absence, Meaning, Metric, MetricSet, Reading, Record, SECOND, Sample, Time};
use gpulse_parsers::power_draw_meaning;

use super::feed::{ChildStatus, Invocation, RowListener};
use super::slots::SlotMap;
use super::startup::{self, Startup};
use crate::clock;
use crate::source::{GpuIdentity, Output};
use crate::sys::lock;

/// The ways to ask for these metrics: in a loop, or else once each time.
pub(super) fn invocations(startup: &Startup, metrics: MetricSet, period_us: i64) -> Vec<Invocation> {
    let fields = startup.fields_for(metrics);
    let once = startup::query("gpu", &fields);
    // Old drivers have only the flag for whole seconds.
    let flag = if period_us % SECOND == 0 { ("-l", period_us / SECOND) } else { ("-lms", (period_us / 1000).max(1)) };
    let looped = [&once[..], &[flag.0.into(), flag.1.to_string()]].concat();
    [looped, once].map(|arguments| Invocation { arguments, columns: Some(fields.clone()), may_be_silent: false }).into()
}

/// The latest two readings of one metric. Our ticks and the child's drift past each other, so two may be new.
#[derive(Clone, Copy, Debug)]
struct Latest {
    meaning: Meaning,
    readings: [(Time, Reading); 2],
    undelivered: usize,
}

#[derive(Clone, Debug)]
struct GpuRows {
    /// When it last had a row.
    updated_at: Time,
    power_meaning: Meaning,
    /// By metric id.
    metrics: Vec<Option<Latest>>,
}

/// What the feed has found and the source has yet to deliver.
#[derive(Debug)]
pub(super) struct LatestRows {
    gpus: Vec<GpuRows>,
    /// When a child last gave a row of any GPU, or failed.
    updated_at: Time,
}

impl LatestRows {
    pub(super) fn new(startup: &Startup) -> Self {
        let no_rows = |gpu: &Option<GpuIdentity>| GpuRows {
            updated_at: Time::MIN,
            power_meaning: power_draw_meaning(gpu.as_ref().map_or("", |gpu| &gpu.name)),
            metrics: vec![None; Metric::table().count()],
        };
        let mut rows = Self { gpus: startup.gpus.iter().map(no_rows).collect(), updated_at: startup.time };
        startup.samples.iter().for_each(|sample| rows.put(sample.series.gpu.into(), startup.time, sample));
        rows
    }

    fn put(&mut self, slot: usize, time: Time, sample: &Sample) {
        let Some(gpu) = self.gpus.get_mut(slot) else { return };
        gpu.updated_at = time;
        self.updated_at = time;
        if let Some(entry) = gpu.metrics.get_mut(usize::from(sample.series.metric.id())) {
            let reading = (time, sample.value);
            let (earlier, undelivered) = entry.map_or((reading, 0), |latest| (latest.readings[1], latest.undelivered));
            let undelivered = undelivered.saturating_add(1);
            // The rows do not name the model, so their parser cannot know.
            let meaning = if sample.series.metric == Metric::POWER { gpu.power_meaning } else { sample.series.meaning };
            *entry = Some(Latest { meaning, readings: [earlier, reading], undelivered });
        }
    }

    pub(super) fn latest(&self, slot: usize, metric: Metric) -> Option<Reading> {
        Some(self.gpus.get(slot)?.metrics.get(usize::from(metric.id()))?.as_ref()?.readings[1].1)
    }

    /// Why a GPU has had no row since `time`, if it has not.
    pub(super) fn overdue_since(&self, slot: usize, time: Time) -> Option<Absence> {
        let is_overdue = self.gpus.get(slot).is_none_or(|gpu| gpu.updated_at < time);
        is_overdue.then_some(if self.updated_at < time { Absence::TimedOut } else { Absence::Lost })
    }

    /// Gives what is new of a metric, each reading once and at the time when it came.
    pub(super) fn deliver(&mut self, slot: usize, metric: Metric, out: &mut Output<'_>) {
        let Some(latest) = self.entry(slot, metric) else { return };
        // More than two are new only for a metric that is wanted less often than the child prints.
        let new = match std::mem::take(&mut latest.undelivered) {
            new @ 0..=2 => new,
            _ => 1,
        };
        for &(time, reading) in &latest.readings[2 - new..] {
            out.value_at(time, metric, latest.meaning, reading);
        }
    }

    /// Says that a metric's last value holds no longer.
    pub(super) fn invalidate(&mut self, slot: usize, metric: Metric, reason: Absence, out: &mut Output<'_>) {
        if let Some(latest) = self.entry(slot, metric) {
            latest.undelivered = 0;
            out.value(metric, latest.meaning, Err(reason));
        }
    }

    /// Drops what has not been delivered, which would be older than the report that the GPU is lost.
    pub(super) fn discard(&mut self, slot: usize) {
        self.gpus[slot].metrics.iter_mut().flatten().for_each(|latest| latest.undelivered = 0);
    }

    fn entry(&mut self, slot: usize, metric: Metric) -> Option<&mut Latest> {
        self.gpus.get_mut(slot)?.metrics.get_mut(usize::from(metric.id()))?.as_mut()
    }
}

pub(super) struct GpuRowListener {
    pub(super) rows: Arc<Mutex<LatestRows>>,
    pub(super) slots: SlotMap,
}

impl RowListener for GpuRowListener {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Gpu(gpu) => self.slots.declare(&gpu),
            Record::Sample(sample) => {
                if let Some(slot) = self.slots.of(sample.series.gpu) {
                    let mut rows = lock(&self.rows);
                    // Read under the lock, so that it is later than any absence that has been delivered.
                    rows.put(slot, clock::now(), &sample);
                }
            }
            _ => {}
        }
    }

    fn status(&mut self, status: ChildStatus) {
        if status != ChildStatus::Hung {
            lock(&self.rows).updated_at = clock::now();
        }
    }
}
