//! Phases and their energy.
//!
//! [`Phases`] takes a stream's records, puts its late marks and samples back in order, runs a
//! [`Meter`](gpulse_core::phase::Meter) for each GPU, and gives a [`PhaseTable`]. Its memory does not grow with the
//! number of occurrences. Marks may also come from a file, as a [`PhaseList`].
//!
//! ```
//! use gpulse_core::{Meaning, Metric, SECOND, Sample, Series, Sink, Time};
//! use gpulse_report::phases::{PhaseList, PhaseOptions, Phases};
//!
//! let mut options = PhaseOptions::default();
//! options.list = PhaseList::read("name,start_us,end_us\ntrain,10000000,50000000\n".as_bytes())?;
//!
//! let mut phases = Phases::new(&options);
//! for second in 0..=60 {
//!     let power = Series::new(0, Metric::POWER, Meaning::Point);
//!     phases.sample(Sample::new(Time::from_us(second * SECOND), power, Ok(250_000)));
//! }
//! let rows = phases.finish().rows;
//! assert_eq!((rows[0].name.as_str(), rows[0].energy_j), ("train", Some(10_000.0)));
//! assert_eq!((rows[1].name.as_str(), rows[1].energy_j), ("(unmarked)", Some(5_000.0)));
//! # Ok::<(), gpulse_report::phases::PhaseListError>(())
//! ```

mod assemble;
mod curve;
mod export;
mod gpu;
mod grow;
mod list;
mod names;
mod notes;
mod occurrences;
mod options;
mod queue;
mod row;
mod sensors;
mod table;
mod text;
mod timeline;
mod tracker;
mod usage;
mod window;

use std::fmt;

use gpulse_core::{Boundary, Observation, Record, Sample, Sink, Time};

pub use self::export::{PhasesExport, TraceError, TraceExport};
pub use self::list::{PhaseList, PhaseListError};
pub use self::occurrences::Occurrence;
pub use self::options::PhaseOptions;
pub use self::row::{PhaseOnGpu, PhaseRow};
pub use self::table::PhaseTable;
use self::tracker::PhaseTracker;

/// Works out the phases of one recorder's stream, which may run through several rotated files.
///
/// For the streams of several machines, use one each and [`merge`](PhaseTable::merge) their tables.
pub struct Phases<F = fn(&Occurrence<'_>)> {
    tracker: PhaseTracker,
    each: F,
}

impl Phases {
    /// Gives only the table.
    pub fn new(options: &PhaseOptions) -> Self {
        Self { tracker: PhaseTracker::new(options, false), each: |_| {} }
    }
}

impl<F: FnMut(&Occurrence<'_>)> Phases<F> {
    /// Also calls `each` with every occurrence, in the order of their ends.
    pub fn with_occurrences(options: &PhaseOptions, each: F) -> Self {
        Self { tracker: PhaseTracker::new(options, true), each }
    }

    /// Ends the phases that are open, and sums up.
    pub fn finish(mut self) -> PhaseTable {
        self.tracker.finish(&mut self.each)
    }
}

impl<F: FnMut(&Occurrence<'_>)> Sink for Phases<F> {
    fn record(&mut self, record: Record<'_>) {
        self.tracker.record(record, &mut self.each);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.tracker.sample(sample, &mut self.each);
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        if !self.tracker.is_idle() {
            observations.iter().for_each(|observation| self.sample(observation.at(time, gpu)));
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.tracker.boundary(boundary);
    }
}

impl<F> fmt::Debug for Phases<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Phases").finish_non_exhaustive()
    }
}
