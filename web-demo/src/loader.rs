//! Reads files into stores, within limits that a browser's tab can hold.

use gpulse_core::{Boundary, ByRef, Observation, Record, Sample, Sink, Tee, Time};
use gpulse_report::input::{DateOrder, InputInfo, ReadError, ReadOptions, Reader};
use gpulse_report::phases::PhaseList;
use gpulse_report::{Machines, Summarizer, SummaryOptions, printable};
use serde::Deserialize;

use crate::error::Error;
use crate::input::Input;
use crate::run::Run;
use crate::store::Store;
use crate::zone;

// The page and docs/viewer.md state these limits, and `gpulse view` checks them too.
const MAX_BYTES: u64 = 1_000_000_000;
const MAX_SAMPLES: u64 = 100_000_000;
/// So few compressed bytes cannot carry a store far past its limit before that is checked.
const STEP_BYTES: usize = 16 << 10;

#[derive(Debug, Deserialize)]
pub(crate) struct Options {
    pub(crate) columns: Option<String>,
    pub(crate) row_period_us: Option<i64>,
    pub(crate) day_first: Option<bool>,
    /// Whether the logs are of one machine or each of its own, where the user has said so.
    pub(crate) one_machine: Option<bool>,
    /// The only GPUs to read, as `--gpus` gave them.
    #[serde(default)]
    pub(crate) gpus: Vec<String>,
    pub(crate) zone: Vec<(i32, i32)>,
}

#[derive(Debug)]
struct OpenFile {
    name: String,
    reader: Reader,
    stores: Stores,
}

/// A store for each of the recordings that one file joins.
#[derive(Debug, Default)]
struct Stores {
    earlier: Vec<Store>,
    earlier_samples: u64,
    last: Store,
}

impl Stores {
    fn size_in_samples(&self) -> u64 {
        self.earlier_samples + self.last.size_in_samples()
    }
}

impl Sink for Stores {
    fn record(&mut self, record: Record<'_>) {
        self.last.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.last.sample(sample);
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        self.last.row(time, gpu, observations);
    }

    fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::NewFile {
            self.earlier_samples = self.size_in_samples();
            self.earlier.push(std::mem::take(&mut self.last));
        }
        self.last.boundary(boundary);
    }
}

/// A file that cannot be read is left out, and is an error only if that leaves none.
#[derive(Debug)]
pub(crate) struct Loader {
    read_options: ReadOptions,
    summary_options: SummaryOptions,
    current: Option<OpenFile>,
    /// Summarises a single file as it is read, which saves a replay. Several files must first be put in order.
    summarizer: Option<Summarizer>,
    inputs: Vec<Input>,
    unread: Vec<(String, ReadError)>,
    samples_left: u64,
}

impl Loader {
    pub(crate) fn new(options: Options, total_bytes: u64) -> Result<Self, Error> {
        if total_bytes > MAX_BYTES {
            return Err(Error::TooManyBytes { megabytes: total_bytes.div_ceil(1_000_000) });
        }
        let mut read_options = ReadOptions::default();
        read_options.columns = options.columns;
        read_options.row_period_us = options.row_period_us;
        read_options.gpus = options.gpus;
        read_options.date_order =
            options.day_first.map(|is| if is { DateOrder::DayFirst } else { DateOrder::MonthFirst });
        read_options.zone = zone::from_changes(&options.zone).ok_or(Error::Zone)?;
        let mut summary_options = SummaryOptions::default();
        summary_options.zone = read_options.zone.clone();
        summary_options.machines =
            options.one_machine.map_or(Machines::Guessed, |is| if is { Machines::One } else { Machines::Separate });
        Ok(Self {
            read_options,
            summary_options,
            current: None,
            summarizer: None,
            inputs: Vec::new(),
            unread: Vec::new(),
            samples_left: MAX_SAMPLES,
        })
    }

    /// Applies a file of phases. It must come before the other files.
    pub(crate) fn phases(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.summary_options.phases =
            PhaseList::read(bytes).map_err(|cause| Error::Phases { name: printable(name).into_owned(), cause })?;
        Ok(())
    }

    pub(crate) fn begin(&mut self, name: &str) {
        self.end();
        let is_first = self.inputs.is_empty() && self.unread.is_empty();
        self.summarizer = is_first.then(|| Summarizer::new(self.summary_options.clone()));
        let name = printable(name).into_owned();
        self.current = Some(OpenFile { name, reader: Reader::new(&self.read_options), stores: Stores::default() });
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        for step in bytes.chunks(STEP_BYTES) {
            let Some(OpenFile { name, reader, stores }) = &mut self.current else { break };
            if let Err(cause) = reader.feed(step, &mut Tee(ByRef(stores), ByRef(&mut self.summarizer))) {
                self.unread.push((std::mem::take(name), cause));
                self.current = None;
            } else if stores.size_in_samples() > self.samples_left {
                return Err(Error::TooManySamples);
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Run, Error> {
        self.end();
        let is_all_unread = self.inputs.is_empty();
        for (name, cause) in self.unread {
            let error = Error::Read { name: name.clone(), cause: Box::new(cause) };
            // To ask the user is better than to go on without a file.
            if is_all_unread || error.question().is_some() {
                return Err(error);
            }
            let mut info = InputInfo::default();
            info.format = "unreadable";
            info.skipped = 1;
            info.warnings = vec![format!("it is left out: {error}")];
            self.inputs.push(Input::new(name, info, Store::default()));
        }
        Ok(Run::new(self.inputs, self.summary_options, self.summarizer.map(Summarizer::finish)))
    }

    fn end(&mut self) {
        let Some(OpenFile { name, reader, mut stores }) = self.current.take() else { return };
        match reader.finish(&mut Tee(ByRef(&mut stores), ByRef(&mut self.summarizer))) {
            Ok(info) => {
                if let Some(summarizer) = &mut self.summarizer {
                    summarizer.end_input(&name, &info);
                }
                self.samples_left = self.samples_left.saturating_sub(stores.size_in_samples());
                self.summarizer.take_if(|_| !stores.earlier.is_empty());
                let mut part = InputInfo::default();
                part.format = info.format;
                self.inputs.extend(stores.earlier.into_iter().map(|it| Input::new(name.clone(), part.clone(), it)));
                self.inputs.push(Input::new(name, info, stores.last));
            }
            Err(cause) => self.unread.push((name, cause)),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn options() -> Options {
        Options {
            columns: None,
            row_period_us: None,
            day_first: None,
            one_machine: None,
            gpus: Vec::new(),
            zone: vec![(0, 0)],
        }
    }

    pub(crate) fn load(options: Options, files: &[(&str, &[u8])]) -> Result<Run, Error> {
        let mut loader = Loader::new(options, 0)?;
        for (name, bytes) in files {
            loader.begin(name);
            loader.feed(bytes)?;
        }
        loader.finish()
    }

    pub(crate) const LOG: &[u8] = include_bytes!("../samples/example-query.csv");

    #[test]
    fn too_many_bytes_are_refused_before_any_is_read() {
        let error = Loader::new(options(), MAX_BYTES + 1).unwrap_err();
        assert!(error.to_string().starts_with("It is 1001 MB"), "{error}");
    }

    #[test]
    fn the_limit_on_samples_counts_all_files_together() {
        let mut loader = Loader { samples_left: 4_000, ..Loader::new(options(), 0).unwrap() };
        loader.begin("first");
        loader.feed(LOG).unwrap();
        loader.begin("second");
        assert!(matches!(loader.feed(LOG), Err(Error::TooManySamples)));
    }

    #[test]
    fn an_unreadable_file_is_left_out_unless_it_is_the_only_one() {
        let run = load(options(), &[("empty", b""), ("log", LOG)]).unwrap();
        assert_eq!(run.summary(None).inputs[0].info.warnings, ["it is left out: it is empty"]);
        assert_eq!(load(options(), &[("empty", b"")]).unwrap_err().to_string(), "it is empty");
    }
}
