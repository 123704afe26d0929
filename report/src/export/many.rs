//! Makes one stream of several files.

use std::collections::HashMap;

use gpulse_core::stats::Span;
use gpulse_core::{Meaning, Metric, Record, Sample};

use super::context::Times;
use super::format::ExportError;
use crate::input::Head;
use crate::local_metrics::LocalMetrics;
use crate::options::{Machines, SummaryOptions};
use crate::spans::SpanSet;
use crate::units::count;

/// Any more series than this are not checked for repeats. Only a great many processes make so many.
const MAX_SERIES: usize = 1 << 18;

/// Whether several files are of several machines. It is an error if no export could tell their rows apart.
pub(super) fn has_many_hosts(heads: &[Head], machines: Machines) -> Result<bool, ExportError> {
    let heads: Vec<_> = heads.iter().filter(|head| head.start_us.is_some()).collect();
    if heads.windows(2).any(|pair| pair[0].is_log != pair[1].is_log) {
        return Err(ExportError::RecordingsAndLogs);
    }
    if machines == Machines::Separate {
        return Err(ExportError::SeparateMachines);
    }
    Ok(heads.windows(2).any(|pair| pair[0].recorder.0 != pair[1].recorder.0))
}

/// A series, with the number of its GPU among those of all the files.
type SeriesKey = (usize, Option<u32>, Metric, Meaning);

/// The times of one series, from the first sample to the last in each file.
#[derive(Debug, Default)]
struct Extents {
    earlier: SpanSet,
    latest: Span,
    /// The number of the file that `latest` is of.
    file: usize,
}

/// Gives each column one id in all the files, and leaves out a time that an earlier file has given for a series.
#[derive(Debug)]
pub(super) struct ManyFiles {
    times: Times,
    locals: LocalMetrics,
    file: usize,
    host: String,
    /// From a host, an index and a UUID to a number, and from this file's indices to those numbers.
    all_gpus: HashMap<(String, u16, String), usize>,
    gpus: HashMap<u16, usize>,
    series: HashMap<SeriesKey, Extents>,
    repeats: u64,
}

impl ManyFiles {
    pub(super) fn new() -> Self {
        Self {
            times: Times::new(&SummaryOptions::default()),
            locals: LocalMetrics::default(),
            file: 0,
            host: String::new(),
            all_gpus: HashMap::new(),
            gpus: HashMap::new(),
            series: HashMap::new(),
            repeats: 0,
        }
    }

    /// A declaration as it should be passed on, if it should.
    pub(super) fn declaration<'a>(&mut self, mut record: Record<'a>) -> Option<Record<'a>> {
        self.times.note(&record);
        match &mut record {
            Record::Origin(origin) => origin.host.clone_into(&mut self.host),
            Record::Gpu(gpu) => _ = self.number(gpu.index, gpu.uuid),
            Record::Column(column) => {
                self.locals.declare(*column);
                column.metric = self.locals.resolve(column.metric)?;
            }
            _ => {}
        }
        Some(record)
    }

    /// Whether a sample should be passed on. A local metric is given its number among those of all the files.
    pub(super) fn admits(&mut self, sample: &mut Sample) -> bool {
        if sample.series.metric.is_local() {
            let Some(metric) = self.locals.resolve(sample.series.metric) else { return false };
            sample.series.metric = metric;
        }
        // A job's own use of the machine is no repeat of another job's.
        let Some(time) = sample.time.filter(|_| !sample.series.metric.is_of_job()) else { return true };
        let (time, series) = (self.times.unix(time), sample.series);
        let gpu = self.gpus.get(&series.gpu).copied().unwrap_or_else(|| self.number(series.gpu, ""));
        let key = (gpu, series.pid, series.metric, series.meaning);
        if self.series.len() >= MAX_SERIES && !self.series.contains_key(&key) {
            return true;
        }
        let extents = self.series.entry(key).or_default();
        if std::mem::replace(&mut extents.file, self.file) != self.file {
            extents.earlier.insert(std::mem::take(&mut extents.latest));
        }
        extents.latest.include(time);
        let is_repeat = extents.earlier.contains(time);
        self.repeats += u64::from(is_repeat);
        !is_repeat
    }

    fn number(&mut self, index: u16, uuid: &str) -> usize {
        let next = self.all_gpus.len();
        let number = *self.all_gpus.entry((self.host.clone(), index, uuid.to_owned())).or_insert(next);
        self.gpus.insert(index, number);
        number
    }

    pub(super) fn end_file(&mut self) {
        self.times.boundary(gpulse_core::Boundary::NewFile);
        self.locals.end_input();
        self.gpus.clear();
        self.file += 1;
    }

    /// What the user should know of all that has passed.
    pub(super) fn note(&self) -> Option<String> {
        (self.repeats > 0).then(|| {
            format!(
                "Left out {} of times for which an earlier file has the same series. \
                 If the files are logs of different machines, export each by itself.",
                count(self.repeats, "sample")
            )
        })
    }
}
