//! `gpulse record`.

mod files;
mod screen;
mod table;

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use files::{Files, Rotation};
use gpulse_core::{Record, Sample, Sink, Time};
use screen::{Format, Screen};

use super::console::{self, Usage};
use super::destination::{self, IfTaken};
use super::sampling::SamplingArgs;
use super::units;
use crate::isolation::Purpose;
use crate::job::AttachedJob;
use crate::sampler::{self, Command, Provenance};
use crate::session::EventLoop;
use crate::sys::Signals;
use crate::{Gpus, Visibility, WorkerCommand, clock};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("rotation").multiple(true).requires("output"))]
pub(super) struct Args {
    /// Write a recording; %j is the job's id, %h the host, %r the rank; - is stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Overwrite a file that exists
    #[arg(short, long)]
    force: bool,
    /// Stop after this long, counted from when the driver is ready
    #[arg(short, long, value_name = "TIME", value_parser = units::period)]
    duration: Option<Duration>,
    /// Follow this running process and its descendants as the job, and stop when it ends
    #[arg(short, long, value_name = "N")]
    pid: Option<u32>,
    /// Print the samples [default: table, unless there is a recording]
    #[arg(long)]
    format: Option<Format>,
    /// Start a new numbered file when this size is reached, such as 10MB
    #[arg(long, group = "rotation", value_name = "SIZE", value_parser = units::bytes)]
    rotate_size: Option<u64>,
    /// Start a new numbered file after this long
    #[arg(long, group = "rotation", value_name = "TIME", value_parser = units::period)]
    rotate_age: Option<Duration>,
    /// How many of the numbered files to keep; older ones are removed [default: 10]
    #[arg(long, requires = "rotation", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

impl Args {
    fn rotation(&self) -> Option<Rotation> {
        let rotation = Rotation { bytes: self.rotate_size, age: self.rotate_age, keep: self.keep.unwrap_or(10) };
        (rotation.bytes.is_some() || rotation.age.is_some()).then_some(rotation)
    }

    fn check(&self) -> Result<(), Usage> {
        let is_to_stdout = self.output.as_deref() == Some(Path::new("-"));
        if is_to_stdout && (self.format.is_some() || self.rotation().is_some() || std::io::stdout().is_terminal()) {
            return Err(Usage("-o - needs a pipe or a file to itself, and cannot rotate\nhint: give -o a name".into()));
        }
        Ok(())
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    args.check()?;
    let path = args.output.as_ref().map(|path| destination::expand(path, &Provenance::here())).transpose()?;
    let format = args.format.or(path.is_none().then_some(Format::Table));
    let job = args.pid.map(AttachedJob::find).transpose()?;
    let mut config =
        args.sampling.config(Gpus::Visible(job.as_ref().map_or_else(Visibility::from_env, AttachedJob::visibility)));
    config.is_live = format.is_some();
    let screen = format.map(|format| Screen::new(format, &config, args.sampling.names_metrics()));

    let mut event_loop = EventLoop::start(config, worker, Purpose::Job, &Signals::stopping())?;
    if event_loop.wait_for_driver(Time::MAX).is_some() {
        anyhow::bail!("stopped before the GPU driver had answered");
    }
    if let Some(Err(error)) = event_loop.supervisor.status() {
        return Err(error.clone().into());
    }
    let end = args.duration.map_or(Time::MAX, |duration| clock::now().plus(clock::micros(duration)));
    let if_taken = if args.force { IfTaken::Overwrite } else { IfTaken::Refuse };
    let files = path.map(|path| Files::create(path, if_taken, args.rotation())).transpose()?;
    let mut outputs = Attributed { job, outputs: Outputs { files, screen } };
    event_loop.catch_up(&mut outputs);

    sample(&mut event_loop, end, &mut outputs);
    let Attributed { job, outputs: inner } = &mut outputs;
    job.iter().for_each(|job| job.end(inner));
    event_loop.supervisor.finish(&mut outputs);
    outputs.outputs.finish()
}

/// Samples until there is a reason to stop.
fn sample(event_loop: &mut EventLoop, end: Time, sink: &mut Attributed) {
    let exit = sink.job.as_ref().and_then(AttachedJob::exit);
    while clock::now() < end && !event_loop.supervisor.is_done() && !sink.outputs.has_no_reader() {
        let look_at = sink.job.as_ref().map_or(Time::MAX, AttachedJob::next_look);
        let is_roused = event_loop.step(exit.as_ref().map(AsFd::as_fd), end.min(look_at), sink);
        if (is_roused && event_loop.signals.take().is_some())
            || sink.job.as_mut().is_some_and(|job| job.has_ended(is_roused))
        {
            return;
        }
        if sink.outputs.files.as_mut().is_some_and(Files::starts_to_rotate) {
            // What the driver has buffered belongs in the old file.
            event_loop.supervisor.tell(Command::Flush);
            event_loop.supervisor.tell(Command::Declare);
        }
    }
}

struct Attributed {
    job: Option<AttachedJob>,
    outputs: Outputs,
}

impl Sink for Attributed {
    fn record(&mut self, record: Record<'_>) {
        match &self.job {
            Some(job) => job.pass(record, &mut self.outputs),
            None => self.outputs.record(record),
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.outputs.sample(sample);
    }

    fn flush(&mut self) {
        self.outputs.flush();
    }
}

struct Outputs {
    files: Option<Files>,
    screen: Option<Screen>,
}

impl Outputs {
    fn has_no_reader(&self) -> bool {
        self.files.as_ref().is_some_and(Files::has_no_reader) || self.screen.as_ref().is_some_and(Screen::has_failed)
    }

    fn finish(mut self) -> anyhow::Result<()> {
        sampler::close(clock::now(), &mut self);
        self.files.map_or(Ok(()), Files::finish)?;
        Ok(self.screen.map_or(Ok(()), Screen::finish)?)
    }
}

impl Sink for Outputs {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Event(event) = &record {
            console::mention(event);
        }
        self.files.iter_mut().for_each(|files| files.record(record));
        self.screen.iter_mut().for_each(|screen| screen.record(record));
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.files.iter_mut().for_each(|files| files.sample(sample));
        self.screen.iter_mut().for_each(|screen| screen.sample(sample));
    }

    fn flush(&mut self) {
        self.files.iter_mut().for_each(Sink::flush);
        self.screen.iter_mut().for_each(Sink::flush);
    }
}
