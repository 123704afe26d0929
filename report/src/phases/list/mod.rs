//! Phases from a CSV file, as people and spreadsheets save them.

mod columns;
mod text;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;

use gpulse_core::{Mark, Time};

use self::columns::{Columns, Flaw, Phase};

/// The writer of the marks that come from a [`PhaseList`]. No pid is as high.
pub(super) const LISTED: u32 = u32::MAX;

/// Why a file of phases cannot be read. The message says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PhaseListError {
    /// Reading or unpacking it failed.
    #[error("cannot read it: {0}")]
    Read(#[from] io::Error),
    /// One of its rows is wrong.
    #[error("line {line}: {problem}\nhint: {remedy}")]
    #[non_exhaustive]
    Row {
        /// The line's number, from 1.
        line: u64,
        /// What is wrong.
        problem: String,
        /// What to do.
        remedy: &'static str,
    },
}

/// Occurrences of phases, to apply to a recording or a log afterwards. Clones share their contents.
#[derive(Clone, Debug, Default)]
pub struct PhaseList(Option<Arc<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    names: Vec<Box<str>>,
    phases: Vec<Phase<u32>>,
    /// Each begin and end in order of time: the position of its phase, and whether it is the end.
    marks: Vec<(u32, bool)>,
}

impl PhaseList {
    /// Reads rows of `name,start_us,end_us`, in Unix microseconds and in any order.
    ///
    /// A header is optional. With one, the columns may come in any order, the times may be `start_s`, `start_ms` or
    /// `start_ns`, and `gpu` and `items` are read too. An empty end leaves a phase open. The file may be gzipped, in
    /// UTF-16, or split by semicolons or tabs.
    pub fn read(mut input: impl Read) -> Result<Self, PhaseListError> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        let text = crate::input::decode_text(&bytes)?;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(text::delimiter(&text))
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let (mut contents, mut numbers) = (Contents::default(), HashMap::new());
        let (mut row, mut columns) = (csv::StringRecord::new(), None);
        while reader.read_record(&mut row).map_err(io::Error::from)? {
            let phase = Columns::parse(&mut columns, &row).map_err(|Flaw(problem, remedy)| {
                let line = text::line_at(&text, row.position().map_or(0, csv::Position::byte));
                PhaseListError::Row { line, problem, remedy }
            })?;
            if let Some(phase) = phase {
                contents.add(phase, &mut numbers);
            }
        }
        contents.order();
        Ok(Self(Some(Arc::new(contents))))
    }

    /// Whether it has no phases.
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|contents| contents.phases.is_empty())
    }

    pub(super) fn was_read(&self) -> bool {
        self.0.is_some()
    }

    /// The mark at this position in the order of time, which is Unix time.
    pub(crate) fn nth_mark(&self, position: usize) -> Option<Mark<'_>> {
        let contents = self.0.as_deref()?;
        let &(id, is_end) = contents.marks.get(position)?;
        let phase = &contents.phases[id as usize];
        if is_end {
            return Some(Mark::end(phase.end?, LISTED, id.into()));
        }
        let mut mark = Mark::begin(phase.start, LISTED, id.into(), &contents.names[phase.name as usize]);
        mark.gpu = phase.gpu;
        mark.items = phase.items;
        Some(mark)
    }
}

impl Contents {
    fn add(&mut self, Phase { name, start, end, gpu, items }: Phase<&str>, numbers: &mut HashMap<Box<str>, u32>) {
        let name = numbers.get(name).copied().unwrap_or_else(|| {
            self.names.push(name.into());
            *numbers.entry(name.into()).or_insert(self.names.len() as u32 - 1)
        });
        let id = self.phases.len() as u32;
        self.phases.push(Phase { name, start, end, gpu, items });
        self.marks.extend([(id, false)].into_iter().chain(end.map(|_| (id, true))));
    }

    /// At one instant, what is open ends first, the inner before the outer; then the outer begin before the inner.
    fn order(&mut self) {
        self.marks.sort_by_key(|&(id, is_end)| {
            let Phase { start, end, .. } = self.phases[id as usize];
            let end = end.unwrap_or(Time::MAX);
            match is_end {
                true if start < end => (end, 0, Reverse(start)),
                false if start < end => (start, 2, Reverse(end)),
                _ => (start, 1, Reverse(start)),
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn marks(bytes: &[u8]) -> String {
        let list = PhaseList::read(bytes).unwrap();
        let spell =
            |mark: Mark<'_>| format!("{}@{}", if mark.name.is_empty() { "/" } else { mark.name }, mark.time.as_us());
        (0..).map_while(|position| list.nth_mark(position)).map(spell).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        for text in [
            "name,start_us,end_us\na,1000,2000\n",
            "a,1000,2000",
            "\u{feff}Name, Start_us, End_us\r\n\r\n a , 1000 , 2000\r\n,,\r\n",
            "sep=;\nname;start_us;end_us;energy_j\n\"a\";1000;2000,0;1,5\n",
            "# made by a script, today\nphase\tbegin\tfinish\ra\t1000.0\t2000.2\r",
            ",end_us,name,start_us\n0,2000,a,1000\n",
            "name,start_s,end_s\na,0.001,0.002\n",
            "name,start_ns,end_ns\nname,start_ns,end_ns\na,1000000,2000000\n",
            "name,start_us,duration_us\na,1000,1000\n",
        ] {
            assert_eq!(marks(text.as_bytes()), "a@1000 /@2000", "{text:?}");
        }
    }

    #[test]
    fn gzip_and_utf16_are_unpacked() {
        let utf16: Vec<u8> = "\u{feff}é,1,2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&utf16).unwrap();
        assert_eq!(marks(&gzip.finish().unwrap()), "é@1 /@2");
        assert_eq!(marks(b"caf\xe9,1,2"), "café@1 /@2");
    }

    #[test]
    fn names_may_hold_anything() {
        assert_eq!(marks(b"\"a, \"\"b\"\"\",1,2\n'=c,3,4\n#1,5,6\n7,7,"), "a, \"b\"@1 /@2 =c@3 /@4 #1@5 /@6 7@7");
    }

    #[test]
    fn times_keep_every_microsecond() {
        let expected = "a@1798192024334521 /@1798192024336495";
        assert_eq!(marks(b"name,start_s,end_s\na,1798192024.334521,1798192024.3364949"), expected);
        assert_eq!(marks(b"name,start_ns,end_ns\na,1798192024334521000,1798192024336495001"), expected);
        assert_eq!(marks(b"a,1.798192024334521e+15,1.798192024336495E15"), expected);
    }

    #[test]
    fn marks_at_one_instant_nest() {
        assert_eq!(
            marks(b"inner,5,7\nbrief,5,5\nouter,5,9\nbefore,1,5"),
            "before@1 /@5 brief@5 /@5 outer@5 inner@5 /@7 /@9"
        );
    }

    #[test]
    fn a_wrong_row_is_named_with_its_remedy() {
        for (text, expected) in [
            ("name,start_us,end_us\n\na,5,4\n", "line 3: the phase ends before it starts"),
            ("a,1,2\r\nb,soon,4\r\n", "line 2: \"soon\" is not a time"),
            ("a,1,2\nb,3\n", "line 2: the row has 2 cells"),
            (",1,2\n", "line 1: the phase has no name"),
            ("a,1.79819E+15,1.79819E+15\n", "has lost digits\nhint: a spreadsheet"),
            ("a,2026-12-25 10:00:00,2026-12-25 10:00:01\n", "is not a time"),
            ("name,start_us,end_us,gpu\na,1,2,first\n", "\"first\" is not the index of a GPU"),
            ("name,start_us,end_us,items\na,1,2,-3\n", "\"-3\" is not a count"),
            ("time_us,gpu,name,power\n5,0,H100,70\n", "line 1: this is a file of samples"),
            ("a,99999999999999999999999,2\n", "is not a time"),
        ] {
            let error = PhaseList::read(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(expected), "{text:?} gave {error}");
        }
    }
}
