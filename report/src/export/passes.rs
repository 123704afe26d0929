//! Any format behind one type, in one or two passes over the input.

use std::io::Write;

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Metric, Record, Sample, Sink};

use super::csv::Csv;
use super::format::{ExportError, Format};
use super::jsonl::Jsonl;
use super::layout::Layout;
use super::many::{self, ManyFiles};
use super::matrix::Matrix;
use super::resample::Resampler;
use super::state_log::StateLog;
use crate::input::Head;
use crate::options::{Machines, SummaryOptions};
use crate::phases::{PhaseTable, PhasesExport, TraceError, TraceExport};

/// Writes one input in any [`Format`]. Give it the input's records, end the pass, and do so again if it asks.
///
/// ```
/// use gpulse_core::{Meaning, Metric, Sample, Series, Sink, Time};
/// use gpulse_report::export::{Export, Format, Pass};
///
/// let mut text = Vec::new();
/// let mut pass = Pass::Again(Export::new(Format::Csv, vec![&mut text], &Default::default())?);
/// while let Pass::Again(mut export) = pass {
///     export.sample(Sample::new(Time::from_us(7), Series::new(0, Metric::POWER, Meaning::Point), Ok(81_980)));
///     pass = export.end_pass()?;
/// }
/// assert_eq!(text, b"time_us,gpu,name,power\n7,0,,81.98\n");
/// # Ok::<(), gpulse_report::export::ExportError>(())
/// ```
#[derive(Debug)]
pub struct Export<W> {
    stage: Box<Stage<W>>,
    gpu: Option<u16>,
    has_met_gpu: bool,
    has_met_time: bool,
    window: Span,
    many: Option<Box<ManyFiles>>,
    resampler: Option<Box<Resampler>>,
}

/// What the end of a pass leads to.
#[derive(Debug)]
pub enum Pass<W> {
    /// The export needs the same records once more.
    Again(Export<W>),
    /// All is written. The sentences are for the user, and safe to print.
    Done(Vec<String>),
}

#[derive(Debug)]
enum Stage<W> {
    Scanning { layout: Layout, format: Format, writers: Vec<W>, options: SummaryOptions },
    Jsonl(Jsonl<W>),
    Csv(Csv<W>),
    Phases(PhasesExport<W>),
    Trace(TraceExport<W>),
    Matrices(Vec<Matrix<W>>),
    StateLog(StateLog<W>),
}

impl<W: Write> Export<W> {
    /// Starts an export to `writers`, one for each of the format's [`suffixes`](Format::suffixes).
    pub fn new(format: Format, mut writers: Vec<W>, options: &SummaryOptions) -> Result<Self, ExportError> {
        if writers.len() != format.suffixes().len() {
            return Err(ExportError::WriterCount(format.suffixes().len()));
        }
        let stage = match format {
            Format::Jsonl => Stage::Jsonl(Jsonl::new(writers.remove(0), options)),
            Format::Phases => Stage::Phases(PhasesExport::new(writers.remove(0), &options.for_phases())),
            Format::Trace => Stage::Trace(TraceExport::new(writers.remove(0), &options.for_phases())),
            _ => Stage::Scanning { layout: Layout::default(), format, writers, options: options.clone() },
        };
        Ok(Self::at(stage, options))
    }

    /// Starts a [`Format::Trace`] that also holds all of a PyTorch profiler's trace, on the same clock.
    pub fn merging_trace(writer: W, options: &SummaryOptions, profiler_trace: &[u8]) -> Result<Self, TraceError> {
        TraceExport::merging(writer, &options.for_phases(), profiler_trace)
            .map(|export| Self::at(Stage::Trace(export), options))
    }

    fn at(stage: Stage<W>, options: &SummaryOptions) -> Self {
        let (stage, window) = (Box::new(stage), options.window());
        Self { stage, gpu: None, has_met_gpu: false, has_met_time: false, window, many: None, resampler: None }
    }

    /// Puts every series on one grid, with this many microseconds between its rows.
    #[doc(hidden)]
    pub fn every(self, step_us: i64) -> Result<Self, ExportError> {
        match *self.stage {
            Stage::Jsonl(_) | Stage::Scanning { format: Format::Csv, .. } => {
                Ok(Self { resampler: Some(Box::new(Resampler::new(step_us.max(1), self.window))), ..self })
            }
            _ => Err(ExportError::NotResampled),
        }
    }

    /// Leaves out the samples of every GPU but this one.
    #[must_use]
    pub fn only_gpu(self, index: u16) -> Self {
        Self { gpu: Some(index), ..self }
    }

    /// Makes it take several files, with a [`Boundary::NewFile`] between each two, in the order of [`Head::by_time`].
    ///
    /// A time that two of them have for one series is written once. If they are of many hosts, each row names its own.
    #[doc(hidden)]
    pub fn of_many_files(mut self, heads: &[Head], machines: Machines) -> Result<Self, ExportError> {
        let many_hosts = many::has_many_hosts(heads, machines)?;
        match &mut *self.stage {
            Stage::Jsonl(export) => export.names_hosts = many_hosts,
            Stage::Scanning { layout, format: Format::Csv, .. } => layout.has_hosts = many_hosts,
            _ if many_hosts => return Err(ExportError::ManyHosts),
            _ => {}
        }
        Ok(Self { many: Some(Box::new(ManyFiles::new())), ..self })
    }

    /// Whether a write has failed, so that there is no point in going on with the pass.
    pub fn has_failed(&self) -> bool {
        match &*self.stage {
            Stage::Scanning { .. } => false,
            Stage::Jsonl(export) => export.has_failed(),
            Stage::Csv(export) => export.has_failed(),
            Stage::Phases(export) => export.has_failed(),
            Stage::Trace(export) => export.has_failed(),
            Stage::Matrices(exports) => exports.iter().any(Matrix::has_failed),
            Stage::StateLog(export) => export.has_failed(),
        }
    }

    /// Ends a pass over the input.
    pub fn end_pass(mut self) -> Result<Pass<W>, ExportError> {
        if let Some(index) = self.gpu.filter(|_| !self.has_met_gpu) {
            return Err(ExportError::NoSuchGpu(index));
        }
        if let Some(resampler) = &mut self.resampler {
            if !self.has_met_time {
                return Err(ExportError::NoTimes);
            }
            resampler.finish(&mut *self.stage);
            **resampler = resampler.restarted();
        }
        let notes = match *self.stage {
            Stage::Scanning { layout, format, writers, options } => {
                let stage = Box::new(Stage::writing(format, writers, &layout, &options)?);
                let many = self.many.map(|_| Box::new(ManyFiles::new()));
                return Ok(Pass::Again(Self { stage, many, ..self }));
            }
            Stage::Jsonl(export) => export.finish().map(|()| Vec::new()),
            Stage::Csv(export) => export.finish().map(|()| Vec::new()),
            Stage::Phases(export) => export.finish().map(notes_on_phases),
            Stage::Trace(export) => export.finish().map(|table| table.notes),
            Stage::Matrices(exports) => {
                let note = |metric| format!("The input has no {metric}, so that file has no rows.");
                let notes = exports.iter().filter_map(Matrix::missing).map(note).collect();
                exports.into_iter().try_for_each(Matrix::finish).map(|()| notes)
            }
            Stage::StateLog(export) => export.finish(),
        };
        Ok(Pass::Done(notes?.into_iter().chain(self.many.and_then(|many| many.note())).collect()))
    }
}

fn notes_on_phases(table: PhaseTable) -> Vec<String> {
    if table.rows.is_empty() && table.notes.is_empty() {
        vec!["The input has no phases: mark them in the job, or give a list of them with --phases.".to_owned()]
    } else {
        table.notes
    }
}

impl<W: Write> Stage<W> {
    fn writing(
        format: Format,
        mut writers: Vec<W>,
        layout: &Layout,
        options: &SummaryOptions,
    ) -> Result<Self, ExportError> {
        match format {
            Format::UtilMatrix | Format::StateLog if !layout.has_times => Err(ExportError::NoTimes),
            Format::UtilMatrix => {
                let matrices = writers.into_iter().zip([Metric::GPU_UTIL, Metric::MEM_UTIL]);
                let matrices = matrices.map(|(writer, metric)| Matrix::new(writer, metric, layout, options));
                let matrices: Vec<_> = matrices.collect();
                if matrices.iter().all(|matrix| matrix.missing().is_some()) {
                    return Err(ExportError::MissingMetric(Metric::GPU_UTIL));
                }
                Ok(Self::Matrices(matrices))
            }
            Format::StateLog => StateLog::new(writers.remove(0), layout, options).map(Self::StateLog),
            _ => Ok(Self::Csv(Csv::new(writers.remove(0), layout, options))),
        }
    }

    fn each(&mut self, mut give: impl FnMut(&mut dyn Sink)) {
        match self {
            Self::Scanning { layout, .. } => give(layout),
            Self::Jsonl(export) => give(export),
            Self::Csv(export) => give(export),
            Self::Phases(export) => give(export),
            Self::Trace(export) => give(export),
            Self::Matrices(exports) => exports.iter_mut().for_each(|export| give(export)),
            Self::StateLog(export) => give(export),
        }
    }
}

impl<W: Write> Sink for Stage<W> {
    fn record(&mut self, record: Record<'_>) {
        self.each(|sink| sink.record(record));
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.each(|sink| sink.sample(sample));
    }
}

impl<W: Write> Sink for Export<W> {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Sample(sample) = record {
            return self.sample(sample);
        }
        let Some(record) = self.many.as_mut().map_or(Some(record), |many| many.declaration(record)) else { return };
        match &mut self.resampler {
            Some(resampler) => resampler.record(record, &mut *self.stage),
            None => self.stage.record(record),
        }
    }

    #[inline]
    fn sample(&mut self, mut sample: Sample) {
        if self.gpu.is_some_and(|index| index != sample.series.gpu) {
            return;
        }
        self.has_met_gpu = true;
        self.has_met_time |= sample.time.is_some();
        if self.many.as_mut().is_some_and(|many| !many.admits(&mut sample)) {
            return;
        }
        match &mut self.resampler {
            Some(resampler) => resampler.sample(sample, &mut *self.stage),
            None => self.stage.sample(sample),
        }
    }

    fn flush(&mut self) {
        self.stage.each(|sink| sink.flush());
    }

    fn boundary(&mut self, boundary: Boundary) {
        if let (Some(many), Boundary::NewFile) = (&mut self.many, boundary) {
            many.end_file();
        }
        match &mut self.resampler {
            Some(resampler) => resampler.boundary(boundary),
            None => self.stage.each(|sink| sink.boundary(boundary)),
        }
    }
}
