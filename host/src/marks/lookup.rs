//! Finds single occurrences in a recording, by the ids that their marks were given.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufRead};

use gpulse_core::codec::{Decoder, MAX_FRAME};
use gpulse_core::{Edge, Record, Sink, Time};
use gpulse_report::phases::{Occurrence, PhaseOptions, Phases};

use super::phase_id::PhaseId;

/// Gives `found` the occurrence of each of the `wanted` phases that has ended in `recording`.
pub fn find_occurrences(
    mut recording: impl BufRead,
    wanted: &[PhaseId],
    mut found: impl FnMut(PhaseId, &Occurrence<'_>),
) -> io::Result<()> {
    let marks = RefCell::new(WantedMarks::new(wanted));
    let mut phases = Phases::with_occurrences(&PhaseOptions::default(), |occurrence| {
        let key = (occurrence.name.to_owned(), occurrence.start_us, occurrence.end_us);
        if let Some(id) = marks.borrow_mut().ended.get_mut(&key).and_then(Vec::pop) {
            found(id, occurrence);
        }
    });
    let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
    while let piece @ [_, ..] = recording.fill_buf()? {
        decoder.feed(piece, &mut |record: Record<'_>| {
            marks.borrow_mut().note(record);
            phases.record(record);
        });
        let length = piece.len();
        recording.consume(length);
    }
    phases.finish();
    Ok(())
}

/// The name and the Unix times of each wanted phase, which is all that an occurrence says of its marks.
struct WantedMarks {
    unix_offset_us: Option<i64>,
    /// The name and the start, once it has begun.
    begun: HashMap<PhaseId, Option<(String, i64)>>,
    ended: HashMap<(String, i64, i64), Vec<PhaseId>>,
}

impl WantedMarks {
    fn new(wanted: &[PhaseId]) -> Self {
        Self { unix_offset_us: None, begun: wanted.iter().map(|&id| (id, None)).collect(), ended: HashMap::new() }
    }

    fn note(&mut self, record: Record<'_>) {
        match record {
            Record::Clock(clock) => _ = self.unix_offset_us.get_or_insert(clock.to_unix_us(Time::ZERO)),
            Record::Mark(mark) => {
                let id = PhaseId::new(mark.writer, mark.id);
                let Some(begun) = self.begun.get_mut(&id) else { return };
                let unix_us = mark.time.plus(self.unix_offset_us.unwrap_or(0)).as_us();
                if mark.edge == Edge::Begin {
                    *begun = Some((mark.name.to_owned(), unix_us));
                } else if let Some((name, start_us)) = begun.take() {
                    self.ended.entry((name, start_us, unix_us)).or_default().push(id);
                }
            }
            _ => {}
        }
    }
}
