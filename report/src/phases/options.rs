use gpulse_core::Time;
use gpulse_core::stats::Span;

use super::list::PhaseList;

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
    pub(crate) fn window(&self) -> Span {
        Span { start: self.from_us.map_or(Time::MIN, Time::from_us), end: self.to_us.map_or(Time::MAX, Time::from_us) }
    }
}
