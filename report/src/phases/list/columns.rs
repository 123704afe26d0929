//! Which cell of a row holds what, and how its numbers are read.

use csv::StringRecord;
use gpulse_core::Time;
use gpulse_parsers::line::{Notation, Number};

use crate::page::shorten;
use crate::units::count;
use crate::words::printable;

const SHAPE: &str = "each row is name,start_us,end_us, as in forward,1798192024334520,1798192024336495";
const UNITS: [(&str, i32); 4] = [("_us", 0), ("_ms", 3), ("_ns", -3), ("_s", 6)];

/// What is wrong with a row, and what to do.
pub(super) struct Flaw(pub(super) String, pub(super) &'static str);

impl Flaw {
    fn in_cell(cell: &str, problem: &str, remedy: &'static str) -> Self {
        Self(format!("\"{}\" {problem}", shorten(&printable(cell), 40)), remedy)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Phase<Name> {
    pub(super) name: Name,
    pub(super) start: Time,
    pub(super) end: Option<Time>,
    pub(super) gpu: Option<u16>,
    pub(super) items: u64,
}

/// A column of times, and the power of ten that makes them microseconds.
#[derive(Clone, Copy)]
struct TimeColumn(usize, i32);

pub(super) struct Columns {
    name: usize,
    start: TimeColumn,
    end: TimeColumn,
    end_is_duration: bool,
    gpu: Option<usize>,
    items: Option<usize>,
    header: Option<StringRecord>,
}

impl Columns {
    /// The phase in `row`, unless that is blank, a comment or the header. The first real row settles the `columns`.
    pub(super) fn parse<'a>(columns: &mut Option<Self>, row: &'a StringRecord) -> Result<Option<Phase<&'a str>>, Flaw> {
        let has_numbers = row.iter().skip(1).any(|cell| cell.trim().starts_with(|c: char| c.is_ascii_digit()));
        let is_remark = row.get(0).is_some_and(|cell| cell.starts_with('#') || cell.starts_with("sep="));
        if row.iter().all(|cell| cell.trim().is_empty()) {
            return Ok(None);
        }
        if is_remark && columns.as_ref().map_or_else(|| Self::plain().phase(row), |it| it.phase(row)).is_err() {
            return Ok(None);
        }
        let columns = match columns {
            Some(columns) => columns,
            None if has_numbers || row.len() < 3 => columns.insert(Self::plain()),
            None => columns.insert(Self::from_header(row)?),
        };
        // Files that have been joined repeat their header.
        if columns.header.as_ref() == Some(row) { Ok(None) } else { columns.phase(row).map(Some) }
    }

    fn plain() -> Self {
        let (start, end) = (TimeColumn(1, 0), TimeColumn(2, 0));
        Self { name: 0, start, end, end_is_duration: false, gpu: None, items: None, header: None }
    }

    fn from_header(row: &StringRecord) -> Result<Self, Flaw> {
        let titles: Vec<_> = row.iter().map(|title| title.trim().to_lowercase()).collect();
        let find = |names: &[&str]| titles.iter().position(|title| names.contains(&title.as_str()));
        let time = |stems: &[&str]| {
            let mut spellings =
                UNITS.into_iter().chain([("", 0)]).flat_map(|unit| stems.iter().map(move |it| (it, unit)));
            spellings.find_map(|(stem, (unit, power))| Some(TimeColumn(find(&[&format!("{stem}{unit}")])?, power)))
        };
        let (start, end, duration) = (time(&["start", "begin"]), time(&["end", "stop"]), time(&["duration"]));
        if start.is_none() && find(&["time_us", "timestamp"]).is_some() {
            return Err(Flaw("this is a file of samples, not of phases".to_owned(), SHAPE));
        }
        let plain = Self::plain();
        Ok(Self {
            name: find(&["name", "phase"]).unwrap_or(plain.name),
            start: start.unwrap_or(plain.start),
            end: end.or(duration).unwrap_or(plain.end),
            end_is_duration: end.is_none() && duration.is_some(),
            gpu: find(&["gpu"]),
            items: find(&["items", "tokens"]),
            header: Some(row.clone()),
        })
    }

    fn phase<'a>(&self, row: &'a StringRecord) -> Result<Phase<&'a str>, Flaw> {
        let too_short = || Flaw(format!("the row has {}", count(row.len() as u64, "cell")), SHAPE);
        let cell = |column: usize| row.get(column).map(str::trim).ok_or_else(too_short);
        let optional = |column: Option<usize>| row.get(column?).map(str::trim).filter(|cell| !cell.is_empty());
        let (name, end) = (unguarded(cell(self.name)?), cell(self.end.0)?);
        let start = time(cell(self.start.0)?, self.start.1)?;
        let end = if end.is_empty() { None } else { Some(time(end, self.end.1)?) };
        let end = end.map(|end| if self.end_is_duration { start.plus(end.as_us()) } else { end });
        if name.is_empty() {
            return Err(Flaw("the phase has no name".to_owned(), SHAPE));
        }
        if end.is_some_and(|end| end < start) {
            return Err(Flaw("the phase ends before it starts".to_owned(), SHAPE));
        }
        let gpu = optional(self.gpu).map(|cell| whole(cell, "is not the index of a GPU")).transpose()?;
        let items = optional(self.items).map(|cell| whole(cell, "is not a count")).transpose()?;
        Ok(Phase { name, start, end, gpu, items: items.unwrap_or(0) })
    }
}

/// A name without the quote that an export puts before it, so that a spreadsheet will not take it for a formula.
fn unguarded(name: &str) -> &str {
    name.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@', '\''])).unwrap_or(name)
}

fn whole<T: TryFrom<i64>>(cell: &str, problem: &str) -> Result<T, Flaw> {
    let number = Number::parse(cell, Notation::CommaGroups).and_then(|number| number.times(1)?.try_into().ok());
    number.ok_or_else(|| Flaw::in_cell(cell, problem, "give a whole number, or leave the cell empty"))
}

fn time(cell: &str, power: i32) -> Result<Time, Flaw> {
    let not_a_time = || Flaw::in_cell(cell, "is not a time", "give Unix microseconds, as `date +%s%6N` prints them");
    let number = Number::parse(cell, Notation::Decimal).ok_or_else(not_a_time)?.shifted(power);
    let us = number.times(1).ok_or_else(not_a_time)?;
    // Such a time is coarser than a millisecond, which no one means to write.
    if cell.contains(['e', 'E']) && number.precision() > 3 && us > 1_000_000_000_000 {
        let remedy = "a spreadsheet has rounded the times; format those columns as whole numbers before saving";
        return Err(Flaw::in_cell(cell, "has lost digits", remedy));
    }
    Ok(Time::from_us(us))
}
