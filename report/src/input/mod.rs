//! From the bytes of any input to records. The format is told from the content.

mod info;

use gpulse_core::Sink;
pub use info::{InputInfo, ReadError, SkippedLine};
pub use jiff::tz::TimeZone;

/// What a log may leave unsaid. Start from `default`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The names of the columns of a log that has no header, with commas between them.
    pub columns: Option<String>,
    /// The spacing of the samples of a log that has no times.
    pub row_period_us: Option<i64>,
    /// The zone of timestamps that have no numeric offset.
    pub zone: TimeZone,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { columns: None, row_period_us: None, zone: TimeZone::UTC }
    }
}

/// Reads one input, in pieces of any size, in constant memory.
#[derive(Debug)]
pub struct Reader {}

impl Reader {
    /// A reader at the start of an input.
    pub fn new(_options: &ReadOptions) -> Self {
        Self {}
    }

    /// Takes the next bytes.
    pub fn feed(&mut self, _bytes: &[u8], _sink: &mut impl Sink) -> Result<(), ReadError> {
        Ok(())
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish(self, _sink: &mut impl Sink) -> Result<InputInfo, ReadError> {
        Err(ReadError::Empty)
    }
}
