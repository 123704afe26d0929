//! A whole log, in pieces of any size, to records. The format is told from the content, and may change on the way.
//!
//! ```
//! use gpulse_core::Record;
//! use gpulse_parsers::log::{Format, LogOptions, LogParser};
//!
//! let mut milliwatts = Vec::new();
//! let mut sink = |record: Record<'_>| {
//!     if let Record::Sample(sample) = record {
//!         milliwatts.push(sample.value);
//!     }
//! };
//! let mut parser = LogParser::new(LogOptions::default());
//! parser.feed(b"index, power.draw [W]\n0, 81.", &mut sink)?;
//! parser.feed(b"98 W\n^C\n", &mut sink)?;
//! let outcome = parser.finish(&mut sink)?;
//! assert_eq!((outcome.format, outcome.skipped), (Format::QueryGpu, 1));
//! assert_eq!(milliwatts, [Ok(81_980)]);
//! # Ok::<(), gpulse_parsers::log::LogError>(())
//! ```
//!
//! The bytes pass through these stages:
//!
//! | Stage | Gives |
//! | --- | --- |
//! | `lines`, `clean` | Lines of UTF-8 with no control characters |
//! | `scanner`, with a `layout` for each header | A `row`, or the reason that the line is none |
//! | `survey` | What no row says alone, such as how many GPUs take turns; rows are held back until it is known |
//! | `assembler`, with `devices` and `timeline` | Records |

mod assembler;
mod clean;
mod devices;
mod header;
mod layout;
mod lines;
mod outcome;
mod row;
mod scanner;
mod survey;
mod timeline;

use alloc::boxed::Box;
use alloc::string::String;

use gpulse_core::Sink;

use self::assembler::Assembler;
use self::lines::{Line, Lines};
pub use self::outcome::{Flaw, Format, Limit, LogError, Outcome, Skipped, Warning};
use self::scanner::{Scanned, Scanner};
use self::survey::Survey;
pub use self::timeline::Zone;
use crate::line::DateOrder;

/// What a log may leave unsaid. Start from `default`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LogOptions {
    /// The names of the columns of rows that have no header, with commas between them.
    pub columns: Option<String>,
    /// The spacing of samples that have no times.
    pub row_period_us: Option<i64>,
    /// The order of dates such as `01/02/2026`. Without it the log's own dates decide, or else a guess that is reported.
    pub date_order: Option<DateOrder>,
    /// The zone of timestamps that give no offset; UTC if `None`.
    pub zone: Option<Box<dyn Zone>>,
}

/// Reads one log in bounded memory. How its bytes are split makes no difference.
///
/// Rows that name their GPU and have a plain time give their records at once. Others may wait for up to 1,024 rows.
#[derive(Debug)]
pub struct LogParser {
    lines: Lines,
    stages: Stages,
}

/// All that follows the splitting into lines.
#[derive(Debug)]
struct Stages {
    scanner: Scanner,
    survey: Survey,
    assembler: Assembler,
    skips: outcome::Skips,
}

impl LogParser {
    /// A parser at the start of a log.
    pub fn new(options: LogOptions) -> Self {
        let stages = Stages {
            scanner: Scanner::new(options.columns.as_deref()),
            survey: Survey::new(options.date_order),
            assembler: Assembler::new(timeline::Timeline::new(options.zone, options.row_period_us)),
            skips: outcome::Skips::default(),
        };
        Self { lines: Lines::default(), stages }
    }

    /// Takes the next bytes, in UTF-8 or Latin-1. After an error the log can be read no further.
    pub fn feed<S: Sink + ?Sized>(&mut self, bytes: &[u8], sink: &mut S) -> Result<(), LogError> {
        self.lines.feed(bytes, |line| self.stages.take(line, sink))
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish<S: Sink + ?Sized>(mut self, sink: &mut S) -> Result<Outcome, LogError> {
        self.lines.finish(|line| self.stages.take(line, sink))?;
        self.stages.release(sink)?;
        let Stages { scanner, survey, assembler, skips } = self.stages;
        let Some(format) = assembler.format().or(scanner.header_format().filter(|_| !skips.has_rows())) else {
            return Err(skips.into_error());
        };
        let has_relative_times = assembler.has_relative_times();
        let mut warnings = survey.into_warnings();
        warnings.extend(assembler.finish(sink));
        Ok(Outcome { format, skipped: skips.count, first_skipped: skips.first, has_relative_times, warnings })
    }
}

impl Stages {
    #[inline]
    fn take<S: Sink + ?Sized>(&mut self, line: Line<'_>, sink: &mut S) -> Result<(), LogError> {
        match self.scanner.scan(line).map_err(|limit| limit.passed_at(line.number))? {
            Scanned::Row => {}
            Scanned::Fault => self.skips.add(line, Flaw::Error),
            Scanned::Nothing => return Ok(()),
            Scanned::Skipped(flaw) => {
                self.skips.add(line, flaw);
                return Ok(());
            }
        }
        let row = self.scanner.row();
        if let Some(habits) = self.survey.admit(row) {
            return self.assembler.take(row, habits, self.scanner.locals(), sink);
        }
        self.survey.hold(row, line.text.len());
        if self.survey.is_full() { self.release(sink) } else { Ok(()) }
    }

    #[cold]
    fn release<S: Sink + ?Sized>(&mut self, sink: &mut S) -> Result<(), LogError> {
        self.survey.release(|row, habits| self.assembler.take(row, habits, self.scanner.locals(), sink))
    }
}
