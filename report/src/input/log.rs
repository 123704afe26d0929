//! A log's way from bytes to records: as UTF-8, out of any notebook around it, and through the parser.

use gpulse_core::Sink;
use gpulse_parsers::log::{LogOptions, LogParser};

use super::detect::SHORT_PREFIX;
use super::info::{InputInfo, ReadError};
use super::notebook::{Notebook, is_notebook};
use super::options::ReadOptions;
use super::text::{Transcoder, decode_text};
use super::{spelling, zone};

#[derive(Debug)]
pub(super) struct LogReader {
    transcoder: Transcoder,
    notebook: Option<Notebook>,
    parser: LogParser,
}

impl LogReader {
    /// A reader of the text that opens with `start`, which must still be fed.
    pub(super) fn new(start: &[u8], given: &ReadOptions) -> Self {
        let mut options = LogOptions::default();
        options.columns.clone_from(&given.columns);
        options.row_period_us = given.row_period_us;
        options.date_order = given.date_order;
        options.zone = Some(Box::new(zone::Rules(given.zone.clone())));
        let opening = decode_text(&start[..start.len().min(SHORT_PREFIX)]).unwrap_or_default();
        let notebook = is_notebook(&opening).then(Notebook::new);
        Self { transcoder: Transcoder::new(start), notebook, parser: LogParser::new(options) }
    }

    pub(super) fn feed(&mut self, bytes: &[u8], options: &ReadOptions, sink: &mut impl Sink) -> Result<(), ReadError> {
        let mut parse = |text: &[u8]| self.parser.feed(text, sink).map_err(|error| ReadError::of(error, options));
        self.transcoder.feed(bytes, |utf8| match &mut self.notebook {
            Some(notebook) => notebook.feed(utf8, &mut parse),
            None => parse(utf8),
        })
    }

    pub(super) fn finish(mut self, options: &ReadOptions, sink: &mut impl Sink) -> Result<InputInfo, ReadError> {
        let parse = |text: &[u8]| self.parser.feed(text, sink).map_err(|error| ReadError::of(error, options));
        let is_whole_notebook = self.notebook.map(|notebook| notebook.finish(parse)).transpose()?;
        let mut info = match self.parser.finish(sink).map_err(|error| ReadError::of(error, options)) {
            Ok(outcome) => InputInfo::of_log(outcome),
            Err(ReadError::Empty | ReadError::NoRows | ReadError::Unrecognised(_)) if is_whole_notebook.is_some() => {
                return Err(ReadError::Unsupported {
                    what: "a notebook with no GPU log among its outputs".into(),
                    remedy: "run `!nvidia-smi` in a cell, and save it",
                });
            }
            Err(error) => return Err(error),
        };
        info.warnings.extend(spelling::warnings(options.columns.as_deref().unwrap_or(""), &info.columns));
        if is_whole_notebook == Some(false) {
            info.warnings.push("its JSON is cut short or damaged; the outputs before that were read".into());
        }
        if is_whole_notebook.is_some() && info.skipped > 0 {
            info.warnings.push("it is a notebook, so line numbers count the lines of its outputs".into());
        }
        Ok(info)
    }
}
