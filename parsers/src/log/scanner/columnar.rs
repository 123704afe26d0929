//! The formats that have a header of names: which header is in force, and each way in which a line may be its row.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::SECOND;

use crate::line::{Separator, Timestamp};
use crate::log::columns::ColumnRegistry;
use crate::log::header::{self, Header, USUAL_PMON};
use crate::log::layout::Layout;
use crate::log::lines::Line;
use crate::log::outcome::{ColumnNote, Flaw, Format, Limit};
use crate::log::row::{Row, Scanned};
use crate::log::truncation::RecentRows;
use crate::rows;

/// Where a layout's names come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NameSource {
    /// A header in the log.
    Header,
    /// The user, or a command line in the log.
    Given,
    /// The shape of a row. Each later row must bear it out.
    Guessed,
}

#[derive(Debug)]
struct KnownHeader {
    /// The header or the list of names, by which a repeat is known.
    text: String,
    source: NameSource,
    layout: Layout,
}

#[derive(Debug, Default)]
pub(super) struct ColumnScanner {
    headers: Vec<KnownHeader>,
    pub(super) registry: ColumnRegistry,
    /// The index of the header in force, and of the one before it.
    current: Option<usize>,
    previous: Option<usize>,
    /// The user's names for the columns.
    given_names: Option<String>,
    recent: RecentRows,
}

impl ColumnScanner {
    pub(super) fn new(names: Option<&str>) -> Self {
        Self { given_names: names.map(Into::into), ..Self::default() }
    }

    /// Puts the user's names in force, if nothing is yet. Too many of them is an error, which needs a line.
    pub(super) fn adopt_given_names(&mut self) -> Result<(), Limit> {
        match (self.current, self.given_names.clone()) {
            (None, Some(names)) => self.adopt(&names, NameSource::Given, &Header::from_names(&names)),
            _ => Ok(()),
        }
    }

    pub(super) fn header_format(&self) -> Option<Format> {
        self.headers.iter().find(|header| header.source == NameSource::Header).map(|header| header.layout.format)
    }

    #[inline]
    fn layout(&self) -> Option<&Layout> {
        Some(&self.headers[self.current?].layout)
    }

    #[inline]
    pub(super) fn has_header(&self) -> bool {
        self.current.is_some()
    }

    /// Whether the user's names are in force, and no line has fitted them yet.
    pub(super) fn awaits_given_rows(&self) -> bool {
        let current = self.current.map(|index| &self.headers[index]);
        current.is_some_and(|header| header.source == NameSource::Given && !header.layout.has_rows)
    }

    pub(super) fn is_monitor(&self) -> bool {
        self.layout().is_some_and(|layout| layout.format.is_monitor())
    }

    pub(super) fn opens_with_time(&self) -> bool {
        self.layout().is_some_and(Layout::opens_with_time)
    }

    #[inline]
    pub(super) fn opens_with_text(&self) -> bool {
        self.layout().is_some_and(Layout::opens_with_text)
    }

    /// Takes a header, a monitor's line of units, or a command line that names the columns.
    pub(super) fn scan_header(&mut self, text: &str) -> Result<Option<Scanned>, Limit> {
        let monitor = self.current.filter(|_| self.is_monitor());
        if let Some(units) = rows::header::units(text).filter(|_| monitor.is_some() || text.starts_with('#')) {
            if let Some(index) = monitor {
                self.headers[index].layout.take_units(units, &mut self.registry.locals);
            }
        } else if self.layout().is_some_and(|layout| layout.format == Format::HwInfo) && text.contains(" [#") {
            // Its last line names the device of each column.
        } else if let Some(names) = self.header_with_units(text) {
            self.adopt(&names, NameSource::Header, &Header::from_names(&names))?;
        } else if let Some(index) = self.find(text, NameSource::Header) {
            self.switch_to(index);
        } else if let Some(header) = Header::recognise(text, self.current.is_none()) {
            if let Some(names) = self.given_names.clone().filter(|names| Header::from_names(names).may_replace(&header))
            {
                self.adopt(&names, NameSource::Given, &Header::from_names(&names))?;
                return Ok(Some(Scanned::Skipped(Flaw::Foreign)));
            }
            self.adopt(text, NameSource::Header, &header)?;
        } else if let Some(names) = header::names_in_command(text).filter(|_| self.given_names.is_none()) {
            self.adopt(names, NameSource::Given, &Header::from_names(names))?;
            return Ok(Some(Scanned::Skipped(Flaw::Foreign)));
        } else {
            return Ok(None);
        }
        Ok(Some(Scanned::Nothing))
    }

    /// The script's header in force, with the units that a line gives for it.
    fn header_with_units(&self, text: &str) -> Option<String> {
        let KnownHeader { text: names, source, layout } = &self.headers[self.current?];
        let may_have_units = *source == NameSource::Header && layout.format.is_query() && !layout.has_rows;
        may_have_units.then(|| header::with_units(names, text, layout.separator))?
    }

    /// How the columns of the headers that had rows were understood, and those of the other formats.
    pub(super) fn into_notes(mut self) -> Vec<ColumnNote> {
        for note in
            self.headers.into_iter().filter(|header| header.layout.has_rows).flat_map(|header| header.layout.notes)
        {
            self.registry.note(&note.name.clone(), note.gpu, |blank| *blank = note);
        }
        self.registry.notes
    }

    fn find(&self, text: &str, source: NameSource) -> Option<usize> {
        self.headers.iter().position(|header| header.source == source && header.text == text)
    }

    fn adopt(&mut self, text: &str, source: NameSource, header: &Header<'_>) -> Result<(), Limit> {
        let index = self.find(text, source).unwrap_or(self.headers.len());
        if index == self.headers.len() {
            Limit::Headers.check(index + 1)?;
            self.headers.push(KnownHeader {
                text: text.into(),
                source,
                layout: Layout::new(header, &mut self.registry)?,
            });
        }
        self.switch_to(index);
        Ok(())
    }

    fn switch_to(&mut self, index: usize) {
        if self.current != Some(index) {
            self.previous =
                self.current.replace(index).filter(|&last| self.headers[last].source != NameSource::Guessed);
            self.recent.forget();
        }
    }

    /// Reads a line that is spelt like the last row, and cannot be anything else.
    #[inline]
    pub(super) fn read_like_last(&mut self, text: &str, row: &mut Row) -> bool {
        let Some(index) = self.current else { return false };
        let KnownHeader { layout, source, .. } = &self.headers[index];
        let may_be_filler = text.as_bytes().trim_ascii_start().first().is_none_or(|first| b",;\"".contains(first));
        let is_safe =
            layout.has_rows && *source != NameSource::Guessed && !may_be_filler && !layout.might_misread(text);
        let separator = layout.separator;
        is_safe && (self.read_fast(text, index, row) || self.read(text, index, separator, 0, row).is_ok())
    }

    #[inline]
    fn read_fast(&mut self, text: &str, index: usize, row: &mut Row) -> bool {
        let layout = &mut self.headers[index].layout;
        let separator = layout.separator;
        row.reset(layout.format, Some(index));
        let is_read = layout.read_fast(text, row).is_some();
        if rows::shortcut::IS_CHECKED && is_read {
            let mut other = row.clone();
            assert!(self.read(text, index, separator, 0, &mut other).is_ok() && other == *row);
        }
        is_read
    }

    fn read(
        &mut self,
        text: &str,
        index: usize,
        separator: Separator,
        first: usize,
        row: &mut Row,
    ) -> Result<(), Flaw> {
        let layout = &mut self.headers[index].layout;
        row.reset(layout.format, Some(index));
        layout.read(text, separator, first, row)
    }

    /// Tries each separator that a line may have. The flaw is that of the likeliest.
    pub(super) fn read_any_way(&mut self, text: &str, row: &mut Row) -> Result<(), Flaw> {
        let index = self.current.ok_or(Flaw::Foreign)?;
        let KnownHeader { layout, source, .. } = &self.headers[index];
        let (usual, apparent) = (layout.separator, header::separator_of(text));
        // Under a header with commas, a line of words is prose.
        let may_be_spaced = layout.format.is_monitor() || *source == NameSource::Given;
        let apparent = if apparent != Separator::Spaces || may_be_spaced { apparent } else { usual };
        let [likely, other] = if layout.has_rows { [usual, apparent] } else { [apparent, usual] };
        let Err(flaw) = self.read(text, index, likely, 0, row) else { return Ok(()) };
        let others = [(other != likely).then_some(other), text.contains(", ").then_some(Separator::CommaAndSpace)];
        let is_row = others.into_iter().flatten().any(|separator| self.read(text, index, separator, 0, row).is_ok());
        if is_row { Ok(()) } else { Err(flaw) }
    }

    /// Takes a line that is nothing else, as a row if there is any way to.
    pub(super) fn scan_row(
        &mut self,
        line: Line<'_>,
        last: Option<Timestamp>,
        row: &mut Row,
    ) -> Result<Scanned, Limit> {
        let Line { text, is_terminated, .. } = line;
        if self.current.is_none() && header::is_usual_pmon_row(text) {
            self.adopt(USUAL_PMON, NameSource::Guessed, &Header::from_names(USUAL_PMON))?;
        }
        let is_candidate = self.current.is_some_and(|index| match &self.headers[index] {
            KnownHeader { source: NameSource::Guessed, .. } => header::is_usual_pmon_row(text),
            KnownHeader { layout, .. } => !(layout.might_misread(text) && is_prompt(text)),
        });
        let flaw = match is_candidate.then(|| self.read_any_way(text, row)) {
            Some(Ok(())) => return Ok(Scanned::Row),
            Some(_)
                if is_terminated && (self.read_continuation(text, last, row) || self.read_as_previous(text, row)) =>
            {
                return Ok(Scanned::Row);
            }
            attempt => attempt.and_then(Result::err),
        };
        let opens_with_digit = text.starts_with(|c: char| c.is_ascii_digit());
        Ok(Scanned::Skipped(match (flaw, header::cells_of_row(text)) {
            (Some(_), _) if opens_with_digit && !is_terminated && self.layout().is_some_and(|l| l.has_rows) => {
                Flaw::Cut
            }
            (Some(flaw), cells) if opens_with_digit || cells.is_some() => flaw,
            (_, cells) => cells.map_or(Flaw::Foreign, |cells| Flaw::NoHeader { cells }),
        }))
    }

    /// `echo "$(date), $(nvidia-smi …)"` puts the date before the row of the first GPU only.
    fn read_continuation(&mut self, text: &str, last: Option<Timestamp>, row: &mut Row) -> bool {
        let is_from_date = match last {
            Some(Timestamp::Civil(_, time)) => time.us % SECOND == 0,
            stamp => matches!(stamp, Some(Timestamp::Unix(_))),
        };
        let Some((index, layout)) = self.current.zip(self.layout()) else { return false };
        let is_row = is_from_date
            && layout.opens_with_time()
            && layout.format.is_query()
            && Timestamp::split_off(text).next().is_none()
            && layout.separator.cells(text).count() > 1
            && self.read(text, index, layout.separator, 1, row).is_ok();
        row.stamp = last;
        is_row
    }

    /// Two programs may write to one file, and a line that looked like a header may have been none.
    fn read_as_previous(&mut self, text: &str, row: &mut Row) -> bool {
        let Some((previous, now)) = self.previous.zip(self.layout()) else { return false };
        let before = &self.headers[previous].layout;
        let is_plausible = (!now.has_rows || now.format != before.format) && !before.might_misread(text);
        let is_row = is_plausible && self.read(text, previous, before.separator, 0, row).is_ok();
        if is_row {
            self.switch_to(previous);
        }
        is_row
    }

    /// Whether a row that has been read is all there. Only a last line that has no line end may not be.
    #[inline]
    pub(super) fn is_whole(&mut self, line: Line<'_>, row: &Row) -> bool {
        let Some(index) = row.layout else { return true };
        if line.is_terminated {
            self.recent.remember(line.text);
            return true;
        }
        match row.command.as_str() {
            "" if row.format == Format::Pmon => false,
            // A name may well be shorter than those before it, and the readings before it are whole.
            command if !command.is_empty() && line.text.trim_ascii_end().ends_with(command) => true,
            _ => !self.recent.is_cut(line.text, self.headers[index].layout.separator),
        }
    }
}

fn is_prompt(text: &str) -> bool {
    text.contains("nvidia-smi") || text.starts_with(['$', '#', '^']) || text.ends_with(['$', '#', '>'])
}
