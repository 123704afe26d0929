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
mod log;
mod notebook;
mod options;
mod order;
mod seek;
mod selection;
mod spelling;
mod text;
mod zone;

use gpulse_core::Sink;
use gpulse_core::codec::{Decoder, MAX_FRAME};
pub use gpulse_parsers::line::DateOrder;
pub use jiff::tz::TimeZone;

use self::detect::Container;
use self::gzip::Gzip;
pub(crate) use self::gzip::gunzip;
pub use self::info::{ColumnInfo, HostInfo, InputInfo, ReadError, SkippedLine};
use self::log::LogReader;
pub use self::options::ReadOptions;
pub(crate) use self::order::is_next_file;
#[doc(hidden)]
pub use self::order::{Head, HeadReader};
#[doc(hidden)]
pub use self::seek::WindowPlanner;
#[doc(hidden)]
pub use self::selection::names_uuid;
use self::selection::{GpuSelection, Selected};
pub(crate) use self::text::decode_text;

/// Reads one input in bounded memory. How its bytes are split makes no difference.
#[derive(Debug)]
pub struct Reader {
    layer: Layer,
    selection: GpuSelection,
}

impl Reader {
    /// A reader at the start of an input.
    pub fn new(options: &ReadOptions) -> Self {
        Self { layer: Layer::new(options), selection: GpuSelection::new(&options.gpus) }
    }

    /// Takes the next bytes. After an error the input can be read no further.
    pub fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), ReadError> {
        self.layer.feed(bytes, &mut Selected { selection: &mut self.selection, sink })
    }

    /// Gives the records that were held back, and says what was read.
    pub fn finish(mut self, sink: &mut impl Sink) -> Result<InputInfo, ReadError> {
        let info = self.layer.finish(&mut Selected { selection: &mut self.selection, sink })?;
        Ok(InputInfo { has_other_gpus: self.selection.has_left_out(), missing_gpus: self.selection.unmet(), ..info })
    }
}

/// Reads the input itself, or what a layer of gzip holds.
#[derive(Debug)]
struct Layer {
    options: ReadOptions,
    /// How many layers of gzip are around it.
    depth: u8,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    /// The first bytes, which do not yet show what the input is.
    Start(Vec<u8>),
    Gzip(Box<(Gzip, Layer)>),
    Recording(Box<Decoder<Vec<u8>>>),
    Log(Box<LogReader>),
}

impl Layer {
    fn new(options: &ReadOptions) -> Self {
        Self { options: options.clone(), depth: 0, stage: Stage::Start(Vec::new()) }
    }

    fn feed(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<(), ReadError> {
        match &mut self.stage {
            Stage::Start(start) => {
                let (head, rest) = bytes.split_at(bytes.len().min(detect::ENOUGH - start.len()));
                start.extend_from_slice(head);
                if let Some(container) = detect::early(start) {
                    let start = std::mem::take(start);
                    self.begin(container, start, sink)?;
                    self.feed(rest, sink)?;
                }
                Ok(())
            }
            Stage::Gzip(stage) => stage.0.feed(bytes, |inflated| stage.1.feed(inflated, sink)),
            Stage::Recording(decoder) => {
                decoder.feed(bytes, sink);
                Ok(())
            }
            Stage::Log(log) => log.feed(bytes, &self.options, sink),
        }
    }

    fn finish(mut self, sink: &mut impl Sink) -> Result<InputInfo, ReadError> {
        match self.stage {
            Stage::Start(ref mut start) => {
                let start = std::mem::take(start);
                self.begin(detect::container(&start), start, sink)?;
                self.finish(sink)
            }
            Stage::Gzip(stage) => {
                let (gzip, mut inner) = *stage;
                let is_whole = gzip.finish(|inflated| inner.feed(inflated, sink))?;
                match inner.finish(sink) {
                    Ok(info) if !is_whole => Ok(info.with_damaged_gzip()),
                    Err(ReadError::Empty | ReadError::NoRows) if !is_whole => Err(ReadError::DamagedGzip),
                    outcome => outcome,
                }
            }
            Stage::Recording(mut decoder) => InputInfo::of_recording(decoder.finish(sink)),
            Stage::Log(log) => log.finish(&self.options, sink),
        }
    }

    /// Leaves the first stage, and feeds the next with what that has gathered.
    fn begin(&mut self, container: Container, start: Vec<u8>, sink: &mut impl Sink) -> Result<(), ReadError> {
        // A gzip file can be made to hold itself.
        const MAX_LAYERS: u8 = 2;
        self.stage = match container {
            Container::Gzip if self.depth == MAX_LAYERS => {
                return Err(ReadError::Packed("compressed with gzip three times over"));
            }
            Container::Gzip => {
                Stage::Gzip(Box::new((Gzip::new(), Self { depth: self.depth + 1, ..Self::new(&self.options) })))
            }
            Container::Recording => Stage::Recording(Box::new(Decoder::new(vec![0; MAX_FRAME]))),
            Container::Text => Stage::Log(Box::new(LogReader::new(&start, &self.options))),
            Container::Tar => {
                let remedy = "unpack it, or read one of its files with: tar -xOf ARCHIVE FILE | gpulse report -";
                return Err(ReadError::Unsupported { what: "a tar archive".into(), remedy });
            }
            Container::Binary => return Err(ReadError::Binary),
            Container::Foreign(name) => return Err(ReadError::Packed(name)),
        };
        self.feed(&start, sink)
    }
}
