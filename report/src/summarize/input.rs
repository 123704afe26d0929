//! What is kept of an input, and of the recording that several rotated inputs make up.

use std::collections::BTreeMap;

use gpulse_core::stats::Span;
use gpulse_core::{Clock, JobEnd, Time};

use super::causes::HostLoads;
use crate::phases::Phases;
use crate::summary::InputSummary;

/// One file or live stream.
#[derive(Debug, Default)]
pub(super) struct Input {
    pub(super) summary: InputSummary,
    pub(super) job_id: String,
    pub(super) is_unallocated: bool,
    pub(super) rank: Option<u32>,
    pub(super) clock: Option<Clock>,
    /// Whether anything but a clock has come, so that it has been settled which recording this belongs to.
    pub(super) has_begun: bool,
    pub(super) is_closed: bool,
    pub(super) is_replay: bool,
    /// Whether it is one of several recordings in one file, and waits for that file's name.
    pub(super) is_unnamed_part: bool,
    /// Once it has ended, each of its GPU indices and the position of that device.
    pub(super) devices: Vec<(u16, usize)>,
    pub(super) first_time: Option<Time>,
    pub(super) span: Span,
    /// In a recording: from its first watermark to its last.
    pub(super) watermarked: Span,
    /// And from its first clock to its last. Those go on while no GPU answers.
    pub(super) clocked: Span,
    pub(super) has_gpu_samples: bool,
}

impl Input {
    #[inline]
    pub(super) fn include(&mut self, time: Time) {
        self.first_time.get_or_insert(time);
        self.span.include(time);
    }

    pub(super) fn host(&self) -> &str {
        self.summary.host.as_deref().unwrap_or("")
    }
}

/// One run of one recorder: an input, or several if it rotated its files.
#[derive(Debug, Default)]
pub(super) struct Recording {
    /// Unix time less the stream's, by the first clock, so that a step of the wall clock bends nothing.
    pub(super) offset_us: i64,
    pub(super) phases: Option<Phases>,
    pub(super) task: Option<usize>,
    pub(super) loads: HostLoads,
    /// The job's end. If damage took its first declaration, this comes before the next.
    pub(super) job_end: Option<(Time, JobEnd)>,
    /// From each GPU index to the position of that device.
    pub(super) devices: BTreeMap<u16, usize>,
}
