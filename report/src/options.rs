use gpulse_core::stats::Span;

use crate::input::TimeZone;
use crate::phases::{PhaseList, PhaseOptions};
use crate::usage::Grouping;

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
    /// Whether inputs that name no host are of one machine.
    pub machines: Machines,
    /// Work out [`Summary::usage`](crate::Summary), in place of the job, the processes and the phases.
    #[doc(hidden)]
    pub usage_by: Option<Grouping>,
}

/// Whether the GPUs of several inputs are the same, where no UUID and no host says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Machines {
    /// They are, unless two logs of one kind have them over the same time. The report says what it took them for.
    #[default]
    Guessed,
    /// They are, if their index and model agree.
    One,
    /// They never are.
    Separate,
}

impl Default for SummaryOptions {
    fn default() -> Self {
        Self {
            from_us: None,
            to_us: None,
            phases: PhaseList::default(),
            zone: TimeZone::UTC,
            machines: Machines::Guessed,
            usage_by: None,
        }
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
