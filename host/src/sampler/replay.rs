//! Plays a recording or a log at its own pace, as if it were happening now, and says that it is not.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpulse_core::schedule::Grid;
use gpulse_core::{
    Absence, Clock, EventKind, MILLISECOND, Mark, Metric, MetricSet, Owner, Process, Record, SECOND, Sink, Time,
    Watermark,
};
use gpulse_report::ProcessOwner;
use gpulse_report::input::{ReadOptions, Reader, TimeZone};

use super::origin::Provenance;
use crate::inventory::no_such_gpu;
use crate::{Config, Error, ErrorKind, GpuInfo, Gpus, Inventory};

/// How many records are read at the start, to learn which GPUs and metrics there are.
const READ_AHEAD_RECORDS: usize = 20_000;
/// Records that fall due within this time of each other share a wake-up.
const TICK_US: i64 = 20 * MILLISECOND;

pub(super) struct Replay {
    /// `None` once the file has been read to its end.
    input: Option<(File, Reader)>,
    queue: Queue,
    /// The metrics to play, for each of the inventory's GPUs.
    wanted: Vec<MetricSet>,
    configured: MetricSet,
    provenance: Provenance,
    /// What to add to the file's times, and the grid of seconds. Both are set by the first poll.
    timing: Option<(i64, Grid)>,
    is_declared: bool,
}

/// The records that have been read and not yet played.
#[derive(Default)]
struct Queue {
    records: VecDeque<Queued>,
    inventory: Inventory,
    has_untimed_samples: bool,
}

/// A record, with its text kept beside it.
struct Queued {
    record: Record<'static>,
    text: String,
    owner: Option<Box<ProcessOwner>>,
}

impl Queued {
    fn time(&mut self) -> Option<&mut Time> {
        match &mut self.record {
            Record::Sample(sample) => sample.time.as_mut(),
            Record::Event(event) => event.time.as_mut(),
            Record::Mark(Mark { time, .. }) | Record::Watermark(Watermark { time, .. }) => Some(time),
            Record::Loss(loss) => Some(&mut loss.time),
            _ => None,
        }
    }
}

impl Sink for Queue {
    fn record(&mut self, record: Record<'_>) {
        let (owned, text) = match record {
            Record::Origin(origin) => {
                self.inventory.source = origin.source.into();
                return self.inventory.driver = origin.driver.into();
            }
            Record::Gpu(gpu) if self.inventory.gpus.iter().all(|known| known.index != gpu.index) => {
                return self.inventory.gpus.push(gpu.into());
            }
            Record::Sample(sample) if sample.time.is_none() => return self.has_untimed_samples = true,
            Record::Sample(sample) => (Record::Sample(sample), ""),
            // Without its start and its role, it is never taken for a live process that has its pid.
            Record::Process(process) => (Record::Process(Process::new(process.pid, "")), process.command),
            Record::Mark(mark) => {
                let mut bare = Mark::end(mark.time, mark.writer, mark.id);
                bare.edge = mark.edge;
                bare.gpu = mark.gpu;
                bare.items = mark.items;
                (Record::Mark(bare), mark.name)
            }
            Record::Event(event) if !matches!(event.kind, EventKind::JobEnd(_) | EventKind::Closed) => {
                (Record::Event(event), "")
            }
            Record::Loss(loss) => (Record::Loss(loss), ""),
            Record::Watermark(watermark) => (Record::Watermark(watermark), ""),
            _ => return,
        };
        let owner = if let Record::Process(process) = record { Some(Box::new(process.owner.into())) } else { None };
        self.records.push_back(Queued { record: owned, text: text.into(), owner });
    }
}

impl Replay {
    pub(super) fn open(path: &Path, config: &Config) -> Result<Self, Error> {
        let refusal = |kind, cause: &str| Error::new(kind, format!("cannot replay {}: {cause}", path.display()), "");
        let file = File::open(path).map_err(|error| refusal(ErrorKind::System, &error.to_string()))?;
        let mut options = ReadOptions::default();
        options.zone = TimeZone::system();
        let mut replay = Self {
            input: Some((file, Reader::new(&options))),
            queue: Queue::default(),
            wanted: Vec::new(),
            configured: config.metrics.iter().map(|&(metric, _)| metric).collect(),
            provenance: Provenance::here(),
            timing: None,
            is_declared: false,
        };
        while replay.input.is_some() && replay.queue.records.len() < READ_AHEAD_RECORDS {
            replay.read_more().map_err(|error| refusal(ErrorKind::System, &error.to_string()))?;
        }
        if replay.queue.has_untimed_samples {
            return Err(refusal(ErrorKind::InvalidRequest, "it has no times"));
        }
        replay.find_gpus(config)?;
        Ok(replay)
    }

    fn read_more(&mut self) -> Result<(), Box<dyn std::error::Error>> {
        let Some((mut file, mut reader)) = self.input.take() else { return Ok(()) };
        let mut piece = [0; 4096];
        match file.read(&mut piece)? {
            0 => drop(reader.finish(&mut self.queue)?),
            length => {
                reader.feed(&piece[..length], &mut self.queue)?;
                self.input = Some((file, reader));
            }
        }
        Ok(())
    }

    fn find_gpus(&mut self, config: &Config) -> Result<(), Error> {
        let Queue { records, inventory, .. } = &mut self.queue;
        inventory.is_replay = true;
        if let Gpus::Listed(names) = &config.gpus {
            let is = |gpu: &GpuInfo, name: &String| {
                name.parse::<u16>().map_or(gpu.uuid.starts_with(name), |n| gpu.index == n)
            };
            if let Some(name) = names.iter().find(|name| !inventory.gpus.iter().any(|gpu| is(gpu, name))) {
                return Err(no_such_gpu(name));
            }
            inventory.gpus.retain(|gpu| names.iter().any(|name| is(gpu, name)));
        }
        for gpu in &mut inventory.gpus {
            let with_value = |queued: &Queued| match queued.record {
                Record::Sample(sample) if sample.series.gpu == gpu.index => {
                    sample.value.and(Ok(sample.series.metric)).ok()
                }
                _ => None,
            };
            let present: MetricSet = records.iter().filter_map(with_value).collect();
            gpu.set_support(|metric| if present.contains(metric) { Ok(()) } else { Err(Absence::NotAvailable) });
        }
        self.wanted = vec![self.configured; inventory.gpus.len()];
        Ok(())
    }

    pub(super) fn inventory(&self) -> &Inventory {
        &self.queue.inventory
    }

    fn wanted_of(&mut self, gpu: u16) -> Option<&mut MetricSet> {
        self.wanted.get_mut(self.queue.inventory.gpus.iter().position(|known| known.index == gpu)?)
    }

    pub(super) fn set_wanted(&mut self, gpu: u16, metric: Metric, is_wanted: bool) -> Result<(), Error> {
        self.queue.inventory.check(gpu, metric)?;
        let is_wanted = is_wanted || self.configured.contains(metric);
        let wanted = self.wanted_of(gpu).ok_or_else(|| no_such_gpu(gpu))?;
        (if is_wanted { MetricSet::insert } else { MetricSet::remove })(wanted, metric);
        Ok(())
    }

    pub(super) fn redeclare(&mut self) {
        self.is_declared = false;
    }

    pub(super) fn poll(&mut self, clock: Clock, sink: &mut dyn Sink) -> Time {
        let now = clock.time;
        let (shift_us, seconds) = self.timing.get_or_insert_with(|| {
            let mut samples = self.queue.records.iter_mut().filter(|queued| matches!(queued.record, Record::Sample(_)));
            let first = samples.find_map(|queued| queued.time().copied());
            (now.since(first.unwrap_or(now)), Grid::new(now, SECOND))
        });
        let shift_us = *shift_us;
        let ends_chunk = seconds.poll(now).is_some();
        let next_second = seconds.next_tick();
        if ends_chunk {
            sink.record(Record::Clock(clock));
        }
        if !std::mem::replace(&mut self.is_declared, true) {
            sink.record(Record::Origin(self.provenance.origin(self.inventory())));
            let played = self.inventory().gpus.iter().take(self.wanted.len());
            played.for_each(|gpu| sink.record(Record::Gpu(gpu.declaration())));
        }
        let next = self.play(now, shift_us, sink);
        if ends_chunk || next.is_none() {
            sink.flush();
        }
        next.map_or(Time::MAX, |next| next.max(now.plus(TICK_US)).min(next_second))
    }

    /// Plays what is due, and returns the time of the next record.
    fn play(&mut self, now: Time, shift_us: i64, sink: &mut dyn Sink) -> Option<Time> {
        loop {
            while self.queue.records.is_empty() && self.input.is_some() {
                self.read_more().ok()?;
            }
            let due = self.queue.records.front_mut()?.time().map(|time| time.plus(shift_us));
            if due > Some(now) {
                return due;
            }
            let mut queued = self.queue.records.pop_front()?;
            if let Some(time) = queued.time() {
                *time = time.plus(shift_us);
            }
            let mut record = queued.record;
            let is_wanted = match &mut record {
                Record::Process(process) => {
                    process.command = &queued.text;
                    process.owner = queued.owner.as_deref().map_or(Owner::UNKNOWN, ProcessOwner::declaration);
                    true
                }
                Record::Mark(mark) => {
                    mark.name = &queued.text;
                    true
                }
                Record::Sample(sample) => {
                    self.wanted_of(sample.series.gpu).is_some_and(|wanted| wanted.contains(sample.series.metric))
                }
                Record::Watermark(watermark) => self.wanted_of(watermark.gpu).is_some(),
                Record::Event(event) => event.gpu.is_none_or(|gpu| self.wanted_of(gpu).is_some()),
                _ => true,
            };
            if is_wanted {
                sink.record(record);
            }
        }
    }
}
