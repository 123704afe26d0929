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
//! | `scanner`, with a `layout` for each header, or one of the `formats` | A `row`, or the reason that the line is none |
//! | `lookahead` | What no row says alone, such as how many GPUs alternate; rows are held back until it is known |
//! | `emitter`, with `gpus` and `timeline` | Records |

mod clean;
mod columns;
mod emitter;
mod formats;
mod gpus;
mod header;
mod labels;
mod layout;
mod lines;
mod lookahead;
mod outcome;
mod row;
mod scanner;
mod skipped;
mod timeline;
mod truncation;

use alloc::boxed::Box;
use alloc::string::String;

use gpulse_core::Sink;

use self::emitter::Emitter;
use self::lines::{Line, Lines};
use self::lookahead::Lookahead;
pub use self::outcome::{ColumnNote, Flaw, Format, GpuHost, Limit, LogError, Outcome, Skipped, Warning};
use self::row::{Row, Scanned};
use self::scanner::Scanner;
use self::skipped::SkippedLines;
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
    pipeline: Pipeline,
}

/// All that follows the splitting into lines.
#[derive(Debug)]
struct Pipeline {
    scanner: Scanner,
    lookahead: Lookahead,
    emitter: Emitter,
    skips: SkippedLines,
}

impl LogParser {
    /// A parser at the start of a log.
    pub fn new(options: LogOptions) -> Self {
        let pipeline = Pipeline {
            scanner: Scanner::new(options.columns.as_deref()),
            lookahead: Lookahead::new(options.date_order),
            emitter: Emitter::new(timeline::Timeline::new(options.zone, options.row_period_us)),
            skips: SkippedLines::default(),
        };
        Self { lines: Lines::default(), pipeline }
    }

    /// Takes the next bytes, in UTF-8 or Latin-1. After an error the log can be read no further.
    pub fn feed<S: Sink + ?Sized>(&mut self, bytes: &[u8], sink: &mut S) -> Result<(), LogError> {
        self.lines.feed(bytes, |line| self.pipeline.take(line, sink))
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish<S: Sink + ?Sized>(mut self, sink: &mut S) -> Result<Outcome, LogError> {
        self.lines.finish(|line| self.pipeline.take(line, sink))?;
        self.pipeline.scanner.flush();
        self.pipeline.take_queue(sink)?;
        self.pipeline.release(sink)?;
        let Pipeline { scanner, lookahead, emitter, skips } = self.pipeline;
        let Some(format) = emitter.format().or(scanner.header_format().filter(|_| !skips.has_rows())) else {
            return Err(skips.into_error());
        };
        let has_relative_times = emitter.has_relative_times();
        let mut warnings = lookahead.warnings;
        let hosts = emitter.hosts();
        warnings.extend(scanner.warning.into_iter().chain(emitter.finish(sink)));
        let columns = scanner.into_columns().notes;
        Ok(Outcome {
            format,
            skipped: skips.count,
            first_skipped: skips.first,
            has_relative_times,
            warnings,
            columns,
            hosts,
        })
    }
}

impl Pipeline {
    #[inline]
    fn take<S: Sink + ?Sized>(&mut self, line: Line<'_>, sink: &mut S) -> Result<(), LogError> {
        let scanned = self.scanner.scan(line).map_err(|limit| limit.passed_at(line.number))?;
        if !self.scanner.queue.is_empty() {
            self.take_queue(sink)?;
        }
        match scanned {
            Scanned::Row => {}
            Scanned::Fault => self.skips.add(line, Flaw::Error),
            Scanned::Nothing => return Ok(()),
            Scanned::Skipped(flaw) => {
                self.skips.add(line, flaw);
                return Ok(());
            }
        }
        self.take_row(None, sink)
    }

    fn take_queue<S: Sink + ?Sized>(&mut self, sink: &mut S) -> Result<(), LogError> {
        core::mem::take(&mut self.scanner.queue).iter().try_for_each(|row| self.take_row(Some(row), sink))
    }

    /// Passes on a row from the queue, or else the scanner's own.
    #[inline]
    fn take_row<S: Sink + ?Sized>(&mut self, queued: Option<&Row>, sink: &mut S) -> Result<(), LogError> {
        let row = queued.unwrap_or(&self.scanner.row);
        if let Some(conventions) = self.lookahead.admit(row) {
            return self.emitter.take(row, conventions, self.scanner.locals(), sink);
        }
        self.lookahead.hold(row);
        if self.lookahead.is_full() { self.release(sink) } else { Ok(()) }
    }

    #[cold]
    fn release<S: Sink + ?Sized>(&mut self, sink: &mut S) -> Result<(), LogError> {
        self.lookahead.release(|row, conventions| self.emitter.take(row, conventions, self.scanner.locals(), sink))
    }
}
