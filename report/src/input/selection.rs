//! Keeps all but the chosen GPUs out of a stream.

use std::collections::HashMap;

use gpulse_core::{Boundary, Event, Gpu, Observation, Record, Sample, Sink, Time, Watermark};

/// Whether `name` is the start of `uuid`, or all of it after `GPU-`, in either case.
pub fn names_uuid(name: &str, uuid: &str) -> bool {
    let is_name = |part: Option<&str>| part.is_some_and(|part| part.eq_ignore_ascii_case(name));
    !name.is_empty() && (is_name(uuid.get(..name.len())) || is_name(uuid.get(4..)))
}

/// Which of an input's GPUs are chosen.
#[derive(Debug, Default)]
pub(super) struct GpuSelection {
    /// Each index or UUID that was asked for, and whether it has been met. With none, all GPUs are chosen.
    names: Vec<(String, bool)>,
    /// Whether each GPU of this file is chosen.
    is_chosen: HashMap<u16, bool>,
    has_left_out: bool,
}

impl GpuSelection {
    pub(super) fn new(names: &[String]) -> Self {
        Self { names: names.iter().map(|name| (name.clone(), false)).collect(), ..Self::default() }
    }

    /// Whether the input had GPUs that were not chosen.
    pub(super) fn has_left_out(&self) -> bool {
        self.has_left_out
    }

    /// The names that stand for none of its GPUs.
    pub(super) fn unmet(self) -> Vec<String> {
        self.names.into_iter().filter(|(_, is_met)| !is_met).map(|(name, _)| name).collect()
    }

    /// A partition is chosen with its whole GPU.
    fn declare(&mut self, gpu: Gpu<'_>) -> bool {
        let mut is_chosen = gpu.parent.is_some_and(|parent| self.admits(parent));
        for (name, is_met) in &mut self.names {
            let is_named = name.parse().map_or_else(|_| names_uuid(name, gpu.uuid), |index: u16| index == gpu.index);
            *is_met |= is_named;
            is_chosen |= is_named;
        }
        self.has_left_out |= !is_chosen;
        self.is_chosen.insert(gpu.index, is_chosen);
        is_chosen
    }

    #[inline]
    fn admits(&mut self, index: u16) -> bool {
        self.names.is_empty() || self.look_up(index)
    }

    #[inline(never)]
    fn look_up(&mut self, index: u16) -> bool {
        self.is_chosen.get(&index).copied().unwrap_or_else(|| self.declare(Gpu::new(index)))
    }
}

/// Passes on what is not of a GPU, and what is of a chosen one.
pub(super) struct Selected<'a, S> {
    pub(super) selection: &'a mut GpuSelection,
    pub(super) sink: &'a mut S,
}

impl<S: Sink> Sink for Selected<'_, S> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        let is_wanted = match record {
            _ if self.selection.names.is_empty() => true,
            Record::Gpu(gpu) => self.selection.declare(gpu),
            Record::Sample(sample) => return self.sample(sample),
            Record::Watermark(Watermark { gpu, .. }) | Record::Event(Event { gpu: Some(gpu), .. }) => {
                self.selection.admits(gpu)
            }
            _ => true,
        };
        if is_wanted {
            self.sink.record(record);
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if sample.series.metric.is_of_job() || self.selection.admits(sample.series.gpu) {
            self.sink.sample(sample);
        }
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        if self.selection.admits(gpu) {
            self.sink.row(time, gpu, observations);
        }
    }

    fn flush(&mut self) {
        self.sink.flush();
    }

    fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::NewFile {
            self.selection.is_chosen.clear();
        }
        self.sink.boundary(boundary);
    }
}
