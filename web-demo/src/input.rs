//! A file that has been read, and what its declarations say of it.

use std::collections::{HashMap, HashSet};

use gpulse_core::stats::Span;
use gpulse_core::{Clock, Event, Metric, Record, Sink, Time, Unit};
use gpulse_report::input::{Head, HeadReader, InputInfo};
use gpulse_report::power::{PowerPlan, PowerPlanner, PowerSource};

use crate::store::Store;

#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) info: InputInfo,
    pub(crate) store: Store,
    pub(crate) head: Head,
    /// `None` where power is one series of polled values, which all count.
    pub(crate) power: Option<PowerPlan>,
    /// Its first, so that a step of the wall clock does not distort the time axis. A log's times are Unix time already.
    pub(crate) clock: Clock,
    pub(crate) columns: HashMap<Metric, (String, Unit)>,
    /// Whether any sample has a time. If so, those that have none cannot be charted.
    pub(crate) is_timed: bool,
    pub(crate) has_marks: bool,
    pub(crate) job_start: Option<Time>,
    /// From its first sample, mark or event to its last.
    pub(crate) span: Span,
}

impl Input {
    pub(crate) fn new(name: String, info: InputInfo, mut store: Store) -> Self {
        store.flush();
        let is_timed = store.tracks().iter().any(|track| track.is_timed);
        let charted = store.tracks().iter().filter(|track| track.is_timed == is_timed);
        let mut span = charted.fold(Span::EMPTY, |span, track| span.hull(track.span));
        let mut clock = None;
        let mut columns = HashMap::new();
        let (mut has_marks, mut job_start) = (false, None);
        store.scan_others(|record| match record {
            Record::Clock(first) => clock = clock.or(Some(first)),
            Record::Column(column) => _ = columns.insert(column.metric, (column.name.to_owned(), column.unit)),
            Record::Job(job) => job_start = Some(job.start),
            Record::Mark(mark) => {
                has_marks = true;
                span.include(mark.time);
            }
            Record::Event(Event { time: Some(time), .. }) => span.include(time),
            _ => {}
        });
        let clock = clock.unwrap_or(Clock { time: Time::ZERO, unix_us: 0 });
        let (head, power) = (head_of(&store), plan_power(&store));
        Self { name, info, store, head, power, clock, columns, is_timed, has_marks, job_start, span }
    }

    pub(crate) fn is_dated(&self) -> bool {
        self.is_timed && !self.info.has_relative_times
    }

    pub(crate) fn start_us(&self) -> Option<i64> {
        self.is_timed.then(|| self.clock.to_unix_us(self.span.start))
    }
}

fn head_of(store: &Store) -> Head {
    let mut reader = HeadReader::default();
    store.replay_start(&mut reader);
    reader.finish()
}

fn plan_power(store: &Store) -> Option<PowerPlan> {
    let series = store.tracks().iter().filter(|track| track.values > 0).map(|track| track.series);
    let sources: HashSet<_> = series.filter_map(|series| PowerSource::of(series.metric, series.meaning)).collect();
    (sources.len() > 1 || sources.contains(&PowerSource::Buffer)).then(|| {
        let mut planner = PowerPlanner::default();
        store.replay(Span::ALL, &mut planner);
        planner.finish()
    })
}
