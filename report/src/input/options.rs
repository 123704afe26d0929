//! What the user may say about an input.

use gpulse_parsers::line::DateOrder;
use jiff::tz::TimeZone;

/// What a log may leave unsaid, and which GPUs are wanted. Start from `default`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The names of the columns of a log that has no header, with commas between them.
    pub columns: Option<String>,
    /// The spacing of the samples of a log that has no times.
    pub row_period_us: Option<i64>,
    /// The zone of timestamps that have no numeric offset.
    pub zone: TimeZone,
    /// The order of dates such as `01/02/2026`, in a log whose own dates do not show it.
    pub date_order: Option<DateOrder>,
    /// The only GPUs to read, with their partitions: indices, or the starts of UUIDs. With none, all are read.
    pub gpus: Vec<String>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { columns: None, row_period_us: None, zone: TimeZone::UTC, date_order: None, gpus: Vec::new() }
    }
}
