//! Makes one stream out of those of workers that come and go: no sample twice, and each fault told once.

use gpulse_core::{
    Absence, Dropped, Event, EventKind, Fault, Gpu, Loss, MILLISECOND, Meaning, Record, Sample, Sink, Time, Watermark,
};

use crate::clock;
use crate::sampler::{MIN_LAG_US, whole};
use crate::source::LastSamples;

/// The driver's timestamp for one buffered sample moves by less than this between drains.
const SAME_SAMPLE_US: i64 = MILLISECOND;

/// What the stream has said so far.
#[derive(Debug, Default)]
pub(super) struct Merger {
    /// In order of index.
    gpus: Vec<GpuTrack>,
    driver_fault: Option<Fault>,
}

#[derive(Debug)]
struct GpuTrack {
    index: u16,
    last_samples: LastSamples,
    power: Option<PowerTrack>,
    fault: Option<Fault>,
    /// When a worker last reported a fault.
    failed_at: Option<Time>,
    /// Whether no worker speaks for it, so that its watermarks are ours to give.
    is_unattended: bool,
    watermark: Time,
}

/// What has been seen of a GPU's buffered power.
#[derive(Clone, Copy, Debug)]
struct PowerTrack {
    /// When the worker that last drained it was started.
    worker: Time,
    /// The recent mean time between samples, which depends on the card and on its load; 0 until there have been two.
    spacing_us: i64,
    /// The time between two workers' samples, until a spacing is known to judge it by.
    restart_gap_us: i64,
}

impl Merger {
    fn track(&mut self, index: u16) -> &mut GpuTrack {
        let position = self.gpus.binary_search_by_key(&index, |gpu| gpu.index).unwrap_or_else(|position| {
            let track = GpuTrack {
                index,
                last_samples: LastSamples::new(),
                power: None,
                fault: None,
                failed_at: None,
                is_unattended: false,
                watermark: Time::MIN,
            };
            self.gpus.insert(position, track);
            position
        });
        &mut self.gpus[position]
    }

    pub(super) fn fault_of(&self, gpu: u16) -> Option<Fault> {
        self.gpus.iter().find(|track| track.index == gpu)?.fault
    }

    /// Records that a GPU's worker has gone, and that its values hold no longer.
    pub(super) fn fail_gpu(&mut self, gpu: u16, fault: Fault, sink: &mut dyn Sink) {
        let clock = clock::anchor();
        sink.record(Record::Clock(clock));
        if self.gpus.iter().all(|track| track.index != gpu) {
            sink.record(Record::Gpu(Gpu::new(gpu)));
        }
        let track = self.track(gpu);
        // A GPU that was well failed soon after its last answer, and seconds before that could be known.
        let time = track.last_samples.newest().filter(|_| track.fault.is_none()).unwrap_or(clock.time);
        if track.fault.replace(fault) != Some(fault) {
            sink.record(Record::Event(Event::new(time, Some(gpu), EventKind::Fault(fault))));
        }
        for track in self.gpus.iter_mut().filter(|track| whole(track.index) == gpu) {
            track.last_samples.close(track.index, absence_for(fault), sink);
            track.is_unattended = true;
        }
        sink.flush();
    }

    /// Records that the driver as a whole has failed or, with `None`, that it answers.
    pub(super) fn set_driver_fault(&mut self, fault: Option<Fault>, sink: &mut dyn Sink) {
        if std::mem::replace(&mut self.driver_fault, fault) != fault {
            let clock = clock::anchor();
            sink.record(Record::Clock(clock));
            sink.record(Record::Event(Event::new(
                clock.time,
                None,
                fault.map_or(EventKind::Recovered, EventKind::Fault),
            )));
            sink.flush();
        }
    }

    /// A sink for the records of the worker that was started at this time.
    pub(super) fn join<'a>(&'a mut self, started: Time, sink: &'a mut dyn Sink) -> MergeSink<'a> {
        MergeSink { merger: self, started, sink }
    }
}

/// Why a GPU with this fault has no values.
pub(crate) fn absence_for(fault: Fault) -> Absence {
    if fault == Fault::Hung { Absence::TimedOut } else { Absence::Lost }
}

pub(super) struct MergeSink<'a> {
    merger: &'a mut Merger,
    started: Time,
    sink: &'a mut dyn Sink,
}

impl GpuTrack {
    /// Takes note of a sample, and returns any buffered power that the driver overwrote between two workers' drains.
    fn loss_before(&mut self, sample: &Sample, worker: Time) -> Option<Loss> {
        /// How many samples the mean spacing follows.
        const WEIGHT: i64 = 8;
        let time = sample.time.filter(|_| sample.series.meaning == Meaning::Filtered)?;
        let power = self.power.get_or_insert(PowerTrack { worker, spacing_us: 0, restart_gap_us: 0 });
        let is_first = std::mem::replace(&mut power.worker, worker) != worker;
        let gap_us = time.since(self.last_samples.latest_value(sample.series)?);
        if is_first {
            power.restart_gap_us = gap_us;
        } else if gap_us > SAME_SAMPLE_US {
            power.spacing_us += if power.spacing_us == 0 { gap_us } else { (gap_us - power.spacing_us) / WEIGHT };
        }
        let spacings = power.restart_gap_us.checked_div(power.spacing_us)?;
        power.restart_gap_us = 0;
        // Single samples are up to two spacings apart.
        (spacings >= 3).then(|| Loss::new(time, Dropped::Samples, spacings.unsigned_abs() - 1))
    }

    fn advance(&mut self, time: Time, sink: &mut dyn Sink) {
        if time > self.watermark {
            self.watermark = time;
            sink.record(Record::Watermark(Watermark { gpu: self.index, time }));
        }
    }
}

impl Sink for MergeSink<'_> {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Clock(clock) => {
                self.sink.record(record);
                let unattended = self.merger.gpus.iter_mut().filter(|track| track.is_unattended);
                unattended.for_each(|track| track.advance(clock.time.plus(-MIN_LAG_US), self.sink));
            }
            Record::Watermark(Watermark { gpu, time }) => self.merger.track(gpu).advance(time, self.sink),
            Record::Gpu(gpu) => {
                self.merger.track(gpu.index).is_unattended = false;
                self.sink.record(record);
            }
            Record::Event(Event { time, gpu: Some(gpu), kind: EventKind::Fault(fault), .. }) => {
                let track = self.merger.track(gpu);
                track.failed_at = time;
                if track.fault.replace(fault) != Some(fault) {
                    self.sink.record(record);
                }
            }
            // The first sample with a value has said so, since a new worker does not know that the GPU had failed.
            Record::Event(Event { kind: EventKind::Recovered, .. }) => {}
            _ => self.sink.record(record),
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        let track = self.merger.track(sample.series.gpu);
        if let Some(loss) = track.loss_before(&sample, self.started) {
            self.sink.record(Record::Loss(loss));
        }
        // A new worker drains history that its predecessor may have sent already.
        let is_history = sample.time < Some(self.started);
        if !track.last_samples.admit(&sample, if is_history { SAME_SAMPLE_US } else { 0 }) {
            return;
        }
        if sample.value.is_ok() && track.fault.take().is_some() {
            // A buffer's samples may be older than the fault, and than the worker that found the GPU well.
            let time = sample.time.max(track.failed_at).max(Some(self.started));
            self.sink.record(Record::Event(Event::new(time, Some(track.index), EventKind::Recovered)));
        }
        self.sink.sample(sample);
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Metric, Series};

    use super::*;

    #[test]
    fn a_recovery_is_not_dated_by_the_old_samples_that_show_it() {
        for (started_us, recovered_us) in [(0, 6), (9, 9)] {
            let mut events = Vec::new();
            let mut sink = |record: Record<'_>| {
                if let Record::Event(event) = record {
                    events.push((event.kind, event.time.map(Time::as_us)));
                }
            };
            let (mut merger, lost) = (Merger::default(), EventKind::Fault(Fault::Lost));
            merger.join(Time::from_us(0), &mut sink).record(Record::Event(Event::new(Time::from_us(6), Some(0), lost)));
            let old = Sample::new(Time::from_us(5), Series::new(0, Metric::POWER, Meaning::Filtered), Ok(1));
            merger.join(Time::from_us(started_us), &mut sink).sample(old);
            assert_eq!(events, [(lost, Some(6)), (EventKind::Recovered, Some(recovered_us))]);
        }
    }
}
