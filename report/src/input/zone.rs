//! A zone's rules, as the log parser asks for them.

use gpulse_parsers::log::Zone;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

#[derive(Debug)]
pub(super) struct Rules(pub(super) TimeZone);

impl Zone for Rules {
    fn offsets_s(&self, wall_s: i64) -> [i32; 2] {
        let wall = Offset::UTC.to_datetime(Timestamp::from_second(wall_s).unwrap_or_default());
        match self.0.to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => [offset; 2],
            AmbiguousOffset::Fold { before, after } => [before, after],
        }
        .map(Offset::seconds)
    }
}
