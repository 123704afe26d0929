//! All that follows the splitting into lines.

use alloc::vec::Vec;
use core::mem::take;

use gpulse_core::Sink;

use super::LogOptions;
use super::columns::LocalColumn;
use super::emitter::Emitter;
use super::lines::{Line, OwnedLine};
use super::lookahead::{Conventions, Lookahead};
use super::order::{HeldRow, Sorter};
use super::outcome::{Flaw, LogError, Outcome, Warning};
use super::quoted::OpenRow;
use super::row::{Row, Scanned};
use super::scanner::Scanner;
use super::skipped::SkippedLines;
use super::timeline::Timeline;
use super::unsupported::Unsupported;

#[derive(Debug)]
pub(super) struct Pipeline {
    scanner: Scanner,
    open_row: OpenRow,
    skips: SkippedLines,
    rows: Rows,
}

/// The stages that take rows.
#[derive(Debug)]
struct Rows {
    lookahead: Lookahead,
    sorter: Sorter,
    emitter: Emitter,
    last_line: u64,
}

impl Pipeline {
    pub(super) fn new(options: LogOptions) -> Self {
        let rows = Rows {
            lookahead: Lookahead::new(options.date_order),
            sorter: Sorter::default(),
            emitter: Emitter::new(Timeline::new(options.zone, options.row_period_us)),
            last_line: 0,
        };
        let scanner = Scanner::new(options.columns.as_deref());
        Self { scanner, open_row: OpenRow::default(), skips: SkippedLines::default(), rows }
    }

    #[inline]
    pub(super) fn take<S: Sink + ?Sized>(&mut self, line: Line<'_>, sink: &mut S) -> Result<(), LogError> {
        if !self.open_row.0.is_empty() {
            self.open_row.0.push(line.into());
            return if self.open_row.is_complete() { self.close_row(sink) } else { Ok(()) };
        }
        match self.scan(line, sink)? {
            None => Ok(()),
            Some(_) if self.scanner.has_header() && OpenRow::begins_with(line.text) => {
                self.open_row.0.push(line.into());
                Ok(())
            }
            Some(flaw) => self.skip(line, flaw),
        }
    }

    /// Passes on the rows of a line, or returns its flaw.
    #[inline]
    fn scan<S: Sink + ?Sized>(&mut self, line: Line<'_>, sink: &mut S) -> Result<Option<Flaw>, LogError> {
        let scanned = self.scanner.scan(line).map_err(|limit| limit.passed_at(line.number))?;
        if !self.scanner.queue.is_empty() {
            self.take_queue(sink)?;
        }
        match scanned {
            Scanned::Row => self.rows.take(&self.scanner.row, self.scanner.locals(), sink).map(|()| None),
            Scanned::Fault => {
                self.rows.take(&self.scanner.row, self.scanner.locals(), sink).map(|()| Some(Flaw::Error))
            }
            Scanned::Nothing => Ok(None),
            Scanned::Skipped(flaw) => Ok(Some(flaw)),
            Scanned::NewPrefix => self.rescan(line, sink),
        }
    }

    /// The lines just before the one that showed a prefix may have it too, as a table's date does.
    #[cold]
    fn rescan<S: Sink + ?Sized>(&mut self, line: Line<'_>, sink: &mut S) -> Result<Option<Flaw>, LogError> {
        let earlier = self.skips.take_back_after(self.rows.last_line);
        self.scan_each(&earlier, sink)?;
        self.scan(line, sink)
    }

    #[cold]
    fn close_row<S: Sink + ?Sized>(&mut self, sink: &mut S) -> Result<(), LogError> {
        let row = take(&mut self.open_row);
        match row.joined() {
            Some(joined) if self.scan(joined.as_line(), sink)?.is_none() => Ok(()),
            // The quote was that of a torn row, and the lines after it stand alone.
            _ => self.scan_each(&row.0, sink),
        }
    }

    fn scan_each<S: Sink + ?Sized>(&mut self, lines: &[OwnedLine], sink: &mut S) -> Result<(), LogError> {
        for line in lines.iter().map(OwnedLine::as_line) {
            if let Some(flaw) = self.scan(line, sink)? {
                self.skip(line, flaw)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn skip(&mut self, line: Line<'_>, flaw: Flaw) -> Result<(), LogError> {
        match Unsupported::detect(line.text) {
            // Its rows would fit any names that the user gave.
            Some(format @ Unsupported::CodeCarbon) => return Err(LogError::Unsupported(format)),
            format => self.skips.unsupported = self.skips.unsupported.or(format),
        }
        self.skips.add(line, flaw);
        Ok(())
    }

    fn take_queue<S: Sink + ?Sized>(&mut self, sink: &mut S) -> Result<(), LogError> {
        take(&mut self.scanner.queue).iter().try_for_each(|row| self.rows.take(row, self.scanner.locals(), sink))
    }

    pub(super) fn finish<S: Sink + ?Sized>(mut self, sink: &mut S) -> Result<Outcome, LogError> {
        self.close_row(sink)?;
        self.scanner.finish();
        self.take_queue(sink)?;
        let Self { scanner, mut skips, mut rows, .. } = self;
        rows.release(scanner.locals(), sink)?;
        let order_warning = rows.sorter.must_sort().then_some(Warning::Sorted);
        rows.release_sorted(scanner.locals(), sink)?;
        let Rows { lookahead, emitter, .. } = rows;

        skips.count_all();
        let announced = scanner.header_format().filter(|&format| skips.allow_no_rows(format));
        let Some(format) = emitter.format().or(announced) else {
            return Err(skips.into_error().unwrap_or(if scanner.has_text {
                LogError::NoRows
            } else {
                LogError::Empty
            }));
        };
        let (has_relative_times, hosts) = (emitter.has_relative_times(), emitter.hosts());
        let mut warnings = lookahead.warnings;
        warnings.extend(order_warning.into_iter().chain(scanner.warning));
        let columns = scanner.into_notes();
        warnings.extend(emitter.finish(&columns, sink));
        let (skipped, first_skipped) = (skips.count, skips.first);
        Ok(Outcome { format, skipped, first_skipped, has_relative_times, warnings, columns, hosts })
    }
}

impl Rows {
    #[inline]
    fn take<S: Sink + ?Sized>(&mut self, row: &Row, locals: &[LocalColumn], sink: &mut S) -> Result<(), LogError> {
        self.last_line = row.line;
        if let Some(conventions) = self.lookahead.admit(row) {
            return emit(&mut self.sorter, &mut self.emitter, row, conventions, locals, sink);
        }
        self.lookahead.hold(row);
        if self.lookahead.is_full() { self.release(locals, sink) } else { Ok(()) }
    }

    #[cold]
    fn release<S: Sink + ?Sized>(&mut self, locals: &[LocalColumn], sink: &mut S) -> Result<(), LogError> {
        self.lookahead
            .release(|row, conventions| emit(&mut self.sorter, &mut self.emitter, row, conventions, locals, sink))
    }

    /// Passes on what the sorter still holds. Rows that had to be sorted are looked at afresh, in their new order.
    fn release_sorted<S: Sink + ?Sized>(&mut self, locals: &[LocalColumn], sink: &mut S) -> Result<(), LogError> {
        if !self.sorter.must_sort() {
            return emit_held(&mut self.emitter, self.sorter.finish(), locals, sink);
        }
        self.lookahead.restart();
        self.sorter.finish().into_iter().try_for_each(|held| self.take(&held.row, locals, sink))?;
        self.release(locals, sink)
    }
}

#[inline]
fn emit<S: Sink + ?Sized>(
    sorter: &mut Sorter,
    emitter: &mut Emitter,
    row: &Row,
    conventions: &Conventions,
    locals: &[LocalColumn],
    sink: &mut S,
) -> Result<(), LogError> {
    if sorter.passes_rows() {
        return emitter.take(row, conventions, locals, sink);
    }
    emit_held(emitter, sorter.hold(row, conventions)?, locals, sink)
}

#[cold]
fn emit_held<S: Sink + ?Sized>(
    emitter: &mut Emitter,
    rows: Vec<HeldRow>,
    locals: &[LocalColumn],
    sink: &mut S,
) -> Result<(), LogError> {
    rows.iter().try_for_each(|held| emitter.take(&held.row, &held.conventions, locals, sink))
}
