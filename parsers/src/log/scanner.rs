//! What each line is, given the lines before it.

use alloc::vec::Vec;
use core::mem::take;

use gpulse_core::{Meaning, Metric, Reading, SECOND};

use super::clean::{is_filler, unwrap};
use super::header::{self, Header, USUAL_PMON};
use super::layout::{Layout, Local};
use super::lines::Line;
use super::row::{Row, Value, is_identity, push_name};
use super::tail::Tails;
use super::{Flaw, Format, Limit};
use crate::line::{ListLine, Notice, Separator, TableLine, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scanned {
    /// Data, which is in [`Scanner::row`].
    Row,
    /// An error message about the GPU that [`Scanner::row`] names.
    Fault,
    /// A header, a frame, a date or a blank.
    Nothing,
    Skipped(Flaw),
}

#[derive(Debug, Default)]
pub(super) struct Scanner {
    row: Row,
    layouts: Vec<Layout>,
    locals: Vec<Local>,
    /// The layout of the latest header, and the one before it.
    current: Option<usize>,
    previous: Option<usize>,
    /// The user's names for the columns, until the first line makes them a layout.
    given_names: Option<alloc::string::String>,
    /// Whether the current layout is a guess, which each row must bear out.
    is_guess: bool,
    /// Whether the last row had a date before it.
    expects_prefix: bool,
    /// The latest date line or prefix, which stands for the rows that have no stamp of their own.
    inherited: Option<Timestamp>,
    /// The last row's stamp.
    last_stamp: Option<Timestamp>,
    opens_sample: bool,
    /// The GPU of a table whose second line is due, with its count of memory errors.
    table_gpu: Option<(u16, Option<i64>)>,
    has_table: bool,
    tails: Tails,
}

impl Scanner {
    pub(super) fn new(columns: Option<&str>) -> Self {
        Self { given_names: columns.map(Into::into), ..Self::default() }
    }

    pub(super) fn row(&self) -> &Row {
        &self.row
    }

    pub(super) fn locals(&self) -> &[Local] {
        &self.locals
    }

    /// The format that a header has announced, whether or not rows followed.
    pub(super) fn header_format(&self) -> Option<Format> {
        let printed = self.layouts.iter().find(|layout| !layout.text.is_empty()).map(|layout| layout.format);
        printed.or(self.has_table.then_some(Format::Table))
    }

    #[inline]
    pub(super) fn scan(&mut self, line: Line<'_>) -> Result<Scanned, Limit> {
        if self.row.line + 1 == line.number {
            self.last_stamp = self.row.stamp;
        }
        let scanned = if self.read_usual_row(line.text) { Scanned::Row } else { self.scan_any(line)? };
        if let (Scanned::Row, Some(layout)) = (scanned, self.row.layout) {
            if !line.is_terminated && self.is_cut(line.text, layout) {
                return Ok(Scanned::Skipped(Flaw::Cut));
            }
            self.tails.remember(line.text);
        }
        if matches!(scanned, Scanned::Row | Scanned::Fault) {
            self.place_row(line.number);
        }
        Ok(scanned)
    }

    fn is_cut(&self, text: &str, layout: usize) -> bool {
        let lacks_command = self.row.format == Format::Pmon && self.row.command.is_empty();
        // A name may well be shorter than those before it, and the readings before it are whole.
        let ends_with_command = !self.row.command.is_empty() && text.trim_ascii_end().ends_with(&*self.row.command);
        lacks_command || !ends_with_command && self.tails.is_cut(text, self.layouts[layout].separator)
    }

    #[inline]
    fn place_row(&mut self, line: u64) {
        let row = &mut self.row;
        row.line = line;
        row.opens_sample = !row.is_fault && take(&mut self.opens_sample);
        row.has_inherited_stamp = row.stamp.is_none();
        if row.has_inherited_stamp {
            row.stamp = self.inherited;
        }
    }

    /// The short cut for a line like the last one.
    #[inline]
    fn read_usual_row(&mut self, text: &str) -> bool {
        let Some(current) = self.current else { return false };
        let layout = &self.layouts[current];
        let may_be_filler = text.as_bytes().trim_ascii_start().first().is_none_or(|first| b",;\"".contains(first));
        if !layout.has_rows || self.is_guess || may_be_filler || layout.might_misread(text) {
            return false;
        }
        let separator = layout.separator;
        if (self.expects_prefix || layout.opens_with_text())
            && let Some((stamp, rest)) = Timestamp::split_off(text).next()
        {
            let is_row = self.expects_prefix && !is_filler(rest) && self.read_row(rest, current, separator, 0).is_ok();
            if is_row {
                self.take_prefix(stamp);
            }
            return is_row;
        }
        self.read_row(text, current, separator, 0).is_ok()
    }

    #[inline]
    fn read_row(&mut self, text: &str, layout: usize, separator: Separator, first: usize) -> Result<(), Flaw> {
        self.row.reset(self.layouts[layout].format, Some(layout));
        self.layouts[layout].read(text, separator, first, &mut self.row)
    }

    fn take_prefix(&mut self, stamp: Timestamp) {
        self.row.stamp = Some(self.row.stamp.map_or(stamp, |own| own.join(stamp)));
        self.inherited = Some(stamp);
    }

    #[cold]
    fn scan_any(&mut self, line: Line<'_>) -> Result<Scanned, Limit> {
        if let Some(names) = self.given_names.take() {
            self.adopt("", &Header::from_names(&names))?;
        }
        let line = Line { text: unwrap(line.text), ..line };
        if is_filler(line.text) {
            return Ok(Scanned::Nothing);
        }
        if let Some(scanned) = self.scan_date(line) {
            return Ok(scanned);
        }
        // A row's own timestamp is not a prefix, even if a decimal comma in it would do for a separator.
        if let Some(current) = self.current.filter(|&current| self.layouts[current].opens_with_time())
            && self.read_row(line.text, current, header::separator_of(line.text), 0).is_ok()
        {
            return Ok(Scanned::Row);
        }
        let mut prefixed_flaw = None;
        for (stamp, rest) in Timestamp::split_off(line.text) {
            let rest = Line { text: rest.trim_start_matches(' '), ..line };
            let scanned = if is_filler(rest.text) { Some(Scanned::Nothing) } else { self.scan_date(rest) };
            match scanned.map_or_else(|| self.scan_content(rest, true), Ok)? {
                Scanned::Skipped(flaw) => prefixed_flaw = prefixed_flaw.or(Some(flaw)),
                Scanned::Nothing if is_filler(rest.text) && rest.text.len() > 1 => break,
                Scanned::Nothing => return Ok(Scanned::Nothing),
                scanned => {
                    self.take_prefix(stamp);
                    self.expects_prefix = true;
                    return Ok(scanned);
                }
            }
        }
        let scanned = self.scan_content(line, false)?;
        self.expects_prefix &= scanned != Scanned::Row;
        Ok(match (scanned, prefixed_flaw) {
            (Scanned::Skipped(_), Some(flaw)) if self.expects_prefix || flaw == Flaw::Error => Scanned::Skipped(flaw),
            _ => scanned,
        })
    }

    /// A line that is only a date, or a script's separator around one, such as `=== 2026-12-25 09:45:27 ===`.
    fn scan_date(&mut self, line: Line<'_>) -> Option<Scanned> {
        let undecorated = line.text.trim_matches(['=', '-', '#', '*', '[', ']', '<', '>', ' ']);
        let labelled = undecorated
            .split_once(": ")
            .filter(|(label, _)| ["time", "timestamp", "date"].iter().any(|wanted| wanted.eq_ignore_ascii_case(label)));
        let date = labelled.map_or(undecorated, |(_, date)| date.trim_ascii());
        let stamp = Timestamp::parse(date).filter(|stamp| match stamp {
            // A bare number is more likely a reading than a spreadsheet's count of days.
            Timestamp::Civil(_, time) | Timestamp::Time(time) => time.has_seconds && date.contains([':', '-', '_']),
            stamp => matches!(stamp, Timestamp::Unix(_)),
        })?;
        let begins_a_row = self.current.is_some_and(|current| self.layouts[current].opens_with_time());
        if begins_a_row && !line.is_terminated {
            return Some(Scanned::Skipped(Flaw::Cut));
        }
        (self.inherited, self.opens_sample) = (Some(stamp), true);
        Some(if date.len() == line.text.len() { Scanned::Nothing } else { Scanned::Skipped(Flaw::Foreign) })
    }

    fn scan_content(&mut self, line: Line<'_>, is_prefixed: bool) -> Result<Scanned, Limit> {
        let text = line.text;
        if text.starts_with('|') || text.starts_with('+') && !text.starts_with("+ ") {
            return Ok(self.scan_table(text));
        }
        if let Some(scanned) = self.scan_list(text).or_else(|| self.scan_notice(text)) {
            return Ok(scanned);
        }
        if self.scan_header(text)? {
            return Ok(Scanned::Nothing);
        }
        if let Some(names) = header::names_in_command(text) {
            self.adopt("", &Header::from_names(names))?;
            return Ok(Scanned::Skipped(Flaw::Foreign));
        }
        if self.current.is_none() && header::is_usual_pmon_row(text) {
            self.adopt("", &Header::from_names(USUAL_PMON))?;
            self.is_guess = true;
        }
        let flaw = match self.current.filter(|_| !self.is_guess || header::is_usual_pmon_row(text)) {
            Some(current) if self.layouts[current].might_misread(text) && is_prompt(text) => None,
            Some(current) => match self.scan_row(line, current, is_prefixed) {
                Ok(()) => return Ok(Scanned::Row),
                Err(flaw) => Some(flaw),
            },
            None => None,
        };
        Ok(Scanned::Skipped(match (header::cells_of_row(text), flaw) {
            (_, Some(_)) if !line.is_terminated && text.starts_with(|c: char| c.is_ascii_digit()) => Flaw::Cut,
            (None, Some(flaw)) if text.starts_with(|c: char| c.is_ascii_digit()) => flaw,
            (None, _) => Flaw::Foreign,
            (Some(cells), flaw) => flaw.unwrap_or(Flaw::NoHeader { cells }),
        }))
    }

    /// Tries each way in which a line could still be a row. The flaw is that of the most likely one.
    fn scan_row(&mut self, line: Line<'_>, current: usize, is_prefixed: bool) -> Result<(), Flaw> {
        let Line { text, is_terminated, .. } = line;
        let usual = self.layouts[current].separator;
        let Err(usual_flaw) = self.read_row(text, current, usual, 0) else { return Ok(()) };
        let apparent = header::separator_of(text);
        let is_monitor = self.layouts[current].format.is_monitor();
        let may_differ = apparent != Separator::Spaces || is_monitor || self.layouts[current].text.is_empty();
        let Err(apparent_flaw) = self.read_row(text, current, if may_differ { apparent } else { usual }, 0) else {
            return Ok(());
        };
        if text.contains(", ") && self.read_row(text, current, Separator::CommaAndSpace, 0).is_ok() {
            return Ok(());
        }
        if is_terminated
            && (!is_prefixed && self.read_continuation(text, current) || self.read_as_previous(text, current))
        {
            return Ok(());
        }
        Err(if self.layouts[current].has_rows { usual_flaw } else { apparent_flaw })
    }

    /// `echo "$(date), $(nvidia-smi …)"` puts the date before the row of the first GPU only.
    fn read_continuation(&mut self, text: &str, current: usize) -> bool {
        let is_a_shells = |stamp: &Timestamp| match stamp {
            Timestamp::Civil(_, time) => time.us % SECOND == 0,
            stamp => matches!(stamp, Timestamp::Unix(_)),
        };
        let layout = &self.layouts[current];
        let (separator, stamp) = (layout.separator, self.last_stamp.filter(is_a_shells));
        let is_row = stamp.is_some()
            && layout.opens_with_time()
            && layout.format == Format::QueryGpu
            && Timestamp::split_off(text).next().is_none()
            && separator.cells(text).count() > 1
            && self.read_row(text, current, separator, 1).is_ok();
        self.row.stamp = stamp;
        is_row
    }

    /// Two programs may write to one file, and a line that looked like a header may have been none.
    fn read_as_previous(&mut self, text: &str, current: usize) -> bool {
        let Some(previous) = self.previous else { return false };
        let (now, before) = (&self.layouts[current], &self.layouts[previous]);
        let is_plausible = (!now.has_rows || now.format != before.format) && !before.might_misread(text);
        let is_row = is_plausible && self.read_row(text, previous, before.separator, 0).is_ok();
        if is_row {
            self.switch_to(previous);
        }
        is_row
    }

    fn scan_header(&mut self, text: &str) -> Result<bool, Limit> {
        let monitor = self.current.filter(|&current| self.layouts[current].format.is_monitor());
        if let Some(units) = header::units(text).filter(|_| monitor.is_some() || text.starts_with('#')) {
            if let Some(current) = monitor {
                self.layouts[current].take_units(units, &mut self.locals);
            }
            return Ok(true);
        }
        if let Some(known) = self.layouts.iter().position(|layout| layout.text == text) {
            self.switch_to(known);
        } else if let Some(header) = Header::recognise(text) {
            self.adopt(text, &header)?;
        } else {
            return Ok(false);
        }
        // A monitor repeats its header after so many rows, even inside a sample.
        self.opens_sample |= !self.current.is_some_and(|current| self.layouts[current].format.is_monitor());
        Ok(true)
    }

    /// Makes a layout the current one. `text` is empty for names that are not a header in the log.
    fn adopt(&mut self, text: &str, header: &Header<'_>) -> Result<(), Limit> {
        Limit::Headers.check(self.layouts.len() + 1)?;
        self.layouts.push(Layout::new(text, header, &mut self.locals)?);
        self.switch_to(self.layouts.len() - 1);
        Ok(())
    }

    fn switch_to(&mut self, layout: usize) {
        if self.current != Some(layout) {
            self.previous = self.current.replace(layout).filter(|_| !take(&mut self.is_guess));
            self.tails.forget();
        }
    }

    fn scan_notice(&mut self, text: &str) -> Option<Scanned> {
        let Notice::Unreachable { index, bus_id } = Notice::parse(text)? else {
            return Some(Scanned::Skipped(Flaw::Error));
        };
        self.row.reset(self.row.format, None);
        (self.row.is_fault, self.row.index) = (true, index);
        push_name(&mut self.row.bus_id, bus_id);
        Some(Scanned::Fault)
    }

    fn scan_list(&mut self, text: &str) -> Option<Scanned> {
        let ListLine::Gpu { index, name, uuid } = ListLine::parse(text)? else { return Some(Scanned::Nothing) };
        self.begin_row(Format::List, index, name);
        push_name(&mut self.row.uuid, if is_identity(uuid) { uuid } else { "" });
        Some(Scanned::Row)
    }

    fn scan_table(&mut self, text: &str) -> Scanned {
        match TableLine::parse(text) {
            Some(TableLine::Banner(driver)) => {
                // The date of the table before is not this one's.
                self.inherited = self.inherited.filter(|_| self.opens_sample);
                (self.opens_sample, self.has_table, self.table_gpu) = (true, true, None);
                self.row.reset(Format::Table, None);
                push_name(&mut self.row.driver, driver);
            }
            Some(TableLine::Gpu { index, name, bus_id, ecc_uncorrected }) => {
                self.table_gpu = Some((index, ecc_uncorrected));
                self.begin_row(Format::Table, index, name);
                push_name(&mut self.row.bus_id, if is_identity(bus_id) { bus_id } else { "" });
            }
            Some(TableLine::Readings(readings)) => {
                let Some((index, ecc_uncorrected)) = self.table_gpu.take() else { return Scanned::Skipped(Flaw::Cut) };
                self.begin_row(Format::Table, index, "");
                let ecc = ecc_uncorrected.map(|count| (Metric::ECC_UNCORRECTED, Ok(count)));
                self.row.values.extend(readings.into_iter().chain(ecc).map(table_value));
            }
            Some(TableLine::Process { gpu, pid, command, mem_used }) => {
                self.begin_row(Format::Table, gpu, "");
                self.row.pid = Some(pid);
                push_name(&mut self.row.command, command);
                self.row.values.push(table_value((Metric::PROCESS_MEM_USED, mem_used)));
            }
            Some(TableLine::Frame) => return Scanned::Nothing,
            None => {
                self.table_gpu = None;
                return Scanned::Skipped(if self.has_table && !text.ends_with('|') {
                    Flaw::Cut
                } else {
                    Flaw::Foreign
                });
            }
        }
        Scanned::Row
    }

    fn begin_row(&mut self, format: Format, index: u16, name: &str) {
        self.row.reset(format, None);
        self.row.index = Some(index);
        push_name(&mut self.row.name, if is_identity(name) { name } else { "" });
    }
}

fn table_value((metric, reading): (Metric, Reading)) -> Value {
    let meaning = match metric {
        Metric::POWER | Metric::GPU_UTIL => Meaning::Mean,
        Metric::ECC_UNCORRECTED => Meaning::Counter,
        _ => Meaning::Point,
    };
    Value { metric, meaning, is_of_process: metric == Metric::PROCESS_MEM_USED, reading }
}

fn is_prompt(text: &str) -> bool {
    text.contains("nvidia-smi") || text.starts_with(['$', '#', '^']) || text.ends_with(['$', '#', '>'])
}
