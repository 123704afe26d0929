//! The one stream that every input becomes, and that every output reads.

mod declaration;
mod event;
mod mark;
mod sample;

pub use declaration::{Clock, Column, Gpu, Job, Origin, Owner, Process, Role};
pub use event::{Dropped, Event, EventKind, Fault, JobEnd, Loss, Watermark};
pub use mark::{Edge, Mark};
pub use sample::{Absence, Meaning, Observation, Reading, Sample, Series};

use crate::Time;

/// One item of a stream.
///
/// Each series is in order of time, but the stream is not: buffered samples and marks arrive late, by no more than
/// the [`Watermark`]s say. Declarations repeat, so that any part of a recording can be read alone, and a sample makes
/// sense even if the declarations before it were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record<'a> {
    /// Ties the stream's clock to the wall clock.
    Clock(Clock),
    /// Where the stream comes from.
    Origin(Origin<'a>),
    /// Names a GPU.
    Gpu(Gpu<'a>),
    /// Names a process.
    Process(Process<'a>),
    /// Names a metric that is local to this stream.
    Column(Column<'a>),
    /// The job that is being followed.
    Job(Job<'a>),
    /// A value, or the reason that there is none.
    Sample(Sample),
    /// A phase begins or ends.
    Mark(Mark<'a>),
    /// Something happened.
    Event(Event),
    /// Something did not fit.
    Loss(Loss),
    /// A GPU's records are complete up to a time.
    Watermark(Watermark),
}

/// A place in a recording's bytes after which the records do not follow on from those before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// Some records were lost to damage.
    Damage,
    /// Another file begins, as where recordings were joined by `cat`. It has its own clock and declarations.
    NewFile,
}

/// Whatever takes records. Any closure over a [`Record`] is one.
///
/// ```
/// use gpulse_core::{Meaning, Metric, Record, Sample, Series, Sink, Time};
///
/// let mut samples = 0;
/// let mut count = |record: Record<'_>| samples += usize::from(matches!(record, Record::Sample(_)));
/// count.sample(Sample::new(Time::ZERO, Series::new(0, Metric::POWER, Meaning::Point), Ok(81_980)));
/// assert_eq!(samples, 1);
/// ```
pub trait Sink {
    /// Takes one record.
    fn record(&mut self, record: Record<'_>);

    /// The same as `record(Record::Sample(sample))`. Nearly all records are samples, so a sink may offer a short cut.
    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.record(Record::Sample(sample));
    }

    /// The same as [`sample`](Self::sample) for each in turn, so that a sink may look up the time and the GPU once.
    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        observations.iter().for_each(|observation| self.sample(observation.at(time, gpu)));
    }

    /// Says that a burst of records has ended, so that a sink which gathers output can pass it on.
    ///
    /// A live sampler calls this about once a second. A sink that wraps another passes the call on.
    fn flush(&mut self) {}

    /// Says that the decoder has met a [`Boundary`]. A sink that wraps another passes the call on.
    fn boundary(&mut self, _boundary: Boundary) {}
}

impl<F: FnMut(Record<'_>)> Sink for F {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        self(record);
    }
}
