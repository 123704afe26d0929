//! Splitting a row into cells. `nvidia-smi` never quotes and spreadsheets do, so a quote counts only around a whole cell.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till1, take_until, take_while, take_while1};
use nom::character::complete::char;
use nom::combinator::{eof, peek, recognize, rest};
use nom::multi::{fold_many_m_n, many0_count};
use nom::sequence::{delimited, preceded, terminated};

use super::grammar::Parsed;
use super::swar;

/// What stands between the cells of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Separator {
    /// A comma.
    Comma,
    /// A comma that has a space after it, in rows where other commas are decimal.
    CommaAndSpace,
    /// A semicolon.
    Semicolon,
    /// A tab.
    Tab,
    /// Any run of spaces and tabs.
    Spaces,
}

impl Separator {
    /// The cells of a row, trimmed and without their quotes. A quote inside a quoted cell stays doubled.
    pub fn cells(self, row: &str) -> Cells<'_> {
        let row = if self == Self::Spaces { Some(row.trim_ascii()).filter(|row| !row.is_empty()) } else { Some(row) };
        Cells { rest: row, separator: self }
    }

    /// The separator itself.
    pub(crate) fn mark(self, text: &str) -> Parsed<'_, &str> {
        match self {
            Self::Comma => tag(",").parse(text),
            Self::CommaAndSpace => tag(", ").parse(text),
            Self::Semicolon => tag(";").parse(text),
            Self::Tab => tag("\t").parse(text),
            Self::Spaces => take_while1(is_space).parse(text),
        }
    }

    /// One cell, trimmed and without its quotes.
    pub(crate) fn cell(self, text: &str) -> Parsed<'_, &str> {
        let content = alt((|text| self.quoted_cell(text), |text| self.bare_cell(text)));
        preceded(|text| self.padding(text), content).map(str::trim_ascii).parse(text)
    }

    /// All but the last `following` cells as one, for a name that may hold the separator.
    pub(crate) fn cells_leaving(self, following: usize, text: &str) -> Parsed<'_, &str> {
        let (_, later) = preceded(|text| self.cell(text), many0_count(|text| self.next_cell(text))).parse(text)?;
        match later.saturating_sub(following) {
            0 => self.cell(text),
            more => {
                let others = fold_many_m_n(more, more, |text| self.next_cell(text), || (), |(), _| ());
                recognize((|text| self.cell(text), others)).map(str::trim_ascii).parse(text)
            }
        }
    }

    fn next_cell(self, text: &str) -> Parsed<'_, &str> {
        preceded(|text| self.mark(text), |text| self.cell(text)).parse(text)
    }

    /// White space that is not the separator.
    fn padding(self, text: &str) -> Parsed<'_, &str> {
        let separates = |space| self == Self::Spaces || self == Self::Tab && space == '\t';
        take_while(|character| is_space(character) && !separates(character)).parse(text)
    }

    /// A cell in quotes, if its closing quote ends it.
    fn quoted_cell(self, text: &str) -> Parsed<'_, &str> {
        let inside = recognize(many0_count(alt((is_not("\""), tag("\"\"")))));
        let end = (|text| self.padding(text), peek(alt((|text| self.mark(text), eof))));
        terminated(delimited(char('"'), inside, char('"')), end).parse(text)
    }

    fn bare_cell(self, text: &str) -> Parsed<'_, &str> {
        let until = |mark| {
            let (cell, rest) = text.split_at(swar::find([mark], text.as_bytes()).unwrap_or(text.len()));
            Ok((rest, cell))
        };
        match self {
            Self::Comma => until(b','),
            Self::CommaAndSpace => alt((take_until(", "), rest)).parse(text),
            Self::Semicolon => until(b';'),
            Self::Tab => until(b'\t'),
            Self::Spaces => take_till1(is_space).parse(text),
        }
    }
}

fn is_space(character: char) -> bool {
    character.is_ascii_whitespace()
}

/// The cells of a row. See [`Separator::cells`].
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    rest: Option<&'a str>,
    separator: Separator,
}

impl<'a> Cells<'a> {
    /// All but the last `following` cells as one, for a name that may hold the separator.
    pub fn next_leaving(&mut self, following: usize) -> Option<&'a str> {
        let parsed = self.separator.cells_leaving(following, self.rest?);
        self.advance(parsed)
    }

    fn advance(&mut self, parsed: Parsed<'a, &'a str>) -> Option<&'a str> {
        let (after, cell) = parsed.ok()?;
        self.rest = self.separator.mark(after).ok().map(|(rest, _)| rest);
        Some(cell)
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let parsed = self.separator.cell(self.rest?);
        self.advance(parsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_split_at_their_separator() {
        for (separator, row, cells) in [
            (Separator::Comma, "a long first cell, b,,c ", &["a long first cell", "b", "", "c"][..]),
            (Separator::Comma, r#""1,5", " a ""b""", mem "q" hog"#, &["1,5", r#"a ""b"""#, r#"mem "q" hog"#]),
            (Separator::Comma, r#""q" hog, "open"#, &[r#""q" hog"#, r#""open"#]),
            (Separator::CommaAndSpace, "11,87 W, 3", &["11,87 W", "3"]),
            (Separator::Semicolon, "11,87;", &["11,87", ""]),
            (Separator::Tab, "a\t\t b", &["a", "", "b"]),
            (Separator::Spaces, "  0 \t 12  - ", &["0", "12", "-"]),
        ] {
            assert_eq!(separator.cells(row).collect::<Vec<_>>(), cells, "{row}");
        }
    }

    #[test]
    fn a_name_takes_the_middle_of_a_row() {
        let mut cells = Separator::Comma.cells("7, mem, hog,x, 818 MiB");
        assert_eq!([cells.next(), cells.next_leaving(1), cells.next()], ["7", "mem, hog,x", "818 MiB"].map(Some));
    }
}
