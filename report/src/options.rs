use gpulse_core::Time;
use gpulse_core::stats::Span;

use crate::input::TimeZone;

/// What to summarise or export. Start from `default`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SummaryOptions {
    /// Leave out what lies before this Unix microsecond.
    pub from_us: Option<i64>,
    /// Leave out what lies after this one.
    pub to_us: Option<i64>,
    /// The zone in which the text gives the time of the start.
    pub zone: TimeZone,
}

impl Default for SummaryOptions {
    fn default() -> Self {
        Self { from_us: None, to_us: None, zone: TimeZone::UTC }
    }
}

impl SummaryOptions {
    pub(crate) fn window(&self) -> Span {
        Span { start: self.from_us.map_or(Time::MIN, Time::from_us), end: self.to_us.map_or(Time::MAX, Time::from_us) }
    }
}
