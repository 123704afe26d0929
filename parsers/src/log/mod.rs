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
//! | `order` | The rows in order of time |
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
mod options;
mod order;
mod outcome;
mod pipeline;
mod quoted;
mod row;
mod scanner;
mod script_checks;
mod skipped;
mod timeline;
mod truncation;
mod unsupported;

use gpulse_core::Sink;

use self::lines::Lines;
pub use self::options::LogOptions;
pub use self::outcome::{ColumnNote, Flaw, Format, GpuHost, Limit, LogError, Outcome, Skipped, Warning};
use self::pipeline::Pipeline;
pub use self::timeline::Zone;
pub use self::unsupported::Unsupported;

/// Reads one log in bounded memory. How its bytes are split makes no difference.
///
/// Rows that name their GPU and have a plain time give their records at once, when the first few samples have shown
/// that the log is in order. Others may wait for up to 1,024 rows, and those of a log in no order until its end.
#[derive(Debug)]
pub struct LogParser {
    lines: Lines,
    pipeline: Pipeline,
}

impl LogParser {
    /// A parser at the start of a log.
    pub fn new(options: LogOptions) -> Self {
        Self { lines: Lines::default(), pipeline: Pipeline::new(options) }
    }

    /// Takes the next bytes, in UTF-8 or Latin-1. After an error the log can be read no further.
    pub fn feed<S: Sink + ?Sized>(&mut self, bytes: &[u8], sink: &mut S) -> Result<(), LogError> {
        self.lines.feed(bytes, |line| self.pipeline.take(line, sink))
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish<S: Sink + ?Sized>(mut self, sink: &mut S) -> Result<Outcome, LogError> {
        self.lines.finish(|line| self.pipeline.take(line, sink))?;
        self.pipeline.finish(sink)
    }
}
