//! Telling a header from the lines around it, and saying what its columns are.

mod column;
mod exports;
mod script;
mod words;

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Metric, MetricSet};
use nom::Parser;
use nom::bytes::complete::{tag, take_until, take_while1};
use nom::character::complete::one_of;
use nom::{IResult, branch::alt};

pub(super) use self::column::Column;
use super::outcome::Format;
use super::unsupported::Unsupported;
use crate::line::{Dialect, Field, Heading, Measure, Separator};
use crate::rows::header::{self, is_data};

/// The columns of `pmon -s um` since driver 550, the only set that is taken for granted.
pub(super) const USUAL_PMON: &str = "gpu,pid,type,sm,mem,enc,dec,jpg,ofa,fb,ccpm,command";

/// The names of a table's columns.
#[derive(Debug)]
pub(super) struct Header<'a> {
    pub(super) format: Format,
    pub(super) dialect: Dialect,
    pub(super) separator: Separator,
    pub(super) columns: Vec<Column<'a>>,
    /// Whether the names are the user's.
    is_given: bool,
}

impl<'a> Header<'a> {
    /// Names that are known to be a header's, such as those that the user gives.
    pub(super) fn from_names(names: &'a str) -> Self {
        let names = names.trim_ascii();
        let names =
            ["--query-gpu=", "--query-compute-apps="].iter().find_map(|flag| names.strip_prefix(flag)).unwrap_or(names);
        Self::split(names, true)
    }

    /// The header that a line is, if it is one. A lone caption such as `GPU Power` may be one only if it `is_first`.
    pub(super) fn recognise(line: &'a str, is_first: bool) -> Option<Self> {
        let names = line.trim_start_matches('#');
        let is_markup = line.starts_with(['<', '{']) || line.contains("\":");
        if is_markup || line.contains("nvidia-smi") || header::has_data(names, separator_of(names)) {
            return None;
        }
        Some(Self::split(names, false))
            .filter(|header| header.is_convincing(is_first) && Unsupported::detect(line).is_none())
    }

    fn split(names: &'a str, is_given: bool) -> Self {
        // In most headers a space is part of a name. The monitors, and a few scripts, put only spaces between names.
        let separator = separator_of(names);
        let spaced = (!names.contains([',', ';'])).then(|| Self::split_at(names, Separator::Spaces, is_given));
        match spaced {
            Some(spaced) if spaced.format.is_monitor() || separator == Separator::Spaces && spaced.is_spaced_log() => {
                spaced
            }
            _ if separator == Separator::Spaces => Self::split_at(names, Separator::Comma, is_given),
            _ => Self::split_at(names, separator, is_given),
        }
    }

    fn split_at(names: &'a str, separator: Separator, is_given: bool) -> Self {
        let names: Vec<_> = header::names(names, separator).collect();
        let dialect = header::dialect(names.iter().copied());
        let column = |text| {
            let heading = Heading::parse(text, dialect);
            Column { text, heading, gpu: None, is_unit_assumed: false, is_left_out: false }
        };
        let format = match dialect {
            Dialect::Query => Format::QueryGpu,
            Dialect::Apps => Format::QueryComputeApps,
            Dialect::Dmon => Format::Dmon,
            Dialect::Pmon => Format::Pmon,
            Dialect::Gpulse => Format::Csv,
        };
        let mut header =
            Self { format, dialect, separator, columns: names.into_iter().map(column).collect(), is_given };
        match dialect {
            Dialect::Query => {
                header.format = exports::interpret(&mut header.columns).unwrap_or_else(|| header.interpret_query())
            }
            Dialect::Apps => header.format = header.interpret_apps(),
            _ => {}
        }
        header
    }

    /// A query keeps its name when a script has added a column or two.
    fn interpret_query(&mut self) -> Format {
        script::interpret(&mut self.columns, self.is_given);
        let is_scripts = |column: &Column<'_>| {
            matches!(column.heading.field, Field::Metric { .. } | Field::Other) && column.heading.name != "pstate"
        };
        let is_query = self.columns.iter().any(Column::is_smi_field) || !self.columns.iter().any(is_scripts);
        if is_query { Format::QueryGpu } else { Format::Script }
    }

    /// A script may put its own pid beside the GPU's readings.
    fn interpret_apps(&mut self) -> Format {
        script::interpret(&mut self.columns, self.is_given);
        let is_of_gpu = |field| matches!(field, Field::Metric { metric, .. } if !MetricSet::PROCESS.contains(metric));
        if self.has(is_of_gpu) { Format::Script } else { Format::QueryComputeApps }
    }

    /// False for a lone name such as `mem_used`, which after a label is more likely a line of YAML.
    pub(super) fn is_more_than_a_word(&self) -> bool {
        self.columns.iter().filter(|column| !column.text.is_empty()).count() > 1
            || self.columns.iter().any(Column::is_smi_field)
    }

    fn has(&self, is_wanted: fn(Field) -> bool) -> bool {
        self.columns.iter().any(|column| is_wanted(column.heading.field))
    }

    /// Whether words with only spaces between them are names, as in `time power_w temp_c`, and not a title.
    fn is_spaced_log(&self) -> bool {
        let known = self.columns.iter().filter(|column| column.heading.is_known()).count();
        let opens_with_time =
            matches!(self.columns.first().map(|column| column.heading.field), Some(Field::Time | Field::Elapsed(_)));
        opens_with_time
            && self.has(|field| matches!(field, Field::Metric { .. }))
            && 4 * known >= 3 * self.columns.len()
    }

    fn is_convincing(&self, is_first: bool) -> bool {
        let named = || self.columns.iter().filter(|column| !column.text.is_empty());
        let has_readings =
            self.has(|field| matches!(field, Field::Metric { metric, .. } if metric != Metric::TEMPERATURE));
        // Many a table has a date, a name or a temperature. One with no other readings must be all ours, or speak of a GPU.
        let is_of_gpus = has_readings
            || named().all(|column| column.heading.is_known())
            || named().any(|column| column.is_smi_field() || column.text.to_ascii_lowercase().contains("gpu"))
            || !matches!(self.format, Format::QueryGpu | Format::Script);
        let is_caption = is_first && has_readings && named().all(|column| column.text.contains([' ', '(', '[']));
        is_caption
            || is_of_gpus && header::is_convincing(self.dialect, self.columns.iter().map(|column| column.heading))
    }

    /// Whether these names, the user's, may stand for a script's header: they contradict none that leaves no doubt.
    pub(super) fn may_replace(&self, own: &Self) -> bool {
        let agrees = |(given, own): (&Column<'_>, &Column<'_>)| match (
            Heading::parse(own.text, Dialect::Query).field,
            given.heading.field,
        ) {
            (Field::Metric { metric, .. }, Field::Metric { metric: given, .. }) => metric == given,
            (Field::Metric { .. }, given) => given == Field::Other,
            (Field::Time, given) => matches!(given, Field::Time | Field::Elapsed(_)),
            _ => true,
        };
        own.format == Format::Script
            && own.columns.len() == self.columns.len()
            && self.columns.iter().zip(&own.columns).all(agrees)
    }
}

/// A header and the line of units below it, as one header. `None` if `line` is no such line.
pub(super) fn with_units(names: &str, line: &str, separator: Separator) -> Option<String> {
    let units = || separator.cells(line).map(|cell| cell.trim_matches(['[', ']', '(', ')']));
    let is_unit = |cell: &str| matches!(cell, "" | "-") || Measure::parse(cell).is_some();
    let fits = units().all(is_unit)
        && units().any(|unit| Measure::parse(unit).is_some())
        && units().count() == separator.cells(names).count();
    let joined = separator.cells(names).zip(units()).map(|(name, unit)| match unit {
        "" | "-" => alloc::format!("\"{name}\""),
        unit => alloc::format!("\"{name} [{unit}]\""),
    });
    fits.then(|| joined.collect::<Vec<_>>().join(","))
}

/// Whether a line has a word for each cell of `row`, as a header would.
pub(super) fn could_head(line: &str, row: &str) -> bool {
    let separator = separator_of_row(row);
    let names = line.trim_start_matches('#');
    let count = |text| separator.cells(text).count();
    !line.contains("nvidia-smi") && !header::has_data(names, separator) && count(names) == count(row)
}

/// The separator of a row that has no header.
pub(super) fn separator_of_row(row: &str) -> Separator {
    if is_data(row) { Separator::Comma } else { separator_of(row) }
}

/// The separator that splits a line into the most cells. A comma loses a tie, since it may be decimal.
pub(super) fn separator_of(line: &str) -> Separator {
    let separators = [(',', Separator::Comma), ('\t', Separator::Tab), (';', Separator::Semicolon)];
    let present = separators.into_iter().filter(|&(mark, _)| line.contains(mark));
    let counted = present.map(|(_, separator)| (separator, separator.cells(line).count()));
    counted.filter(|&(_, cells)| cells > 1).max_by_key(|&(_, cells)| cells).map_or(Separator::Spaces, |most| most.0)
}

/// The fields that a pasted command line asks for, if it also asks for no header.
pub(super) fn names_in_command(line: &str) -> Option<&str> {
    let flag = (take_until("--query-"), tag("--query-"), alt((tag("gpu"), tag("compute-apps"))), one_of("= "));
    let names = take_while1(|c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | ','));
    let parsed: IResult<_, _, ()> = (flag, names).parse(line);
    parsed.ok().map(|(_, (_, names))| names).filter(|_| line.contains("noheader") && line.contains("nvidia-smi"))
}

/// Whether a line has the shape of [`USUAL_PMON`] and of no other set of columns.
pub(super) fn is_usual_pmon_row(line: &str) -> bool {
    let is_figure = |cell: &str| cell == "-" || cell.bytes().all(|byte| byte.is_ascii_digit());
    let cells: Vec<&str> = Separator::Spaces.cells(line).take(13).collect();
    match cells[..] {
        [_, "-", ref rest @ ..] => rest.len() == 10 && rest.iter().all(|&cell| cell == "-"),
        [_, _, kind, sm, mem, enc, dec, jpg, ofa, fb, ccpm, command, ..] => {
            // `-s mu` has as many columns, with megabytes first.
            let is_percent = |cell: &str| cell == "-" || cell.parse::<u8>().is_ok_and(|percent| percent <= 100);
            kind.bytes().all(|byte| b"CGMO+".contains(&byte))
                && [sm, mem, enc, dec, jpg, ofa].into_iter().all(is_percent)
                && [fb, ccpm].into_iter().all(is_figure)
                && (command == "-" || !is_figure(command))
        }
        _ => false,
    }
}

/// How many cells a line has, if it looks like a row of readings.
pub(super) fn cells_of_row(line: &str) -> Option<usize> {
    let separator = separator_of(line);
    let (cells, data) =
        separator.cells(line).fold((0, 0), |(all, data), cell| (all + 1, data + usize::from(is_data(cell))));
    let is_one_reading = separator == Separator::Spaces && is_data(line);
    let least = if separator == Separator::Spaces { 2 } else { 4 };
    if is_one_reading { Some(1) } else { (data * least > cells).then_some(cells) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_known_in_any_spelling() {
        for (line, dialect, separator) in [
            ("utilization.gpu [%]", Dialect::Query, Separator::Comma),
            ("Timestamp;GPU Utilization (%);Note", Dialect::Query, Separator::Semicolon),
            ("pid\tprocess_name\tused_gpu_memory [MiB]", Dialect::Apps, Separator::Tab),
            ("#Time  gpu  pid  type  fb  command", Dialect::Pmon, Separator::Spaces),
            ("#gpu, pwr, gtemp", Dialect::Dmon, Separator::Comma),
            ("time_us,gpu,name,power", Dialect::Gpulse, Separator::Comma),
        ] {
            let header = Header::recognise(line, true).unwrap_or_else(|| panic!("{line}"));
            assert_eq!((header.dialect, header.separator), (dialect, separator), "{line}");
        }
    }

    #[test]
    fn prompts_titles_and_rows_are_not_headers() {
        for line in [
            "# nvidia-smi --query-gpu=name,power.draw,memory.used --format=csv",
            "GPU power log",
            "Power",
            "Name, Alice",
            "0, NVIDIA H100, power.draw",
        ] {
            assert!(Header::recognise(line, true).is_none(), "{line}");
        }
    }
}
