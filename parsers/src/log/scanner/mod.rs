//! What each line is, given the lines before it.

mod columnar;
mod table;

use alloc::vec::Vec;

use self::columnar::ColumnScanner;
use self::table::SmiTableScanner;
use super::clean::{is_filler, unwrap};
use super::columns::{ColumnRegistry, LocalColumn};
use super::formats::{Context, CurrentFormat, Output};
use super::lines::Line;
use super::outcome::{Flaw, Format, Limit, Warning};
use super::row::{Row, Scanned, push_name};
use crate::line::{Notice, Timestamp};

#[derive(Debug, Default)]
pub(super) struct Scanner {
    pub(super) row: Row,
    /// Rows that come before `row`: those of the formats in which a line may give several, or none yet.
    pub(super) queue: Vec<Row>,
    pub(super) warning: Option<Warning>,
    columnar: ColumnScanner,
    stream: Stream,
    /// Whether the last row had a date before it.
    expects_prefix: bool,
    /// The last row's stamp.
    last_stamp: Option<Timestamp>,
}

/// How far one writer's output has been read.
#[derive(Debug, Default)]
struct Stream {
    context: Context,
    tables: SmiTableScanner,
    format: CurrentFormat,
}

impl Scanner {
    pub(super) fn new(columns: Option<&str>) -> Self {
        Self { columnar: ColumnScanner::new(columns), ..Self::default() }
    }

    pub(super) fn locals(&self) -> &[LocalColumn] {
        &self.columnar.registry.locals
    }

    pub(super) fn into_columns(self) -> ColumnRegistry {
        self.columnar.registry
    }

    /// Queues the rows that a format has held back.
    pub(super) fn flush(&mut self) {
        let (format, mut out) = self.format_and_output(0);
        format.flush(&mut out);
    }

    fn format_and_output(&mut self, line: u64) -> (&mut CurrentFormat, Output<'_>) {
        let Self { queue: rows, warning, columnar, stream: Stream { context, format, .. }, .. } = self;
        (format, Output { line, rows, context, columns: &mut columnar.registry, warning })
    }

    /// `None` unless the line is in one of the formats that have a grammar of their own.
    fn scan_format(&mut self, line: Line<'_>) -> Result<Option<Scanned>, Limit> {
        let (format, mut out) = self.format_and_output(line.number);
        format.scan(Line { text: line.text.trim_ascii(), ..line }, &mut out)
    }

    /// The format that a header has announced, whether or not rows followed.
    pub(super) fn header_format(&self) -> Option<Format> {
        self.columnar.header_format().or(self.stream.tables.has_banner.then_some(Format::Table))
    }

    #[inline]
    pub(super) fn scan(&mut self, line: Line<'_>) -> Result<Scanned, Limit> {
        if self.row.line + 1 == line.number && !self.row.is_fault {
            self.last_stamp = self.row.stamp;
        }
        let scanned = if self.read_like_last_row(line.text) { Scanned::Row } else { self.scan_any(line)? };
        if scanned == Scanned::Row && !self.columnar.is_whole(line, &self.row) {
            return Ok(Scanned::Skipped(Flaw::Cut));
        }
        if matches!(scanned, Scanned::Row | Scanned::Fault) {
            self.stream.context.complete(&mut self.row, line.number);
        }
        Ok(scanned)
    }

    /// The fast path for a line like the last one.
    #[inline]
    fn read_like_last_row(&mut self, text: &str) -> bool {
        if (self.expects_prefix || self.columnar.opens_with_text())
            && let Some((stamp, rest)) = Timestamp::split_off(text).next()
        {
            return self.expects_prefix && self.columnar.read_like_last(rest, &mut self.row) && self.take_prefix(stamp);
        }
        self.columnar.read_like_last(text, &mut self.row)
    }

    /// False if the "prefix" was the row's own timestamp, and a surplus cell has passed for a count of seconds.
    fn take_prefix(&mut self, stamp: Timestamp) -> bool {
        if matches!(self.row.stamp, Some(Timestamp::Elapsed(_))) {
            return false;
        }
        self.row.stamp = Some(self.row.stamp.map_or(stamp, |own| own.join(stamp)));
        self.stream.context.inherited = Some(stamp);
        self.expects_prefix = true;
        true
    }

    #[cold]
    fn scan_any(&mut self, line: Line<'_>) -> Result<Scanned, Limit> {
        self.columnar.adopt_given_names()?;
        let line = Line { text: unwrap(line.text), ..line };
        if is_filler(line.text) {
            return Ok(Scanned::Nothing);
        }
        if let Some(scanned) = self.scan_date(line) {
            return Ok(scanned);
        }
        if let Some(scanned) = self.scan_format(line)? {
            return Ok(scanned);
        }
        // A row's own timestamp is not a prefix, even if a decimal comma in it would do for a separator.
        if self.columnar.opens_with_time() && self.columnar.read_any_way(line.text, &mut self.row).is_ok() {
            self.expects_prefix = false;
            return Ok(Scanned::Row);
        }
        let prefixed_flaw = match self.scan_prefixed(line)? {
            Some(Scanned::Skipped(flaw)) => Some(flaw).filter(|&flaw| self.expects_prefix || flaw == Flaw::Error),
            Some(scanned) => return Ok(scanned),
            None => None,
        };
        let scanned = self.scan_content(line, self.last_stamp)?;
        self.expects_prefix &= scanned != Scanned::Row;
        Ok(prefixed_flaw.filter(|_| matches!(scanned, Scanned::Skipped(_))).map_or(scanned, Scanned::Skipped))
    }

    /// What a line is after the date that a script has put before it; `None` if there is no such date.
    fn scan_prefixed(&mut self, line: Line<'_>) -> Result<Option<Scanned>, Limit> {
        let mut first_failure = None;
        for (stamp, rest) in Timestamp::split_off(line.text) {
            let rest = Line { text: rest.trim_start_matches(' '), ..line };
            let scanned = match is_filler(rest.text) {
                true if self.columnar.opens_with_time() => Scanned::Skipped(Flaw::Cut),
                true => Scanned::Nothing,
                false => self.scan_after(stamp, rest)?,
            };
            match scanned {
                Scanned::Skipped(_) => first_failure = first_failure.or(Some(scanned)),
                Scanned::Row | Scanned::Fault if !self.take_prefix(stamp) => {}
                _ => return Ok(Some(scanned)),
            }
        }
        Ok(first_failure)
    }

    fn scan_after(&mut self, stamp: Timestamp, rest: Line<'_>) -> Result<Scanned, Limit> {
        if let Some(scanned) = self.scan_date(rest) {
            return Ok(scanned);
        }
        let outer = self.stream.context.prefix.replace(stamp);
        let scanned = self.scan_format(rest);
        self.stream.context.prefix = outer;
        scanned?.map_or_else(|| self.scan_content(rest, None), Ok)
    }

    /// A line that is only a date, or a script's separator around one, such as `=== 2026-12-25 09:45:27 ===`.
    fn scan_date(&mut self, line: Line<'_>) -> Option<Scanned> {
        let is_label = |label: &str| ["time", "timestamp", "date"].iter().any(|word| word.eq_ignore_ascii_case(label));
        let undecorated = line.text.trim_matches(['=', '-', '#', '*', '[', ']', '<', '>', ' ']);
        let labelled = undecorated.split_once(": ").filter(|(label, _)| is_label(label));
        let date = labelled.map_or(undecorated, |(_, date)| date.trim_ascii());
        let stamp = Timestamp::parse(date).filter(|stamp| match stamp {
            // A bare number is more likely a reading than a spreadsheet's count of days.
            Timestamp::Civil(_, time) | Timestamp::Time(time) => time.has_seconds && date.contains([':', '-', '_']),
            stamp => matches!(stamp, Timestamp::Unix(_)),
        })?;
        // No script spells a date with slashes above rows that begin with one: it is all that is left of such a row.
        if self.columnar.opens_with_time() && (!line.is_terminated || line.text.contains('/')) {
            return Some(Scanned::Skipped(Flaw::Cut));
        }
        self.stream.context.inherited = Some(stamp);
        self.stream.context.opens_sample = true;
        Some(if date.len() == line.text.len() { Scanned::Nothing } else { Scanned::Skipped(Flaw::Foreign) })
    }

    /// `last_stamp` is for a row that lacks its first cell, the timestamp.
    fn scan_content(&mut self, line: Line<'_>, last_stamp: Option<Timestamp>) -> Result<Scanned, Limit> {
        if let Some(scanned) = self.stream.tables.scan(line.text, &mut self.row) {
            if scanned == Scanned::Row && self.row.is_banner() {
                self.flush();
                self.stream.context.open_undated_sample();
            }
            return Ok(scanned);
        }
        if let Some(notice) = Notice::parse(line.text) {
            return Ok(self.take_notice(notice));
        }
        if let Some(scanned) = self.columnar.scan_header(line.text)? {
            // A monitor repeats its header after so many rows, even inside a sample.
            self.stream.context.opens_sample |= !self.columnar.is_monitor();
            self.flush();
            return Ok(scanned);
        }
        self.columnar.scan_row(line, last_stamp, &mut self.row)
    }

    fn take_notice(&mut self, notice: Notice<'_>) -> Scanned {
        let Notice::Unreachable { index, bus_id } = notice else { return Scanned::Skipped(Flaw::Error) };
        self.row.reset(self.row.format, None);
        self.row.is_fault = true;
        self.row.index = index;
        push_name(&mut self.row.bus_id, bus_id);
        Scanned::Fault
    }
}
