//! All that a scrape is answered from.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::time::Duration;

use gpulse_core::{EventKind, Record, Sink, Time};

use super::counters::Counters;
use super::jobs::Jobs;
use crate::session::{GpuState, LatestValues};
use crate::{Config, clock};

/// Each state that [`State::status`] can give.
pub(super) const STATUSES: [&str; 6] = ["ok", "lost", "hung", "crashed", "stale", "released"];

#[derive(Debug)]
pub(super) struct State {
    pub(super) latest: LatestValues,
    pub(super) jobs: Jobs,
    /// Whether the driver has been let go of, on request.
    pub(super) is_released: bool,
    pub(super) window_us: i64,
    /// By index. They outlast a release, so that the counters carry on.
    counters: BTreeMap<u16, Counters>,
}

/// A GPU or a partition, with what belongs to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct ExportedGpu<'a> {
    pub(super) gpu: &'a GpuState,
    /// The GPU that it is part of, or itself.
    pub(super) whole: &'a GpuState,
    pub(super) counters: Option<&'a Counters>,
}

impl ExportedGpu<'_> {
    /// For a partition, its number within the whole.
    pub(super) fn instance(&self) -> Option<u32> {
        self.gpu.info.parent.map(|_| self.gpu.info.instance.unwrap_or(self.gpu.info.index.into()))
    }
}

impl State {
    pub(super) fn new(config: &Config, window: Duration) -> Self {
        let latest = LatestValues::new(config);
        let window_us = clock::micros(window);
        Self { latest, jobs: Jobs::new(), is_released: false, window_us, counters: BTreeMap::new() }
    }

    pub(super) fn release(&mut self) {
        self.is_released = true;
        self.latest.forget_readings();
    }

    /// Every GPU that has been seen, and the partitions that are still there.
    pub(super) fn devices(&self, now: Time) -> impl Iterator<Item = ExportedGpu<'_>> {
        let shown = self.latest.gpus.values().filter(move |gpu| gpu.info.parent.is_none() || gpu.is_answering(now));
        shown.map(|gpu| {
            let whole = gpu.info.parent.and_then(|parent| self.latest.gpus.get(&parent)).unwrap_or(gpu);
            ExportedGpu { gpu, whole, counters: self.counters.get(&gpu.info.index) }
        })
    }

    pub(super) fn jobs_on(&self, device: ExportedGpu<'_>) -> impl Iterator<Item = &String> {
        self.jobs.get(&(device.whole.info.index, device.instance())).into_iter().flatten()
    }

    pub(super) fn status(&self, gpu: &GpuState, now: Time) -> &'static str {
        if self.is_released { "released" } else { gpu.status(now) }
    }

    /// Whether the exporter is of use, and a line for each GPU. One bad GPU is no reason to have it restarted.
    pub(super) fn health(&self, now: Time) -> (bool, String) {
        let is_well = self.is_released || self.latest.whole_gpus().any(|gpu| gpu.is_answering(now));
        let mut text = String::from(if is_well { "OK\n" } else { "No GPU answers.\n" });
        if self.latest.is_replay {
            text += "This is a replay, not a live GPU.\n";
        }
        for gpu in self.latest.whole_gpus() {
            writeln!(text, "GPU {}: {}", gpu.info.index, self.status(gpu, now)).ok();
        }
        (is_well, text)
    }
}

impl Sink for State {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => {
                self.counters.entry(sample.series.gpu).or_default().sample(sample, self.window_us)
            }
            Record::Event(event) => {
                if let (Some(gpu), EventKind::Xid(number)) = (event.gpu, event.kind) {
                    self.counters.entry(gpu).or_default().note_xid(number, clock::anchor().unix_us);
                }
            }
            Record::Watermark(watermark) => {
                self.counters.entry(watermark.gpu).or_default().complete_before(watermark.time);
            }
            // After a release, an index may be another card's.
            Record::Gpu(new) if !new.uuid.is_empty() => {
                let old = self.latest.gpus.get(&new.index).map_or("", |old| &old.info.uuid);
                if !old.is_empty() && old != new.uuid {
                    self.counters.remove(&new.index);
                }
            }
            _ => {}
        }
        self.latest.record(record);
    }
}
