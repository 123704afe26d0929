//! The order in which several inputs are read, so that the order in which they were given makes no difference.

use std::collections::HashMap;

use gpulse_core::stats::{Cadence, Span};
use gpulse_core::{Clock, Record, Sink, Time};

/// How an input starts. Where two inputs hold the same time, the one that sorts first counts.
///
/// Recordings come before logs, and the rotated files of each recorder come together and in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Head {
    /// Whether it is no recording.
    pub is_log: bool,
    /// The host, job id and rank that a recording names.
    pub recorder: (String, String, Option<u32>),
    /// When a recording was opened. Its first samples, if buffered, may be older than those of the file before it.
    opened_us: Option<i64>,
    /// Its first timestamp.
    pub start_us: Option<i64>,
    source: String,
}

impl Head {
    /// Reorders files that are sorted by their heads, so that each host's recorders come in the order in which they started.
    #[doc(hidden)]
    pub fn by_time<T>(files: impl Iterator<Item = (Self, T)>) -> (Vec<Self>, Vec<T>) {
        let mut files: Vec<_> = files.collect();
        let mut starts = HashMap::new();
        for (head, _) in &files {
            starts.entry(head.recorder.clone()).or_insert(head.start_us);
        }
        files.sort_by_cached_key(|(head, _)| (head.recorder.0.clone(), starts[&head.recorder]));
        files.into_iter().unzip()
    }
}

/// A sink that finds an input's [`Head`] in its first records.
#[derive(Debug, Default)]
pub struct HeadReader {
    head: Head,
    clock: Option<Clock>,
    has_samples: bool,
    /// The latest time so far.
    end_us: Option<i64>,
}

impl HeadReader {
    /// Whether it has seen enough.
    pub fn is_done(&self) -> bool {
        self.has_samples
    }

    /// Whether it has seen a sample at or after `unix_us`.
    pub fn has_reached(&self, unix_us: i64) -> bool {
        self.end_us >= Some(unix_us)
    }

    /// What it has found.
    pub fn finish(self) -> Head {
        Head { is_log: self.clock.is_none(), ..self.head }
    }

    fn include(&mut self, time: Option<Time>) {
        self.has_samples = true;
        let unix_us = time.map(|time| self.clock.map_or(time.as_us(), |clock| clock.to_unix_us(time)));
        self.head.start_us = self.head.start_us.into_iter().chain(unix_us).min();
        self.end_us = self.end_us.max(unix_us);
    }
}

impl Sink for HeadReader {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Clock(clock) => self.head.opened_us = Some(self.clock.get_or_insert(clock).unix_us),
            Record::Origin(origin) => {
                self.head.recorder = (origin.host.to_owned(), origin.job_id.to_owned(), origin.rank);
                origin.source.clone_into(&mut self.head.source);
            }
            Record::Sample(sample) => self.include(sample.time),
            Record::Watermark(watermark) if self.clock.is_none() => self.include(Some(watermark.time)),
            _ => {}
        }
    }
}

/// Whether a file that was opened at `opened` may be the next of the recorder whose last one ran over `last`.
pub(crate) fn is_next_file(last: Span, opened: Time) -> bool {
    let since_end_us = opened.since(last.end);
    since_end_us.abs() <= Cadence::MIN_GAP_US && -since_end_us < last.duration_us() / 2
}
