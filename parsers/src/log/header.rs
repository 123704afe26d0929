//! Telling a header from the lines around it, and saying what its columns are.

use alloc::vec::Vec;

use nom::Parser;
use nom::bytes::complete::{tag, take_until, take_while1};
use nom::character::complete::one_of;
use nom::{IResult, branch::alt};

use crate::line::{Dialect, Heading, Separator};
use crate::rows::header::{self, is_data};

/// The columns of `pmon -s um` since driver 550, the only set that is taken for granted.
pub(super) const USUAL_PMON: &str = "gpu,pid,type,sm,mem,enc,dec,jpg,ofa,fb,ccpm,command";

/// The names of a table's columns.
#[derive(Debug)]
pub(super) struct Header<'a> {
    pub(super) dialect: Dialect,
    pub(super) separator: Separator,
    pub(super) headings: Vec<Heading<'a>>,
}

impl<'a> Header<'a> {
    /// Names that are known to be a header's, such as those that the user gives.
    pub(super) fn from_names(names: &'a str) -> Self {
        // Only the monitors put bare spaces between names. In any other header a space is part of a name.
        let spaced = Self::split(names, Separator::Spaces);
        match separator_of(names) {
            _ if spaced.is_monitor() && !names.contains([',', ';']) => spaced,
            Separator::Spaces => Self::split(names, Separator::Comma),
            separator => Self::split(names, separator),
        }
    }

    /// The header that a line is, if it is one.
    pub(super) fn recognise(line: &'a str) -> Option<Self> {
        let names = line.trim_start_matches('#');
        let has_data = header::has_data(names, separator_of(names));
        (!has_data && !line.contains("nvidia-smi")).then(|| Self::from_names(names)).filter(Self::is_convincing)
    }

    fn is_monitor(&self) -> bool {
        matches!(self.dialect, Dialect::Dmon | Dialect::Pmon)
    }

    fn split(names: &'a str, separator: Separator) -> Self {
        let names = header::names(names, separator);
        let dialect = header::dialect(names.clone());
        Self { dialect, separator, headings: names.map(|name| Heading::parse(name, dialect)).collect() }
    }

    fn is_convincing(&self) -> bool {
        header::is_convincing(self.dialect, self.headings.iter().copied())
    }
}

/// The separator that splits a line into the most cells. A comma loses a tie, since it may be decimal.
pub(super) fn separator_of(line: &str) -> Separator {
    let separators = [Separator::Comma, Separator::Tab, Separator::Semicolon];
    let counted = separators.into_iter().map(|separator| (separator, separator.cells(line).count()));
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
            let header = Header::recognise(line).unwrap_or_else(|| panic!("{line}"));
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
            assert!(Header::recognise(line).is_none(), "{line}");
        }
    }
}
