//! What each line is, given the lines before it.

mod columnar;
mod prefix;
mod table;

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem::{replace, take};

use self::columnar::ColumnScanner;
use self::prefix::Prefixes;
use self::table::SmiTableScanner;
use super::clean::{is_filler, unwrap};
use super::columns::LocalColumn;
use super::formats::{self, Context, CurrentFormat, Output};
use super::header::{self, Header};
use super::lines::Line;
use super::outcome::{ColumnNote, Flaw, Format, Limit, Warning};
use super::row::{Row, Scanned, push_name};
use crate::line::{ListLine, Notice, TableLine, Timestamp};

#[derive(Debug, Default)]
pub(super) struct Scanner {
    pub(super) row: Row,
    /// Rows that come before `row`: those of the formats in which a line may give several, or none yet.
    pub(super) queue: Vec<Row>,
    pub(super) warning: Option<Warning>,
    /// Whether any line has been more than a filler.
    pub(super) has_text: bool,
    columnar: ColumnScanner,
    prefixes: Prefixes,
    /// That of the last line's writer, and those of the other writers by their prefixes.
    stream: Stream,
    other_streams: BTreeMap<String, Stream>,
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
    /// A date on a line of its own, whose time may be on the next.
    day: Option<Timestamp>,
}

impl Stream {
    fn is_at_start(&self) -> bool {
        self.format.is_none()
            && !self.tables.has_banner
            && self.context.inherited.is_none()
            && !self.context.opens_sample
    }
}

impl Scanner {
    pub(super) fn new(columns: Option<&str>) -> Self {
        Self { columnar: ColumnScanner::new(columns), ..Self::default() }
    }

    pub(super) fn locals(&self) -> &[LocalColumn] {
        &self.columnar.registry.locals
    }

    pub(super) fn into_notes(self) -> Vec<ColumnNote> {
        self.columnar.into_notes()
    }

    #[inline]
    pub(super) fn has_header(&self) -> bool {
        self.columnar.has_header()
    }

    /// Queues the rows that are still held back.
    pub(super) fn finish(&mut self) {
        self.flush();
        for stream in take(&mut self.other_streams).into_values() {
            self.stream = stream;
            self.flush();
        }
    }

    /// Queues the rows that this writer's format has held back.
    fn flush(&mut self) {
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
        let is_like_last = self.prefixes.is_empty() && self.read_like_last_row(line.text);
        let scanned = if is_like_last { Scanned::Row } else { self.scan_behind_prefix(line)? };
        if scanned == Scanned::Row && !self.columnar.is_whole(line, &self.row) {
            return Ok(Scanned::Skipped(Flaw::Cut));
        }
        if matches!(scanned, Scanned::Row | Scanned::Fault) {
            self.stream.context.complete(&mut self.row, line.number);
        }
        if scanned == Scanned::Row && !self.row.value_gpus.is_empty() {
            self.queue.extend(self.row.split_by_gpu());
            return Ok(Scanned::Nothing);
        }
        Ok(scanned)
    }

    /// Takes off a prefix that is known, or learns one from the line.
    #[cold]
    fn scan_behind_prefix(&mut self, line: Line<'_>) -> Result<Scanned, Limit> {
        let whole = unwrap(line.text);
        let stripped = self.prefixes.strip(whole).filter(|_| !formats::detect(whole));
        self.stream.context.prefix = None;
        if let Some(stripped) = &stripped {
            self.switch_to(&stripped.writer)?;
            self.stream.context.prefix = stripped.stamp;
        } else if self.prefixes.learn_before_header(whole, |rest| {
            Header::recognise(rest, false).is_some_and(|header| header.is_more_than_a_word())
        }) {
            return Ok(Scanned::NewPrefix);
        }
        let text = stripped.map_or(line.text, |stripped| stripped.text);
        if !self.prefixes.is_empty() && self.read_like_last_row(text) {
            return Ok(Scanned::Row);
        }
        let scanned = self.scan_any(Line { text, ..line })?;
        if matches!(scanned, Scanned::Skipped(flaw) if flaw != Flaw::Error) {
            let awaits_rows = self.columnar.awaits_given_rows();
            if self.prefixes.learn_shortest(whole, |rest, is_closed| begins_log(rest, is_closed, awaits_rows)) {
                return Ok(Scanned::NewPrefix);
            }
            self.take_date_after_torn_frame(text.trim_ascii());
        }
        Ok(scanned)
    }

    /// The lines of several writers may alternate. Those before the first prefix are the first writer's.
    fn switch_to(&mut self, writer: &str) -> Result<(), Limit> {
        let mut host = String::new();
        push_name(&mut host, writer);
        if !self.stream.context.host.is_empty() && self.stream.context.host != host && !host.is_empty() {
            let last = replace(&mut self.stream, self.other_streams.remove(&host).unwrap_or_default());
            if !last.is_at_start() {
                self.other_streams.insert(last.context.host.clone(), last);
            }
        }
        if !host.is_empty() {
            self.stream.context.host = host;
        }
        Limit::Hosts.check(self.other_streams.len())
    }

    /// When a writer dies in mid-line, the next table's date ends that line.
    fn take_date_after_torn_frame(&mut self, text: &str) {
        const WEEKDAYS: [&str; 7] = ["Mon ", "Tue ", "Wed ", "Thu ", "Fri ", "Sat ", "Sun "];
        let start =
            WEEKDAYS.iter().filter_map(|weekday| text.rfind(weekday)).max().filter(|_| text.starts_with(['|', '+']));
        if let Some(stamp) = start.and_then(|start| Timestamp::parse(&text[start..])) {
            self.open_sample_at(stamp);
        }
    }

    fn open_sample_at(&mut self, stamp: Timestamp) {
        self.stream.context.inherited = Some(stamp);
        self.stream.context.opens_sample = true;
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
        self.has_text = true;
        // In `09:45:27,70` the comma could also begin a fraction of a second.
        let may_be_row = self.columnar.opens_with_time() && ends_with_whole_number_cell(line.text);
        if !may_be_row && let Some(scanned) = self.scan_date(line) {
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
        // A date with a bar after it only is a prefix, if that may be the bar of a format.
        let may_be_prefix = line.text.starts_with(date) && line.text.ends_with('=') && !self.stream.format.is_none();
        let stamp = Timestamp::parse(date).filter(|_| !may_be_prefix)?;
        // Windows prints `Thu 03/18/2021` and `02:10 PM` with two commands.
        let is_day = stamp.names_a_day() && stamp.is_coarse() && date.contains(['/', '.', '-']) && !date.contains(':');
        if is_day && date.len() == line.text.len() && !self.columnar.opens_with_time() {
            self.stream.day = Some(stamp);
            return Some(Scanned::Nothing);
        }
        let day = self.stream.day.take().filter(|_| matches!(stamp, Timestamp::Time(_)));
        let stamp = Some(day.map_or(stamp, |day| day.join(stamp))).filter(|stamp| match stamp {
            _ if day.is_some() => true,
            // A bare number is more likely a reading than a spreadsheet's count of days.
            Timestamp::Civil(_, time) | Timestamp::Time(time) => time.has_seconds && date.contains([':', '-', '_']),
            // `1700000000,58` is a row of two cells, and no number with a decimal comma.
            stamp => matches!(stamp, Timestamp::Unix(_)) && !date.contains(','),
        })?;
        // No script spells a date with slashes above rows that begin with one: it is all that is left of such a row.
        if self.columnar.opens_with_time() && (!line.is_terminated || line.text.contains('/')) {
            return Some(Scanned::Skipped(Flaw::Cut));
        }
        self.open_sample_at(stamp);
        // The label is that of `amd-smi metric --watch`.
        let is_bare = date == line.text.trim_start_matches("TIMESTAMP: ");
        Some(if is_bare { Scanned::Nothing } else { Scanned::Skipped(Flaw::Foreign) })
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

fn ends_with_whole_number_cell(text: &str) -> bool {
    text.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(',')
}

/// Whether what follows a line's first words shows them to be a prefix. After a mere word, only a banner does.
fn begins_log(rest: &str, is_closed: bool, awaits_rows: bool) -> bool {
    let is_banner = || matches!(TableLine::parse(rest), Some(TableLine::Banner(_)));
    let is_row = || {
        ListLine::parse(rest).is_some()
            || header::is_usual_pmon_row(rest)
            || awaits_rows && header::cells_of_row(rest).is_some()
    };
    let opens_with_mark = rest.starts_with(['|', '=', '<', '#', '{']);
    (is_closed || opens_with_mark) && formats::detect(rest)
        || rest.starts_with('|') && is_banner()
        || is_closed && is_row()
}
