//! From the bytes of any input to records. The format is told from the content, never from a file's name.
//!
//! ```
//! use gpulse_core::Record;
//! use gpulse_report::input::{ReadOptions, Reader};
//!
//! let mut samples = 0;
//! let mut sink = |record: Record<'_>| samples += usize::from(matches!(record, Record::Sample(_)));
//! let mut reader = Reader::new(&ReadOptions::default());
//! reader.feed(b"# gpu  pwr  gtemp\n    0   71     35\n", &mut sink)?;
//! assert_eq!(reader.finish(&mut sink)?.format, "dmon");
//! assert_eq!(samples, 2);
//! # Ok::<(), gpulse_report::input::ReadError>(())
//! ```

mod detect;
mod gzip;
mod info;
mod utf16;
mod zone;

use gpulse_core::Sink;
use gpulse_core::codec::{Decoder, MAX_FRAME};
pub use gpulse_parsers::line::DateOrder;
use gpulse_parsers::log::{LogOptions, LogParser};
pub use jiff::tz::TimeZone;

use self::detect::Container;
use self::gzip::Gzip;
pub use self::info::{InputInfo, ReadError, SkippedLine};
use self::utf16::Utf16;

/// What a log may leave unsaid. Start from `default`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The names of the columns of a log that has no header, with commas between them.
    pub columns: Option<String>,
    /// The spacing of the samples of a log that has no times.
    pub row_period_us: Option<i64>,
    /// The zone of timestamps that have no numeric offset.
    pub zone: TimeZone,
    /// The order of dates such as `01/02/2026`, in a log whose own dates do not show it.
    pub date_order: Option<DateOrder>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { columns: None, row_period_us: None, zone: TimeZone::UTC, date_order: None }
    }
}

/// Reads one input in bounded memory. How its bytes are split makes no difference.
#[derive(Debug)]
pub struct Reader {
    options: ReadOptions,
    /// How many layers of gzip are around it.
    depth: u8,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    /// The first bytes, which do not yet show what the input is.
    Start(Vec<u8>),
    Gzip(Box<(Gzip, Reader)>),
    Recording(Box<Decoder<Vec<u8>>>),
    Log(Box<LogParser>, Option<Utf16>),
}

impl Reader {
    /// A reader at the start of an input.
    pub fn new(options: &ReadOptions) -> Self {
        Self { options: options.clone(), depth: 0, stage: Stage::Start(Vec::new()) }
    }

    /// Takes the next bytes. After an error the input can be read no further.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), ReadError> {
        match &mut self.stage {
            Stage::Start(start) => {
                let (head, rest) = bytes.split_at(bytes.len().min(detect::ENOUGH - start.len()));
                start.extend_from_slice(head);
                if let Some(container) = detect::early(start) {
                    self.begin(container, sink)?;
                    self.feed(rest, sink)?;
                }
                Ok(())
            }
            Stage::Gzip(stage) => stage.0.feed(bytes, |inflated| stage.1.feed(inflated, sink)),
            Stage::Recording(decoder) => {
                decoder.feed(bytes, sink);
                Ok(())
            }
            Stage::Log(parser, None) => parser.feed(bytes, sink).map_err(|error| ReadError::of(error, &self.options)),
            Stage::Log(parser, Some(utf16)) => (utf16.feed(bytes, |text| parser.feed(text.as_bytes(), sink)))
                .map_err(|error| ReadError::of(error, &self.options)),
        }
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish(mut self, sink: &mut impl Sink) -> Result<InputInfo, ReadError> {
        match self.stage {
            Stage::Start(ref start) => {
                self.begin(detect::at_last(start), sink)?;
                self.finish(sink)
            }
            Stage::Gzip(stage) => {
                let (gzip, mut inner) = *stage;
                let is_whole = gzip.finish(|inflated| inner.feed(inflated, sink))?;
                match inner.finish(sink) {
                    Ok(info) if !is_whole => Ok(info.with_damaged_gzip()),
                    Err(ReadError::Empty) if !is_whole => Err(ReadError::DamagedGzip),
                    outcome => outcome,
                }
            }
            Stage::Recording(mut decoder) => InputInfo::of_recording(decoder.finish(sink)),
            Stage::Log(parser, _) => {
                parser.finish(sink).map(InputInfo::of_log).map_err(|error| ReadError::of(error, &self.options))
            }
        }
    }

    /// Leaves the first stage, and feeds the next with what that has gathered.
    fn begin(&mut self, container: Container, sink: &mut impl Sink) -> Result<(), ReadError> {
        // A gzip file can be made to hold itself.
        const MOST_LAYERS: u8 = 2;
        let stage = match container {
            Container::Gzip if self.depth == MOST_LAYERS => {
                return Err(ReadError::Packed("compressed with gzip three times over"));
            }
            Container::Gzip => {
                Stage::Gzip(Box::new((Gzip::new(), Self { depth: self.depth + 1, ..Self::new(&self.options) })))
            }
            Container::Recording => Stage::Recording(Box::new(Decoder::new(vec![0; MAX_FRAME]))),
            Container::Text => Stage::Log(self.log_parser(), None),
            Container::Utf16(order) => Stage::Log(self.log_parser(), Some(Utf16::new(order))),
            Container::Binary => return Err(ReadError::Binary),
            Container::Foreign(name) => return Err(ReadError::Packed(name)),
        };
        match std::mem::replace(&mut self.stage, stage) {
            Stage::Start(start) => self.feed(&start, sink),
            _ => Ok(()),
        }
    }

    fn log_parser(&self) -> Box<LogParser> {
        let mut options = LogOptions::default();
        options.columns.clone_from(&self.options.columns);
        options.row_period_us = self.options.row_period_us;
        options.date_order = self.options.date_order;
        options.zone = Some(Box::new(zone::Rules(self.options.zone.clone())));
        Box::new(LogParser::new(options))
    }
}
