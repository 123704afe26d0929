use gpulse_core::stats::Span;

use crate::input::TimeZone;
use crate::phases::{PhaseList, PhaseOptions};

/// What to summarise or export. Start from `default`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SummaryOptions {
    /// Leave out what lies before this Unix microsecond.
    pub from_us: Option<i64>,
    /// Leave out what lies after this one.
    pub to_us: Option<i64>,
    /// Phases to apply beside those that the input marks itself.
    pub phases: PhaseList,
    /// The zone in which the text gives the time of the start.
    pub zone: TimeZone,
}

impl Default for SummaryOptions {
    fn default() -> Self {
        Self { from_us: None, to_us: None, phases: PhaseList::default(), zone: TimeZone::UTC }
    }
}

impl SummaryOptions {
    /// The same window and phases, for the sinks of [`phases`](crate::phases).
    pub fn for_phases(&self) -> PhaseOptions {
        PhaseOptions { from_us: self.from_us, to_us: self.to_us, list: self.phases.clone() }
    }

    pub(crate) fn window(&self) -> Span {
        self.for_phases().window()
    }
}
