//! Keeps the series of one GPU in order, and ends them when the GPU fails.

use gpulse_core::{Absence, Meaning, Metric, Sample, Series, Sink, Time};

const METRICS: usize = 64;
const MEANINGS: usize = 4;

/// The time of the latest sample in each series of a whole GPU.
#[derive(Debug)]
pub(crate) struct LastSamples(Box<[[Latest; MEANINGS]; METRICS]>);

#[derive(Clone, Copy, Debug)]
struct Latest {
    time: Time,
    has_value: bool,
}

impl LastSamples {
    pub(crate) fn new() -> Self {
        Self(Box::new([[Latest { time: Time::MIN, has_value: false }; MEANINGS]; METRICS]))
    }

    /// Notes a sample, unless it is no more than `tolerance_us` after its series' latest, and so a repeat.
    #[inline]
    pub(crate) fn admit(&mut self, sample: &Sample, tolerance_us: i64) -> bool {
        let Series { pid, metric, meaning, .. } = sample.series;
        let latest = self.0.get_mut(usize::from(metric.id())).and_then(|row| row.get_mut(usize::from(meaning.code())));
        let (Some(latest), Some(time), None) = (latest, sample.time, pid) else { return true };
        let is_new = time.since(latest.time) > tolerance_us;
        if is_new {
            *latest = Latest { time, has_value: sample.value.is_ok() };
        }
        is_new
    }

    /// The time of a series' latest sample, if that had a value.
    pub(crate) fn latest_value(&self, series: Series) -> Option<Time> {
        let latest = self.0.get(usize::from(series.metric.id()))?.get(usize::from(series.meaning.code()))?;
        latest.has_value.then_some(latest.time)
    }

    /// The time of the latest sample of all, if there has been one.
    pub(crate) fn newest(&self) -> Option<Time> {
        self.0.as_flattened().iter().map(|latest| latest.time).max().filter(|&time| time > Time::MIN)
    }

    /// Ends each series that has a value when the GPU last answered, so that no value passes for a fresh one.
    pub(crate) fn close(&mut self, gpu: u16, reason: Absence, sink: &mut dyn Sink) {
        let Some(newest) = self.newest() else { return };
        for ((metric, _), row) in Metric::table().zip(self.0.iter_mut()) {
            let series = (0..).map_while(Meaning::from_code).map(|meaning| Series::new(gpu, metric, meaning));
            for (series, latest) in series.zip(row).filter(|(_, latest)| latest.has_value) {
                *latest = Latest { time: newest.plus(1), has_value: false };
                sink.sample(Sample::new(latest.time, series, Err(reason)));
            }
        }
    }
}
