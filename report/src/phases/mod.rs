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

mod account;
mod assemble;
mod engine;
mod export;
mod inbox;
mod lane;
mod ledger;
mod list;
mod names;
mod notes;
mod table;
mod text;
mod timeline;
mod usage;

use std::fmt;
use std::io::{self, Read};

use gpulse_core::stats::Span;
use gpulse_core::{Record, Sample, Sink, Time};

use self::engine::Engine;
pub use self::export::{PhasesExport, TraceError, TraceExport};
pub use self::ledger::Occurrence;
pub use self::list::{PhaseList, PhaseListError};
pub use self::table::{PhaseOnGpu, PhaseRow, PhaseTable};

/// Which phases to look at. Start from `default`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PhaseOptions {
    /// Leave out what lies before this Unix microsecond.
    pub from_us: Option<i64>,
    /// Leave out what lies after this one.
    pub to_us: Option<i64>,
    /// Phases to apply beside those that the stream marks itself.
    pub list: PhaseList,
}

impl PhaseOptions {
    fn window(&self) -> Span {
        Span { start: self.from_us.map_or(Time::MIN, Time::from_us), end: self.to_us.map_or(Time::MAX, Time::from_us) }
    }
}

/// Works out the phases of one recorder's stream, which may run through several rotated files.
///
/// For the streams of several machines, use one each and [`merge`](PhaseTable::merge) their tables.
pub struct Phases<F = fn(&Occurrence<'_>)> {
    engine: Engine,
    each: F,
}

impl Phases {
    /// Gives only the table.
    pub fn new(options: &PhaseOptions) -> Self {
        Self { engine: Engine::new(options, false), each: |_| {} }
    }
}

impl<F: FnMut(&Occurrence<'_>)> Phases<F> {
    /// Also calls `each` with every occurrence, in the order of their ends.
    pub fn with_occurrences(options: &PhaseOptions, each: F) -> Self {
        Self { engine: Engine::new(options, true), each }
    }

    /// Ends the phases that are open, and sums up.
    pub fn finish(mut self) -> PhaseTable {
        self.engine.finish(&mut self.each)
    }
}

impl<F: FnMut(&Occurrence<'_>)> Sink for Phases<F> {
    fn record(&mut self, record: Record<'_>) {
        self.engine.record(record, &mut self.each);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.engine.sample(sample, &mut self.each);
    }
}

impl<F> fmt::Debug for Phases<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Phases").finish_non_exhaustive()
    }
}

fn seconds(us: i64) -> f64 {
    us as f64 / 1e6
}

/// The item at `index`, with default ones added to reach it.
fn grown<T: Default>(items: &mut Vec<T>, index: impl Into<usize>) -> &mut T {
    let index = index.into();
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

/// `bytes` unpacked, if they are gzipped.
fn gunzipped(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut unpacked = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes.as_slice()).read_to_end(&mut unpacked)?;
    Ok(unpacked)
}
