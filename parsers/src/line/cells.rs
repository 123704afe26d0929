//! Splitting a row into cells. `nvidia-smi` never quotes and spreadsheets do, so a quote counts only around a whole cell.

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

    /// Where the first separator in `text` is.
    #[inline]
    fn find(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Comma => swar::find([b','], text),
            Self::Semicolon => swar::find([b';'], text),
            Self::Tab => swar::find([b'\t'], text),
            Self::CommaAndSpace => text.windows(2).position(|pair| pair == b", "),
            Self::Spaces => text.iter().position(u8::is_ascii_whitespace),
        }
    }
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
        let rest = self.rest?;
        let taken = self.clone().count().saturating_sub(following);
        if taken <= 1 {
            return self.next();
        }
        self.nth(taken - 1);
        let end = self.rest.map_or(rest.len(), |after| rest.len() - after.len() - 1);
        rest.get(..end).map(str::trim_ascii)
    }

    /// A cell that opens with a quote, if its closing quote ends it. Gives what follows too.
    #[cold]
    fn quoted(&self, text: &'a str) -> Option<(&'a str, Option<&'a str>)> {
        let inside = text.strip_prefix('"')?;
        let mut length = inside.find('"')?;
        while let Some(after_pair) = inside.get(length..)?.strip_prefix("\"\"") {
            length += 2 + after_pair.find('"')?;
        }
        let (padding, rest) = self.cut(inside.get(length + 1..)?);
        padding.trim_ascii().is_empty().then_some((inside.get(..length)?, rest))
    }

    #[inline]
    fn cut(&self, text: &'a str) -> (&'a str, Option<&'a str>) {
        match self.separator.find(text.as_bytes()).and_then(|end| text.split_at_checked(end)) {
            Some((cell, rest)) => (cell, rest.get(1..)),
            None => (text, None),
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest?;
        let text =
            if self.separator == Separator::Tab { text.trim_start_matches(' ') } else { text.trim_ascii_start() };
        let quoted = if text.starts_with('"') { self.quoted(text) } else { None };
        let (cell, rest) = match quoted {
            Some((cell, rest)) => (cell.trim_ascii_start(), rest),
            None => self.cut(text),
        };
        self.rest = rest;
        Some(cell.trim_ascii_end())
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
