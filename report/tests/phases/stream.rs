//! Synthetic streams, in the order in which a sampler would send them.

use gpulse_core::{
    Clock, Event, EventKind, Gpu, Job, JobEnd, MILLISECOND, Mark, Meaning, Metric, Process, Record, Role, SECOND,
    Sample, Series, Sink, Time, Watermark,
};
use gpulse_report::phases::{PhaseOptions, PhaseRow, PhaseTable, Phases};

/// The Unix time of the stream's 0.
pub(crate) const EPOCH_US: i64 = 1_798_000_000 * SECOND;

pub(crate) fn ms(ms: i64) -> Time {
    Time::from_us(ms * MILLISECOND)
}

pub(crate) struct Stream {
    /// Each record, and when it arrives.
    records: Vec<(Time, Record<'static>)>,
    length_ms: i64,
    next_id: u64,
}

impl Stream {
    pub(crate) fn new(length_ms: i64) -> Self {
        let clock = Record::Clock(Clock { time: Time::ZERO, unix_us: EPOCH_US });
        Self { records: vec![(Time::MIN, clock)], length_ms, next_id: 0 }
    }

    pub(crate) fn add(&mut self, arrival: Time, record: Record<'static>) -> &mut Self {
        self.records.push((arrival, record));
        self
    }

    /// An H100 that draws `watts` of the millisecond, behind its sensor's filter. Its power comes a second late.
    pub(crate) fn gpu(&mut self, index: u16, watts: impl Fn(i64) -> f64) -> &mut Self {
        let mut gpu = Gpu::new(index);
        gpu.name = "NVIDIA H100 80GB HBM3";
        self.add(Time::MIN, Record::Gpu(gpu));
        let mut filtered_w = watts(0);
        for at_ms in 0..=self.length_ms {
            if at_ms % 20 == 0 && filtered_w.is_finite() {
                let (stamp, series) = (ms(at_ms).plus(3500), Series::new(index, Metric::POWER, Meaning::Filtered));
                self.add(stamp.plus(SECOND), Record::Sample(Sample::new(stamp, series, Ok((filtered_w * 1e3) as i64))));
            }
            if at_ms % 1000 == 0 {
                self.add(ms(at_ms + 4000), Record::Watermark(Watermark { gpu: index, time: ms(at_ms) }));
            }
            // NaN stands for a gap.
            let before_w = if filtered_w.is_finite() { filtered_w } else { watts(at_ms) };
            filtered_w = watts(at_ms) + (before_w - watts(at_ms)) * (-1.0_f64 / 13.0).exp();
        }
        self
    }

    pub(crate) fn series(&mut self, series: Series, period_ms: i64, value: impl Fn(i64) -> i64) -> &mut Self {
        for at_ms in (0..=self.length_ms).step_by(period_ms as usize) {
            self.add(ms(at_ms), Record::Sample(Sample::new(ms(at_ms), series, Ok(value(at_ms)))));
        }
        self
    }

    pub(crate) fn process(&mut self, gpu: u16, pid: u32, role: Role, sm_percent: impl Fn(i64) -> i64) -> &mut Self {
        let mut process = Process::new(pid, "python");
        process.role = role;
        let series = Series::new(gpu, Metric::PROCESS_SM_UTIL, Meaning::Mean).of_process(pid);
        self.add(Time::MIN, Record::Process(process)).series(series, 2000, |at_ms| 1000 * sm_percent(at_ms))
    }

    pub(crate) fn job(&mut self, start_ms: i64, end_ms: i64) -> &mut Self {
        self.add(ms(start_ms - 1), Record::Job(Job::new(ms(start_ms), 1, "python")));
        self.add(ms(end_ms), Record::Event(Event::new(ms(end_ms), None, EventKind::JobEnd(JobEnd::default()))))
    }

    pub(crate) fn phase(&mut self, name: &'static str, start_ms: i64, end_ms: i64) -> &mut Self {
        self.phase_with(name, start_ms, Some(end_ms), |_| {})
    }

    /// Marks come up to 3 s late, and so out of order: an end may overtake its begin.
    pub(crate) fn phase_with(
        &mut self,
        name: &'static str,
        start_ms: i64,
        end_ms: Option<i64>,
        change: impl Fn(&mut Mark<'_>),
    ) -> &mut Self {
        self.next_id += 1;
        let (id, mut begin) = (self.next_id, Mark::begin(ms(start_ms), 1, self.next_id, name));
        change(&mut begin);
        self.add(ms(start_ms + id as i64 % 4 * 900), Record::Mark(begin));
        if let Some(end_ms) = end_ms {
            self.add(ms(end_ms + id as i64 % 3 * 900), Record::Mark(Mark::end(ms(end_ms), 1, id)));
        }
        self
    }

    pub(crate) fn play(&mut self, sink: &mut impl Sink) {
        self.records.sort_by_key(|&(arrival, _)| arrival);
        self.records.iter().for_each(|&(_, record)| sink.record(record));
    }

    pub(crate) fn table(&mut self) -> PhaseTable {
        self.table_with(&PhaseOptions::default())
    }

    pub(crate) fn table_with(&mut self, options: &PhaseOptions) -> PhaseTable {
        let mut phases = Phases::new(options);
        self.play(&mut phases);
        phases.finish()
    }
}

#[track_caller]
pub(crate) fn row<'a>(table: &'a PhaseTable, name: &str) -> &'a PhaseRow {
    table.rows.iter().find(|row| row.name == name).unwrap_or_else(|| panic!("no row for {name} in\n{table}"))
}

/// Asserts that a name's energy is within 1% of the truth, and within its bound.
#[track_caller]
pub(crate) fn assert_energy(table: &PhaseTable, name: &str, truth_j: f64) {
    let row = row(table, name);
    let miss_j = (row.energy_j.unwrap() - truth_j).abs();
    assert!(miss_j <= 0.01 * truth_j && miss_j <= row.energy_error_j.unwrap(), "{name} should be {truth_j} J: {row:?}");
}

#[track_caller]
pub(crate) fn assert_note(table: &PhaseTable, words: &str) {
    assert!(table.notes.iter().any(|note| note.contains(words)), "no note of {words:?} in\n{table}");
}
