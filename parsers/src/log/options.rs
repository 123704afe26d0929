//! What the user says of a log.

use alloc::boxed::Box;
use alloc::string::String;

use super::timeline::Zone;
use crate::line::DateOrder;

/// What a log may leave unsaid. Start from `default`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LogOptions {
    /// The names of the columns of rows that have no header, with commas between them.
    pub columns: Option<String>,
    /// The spacing of samples that have no times.
    pub row_period_us: Option<i64>,
    /// The order of dates such as `01/02/2026`. Without it the log's own dates decide, or else a guess that is reported.
    pub date_order: Option<DateOrder>,
    /// The zone of timestamps that give no offset; UTC if `None`.
    pub zone: Option<Box<dyn Zone>>,
}
