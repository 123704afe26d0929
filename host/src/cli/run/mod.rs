//! `gpulse run`.

mod outputs;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use gpulse_core::{Event, EventKind, JobEnd, MILLISECOND, Record, SECOND, Sink, Time};
use gpulse_report::Summary;
use outputs::{Outputs, Recording};

use super::console::{self, Exit, Usage};
use super::destination::{self, Destination, IfTaken};
use super::sampling::SamplingArgs;
use super::units;
use crate::isolation::Purpose;
use crate::job::{self, Attribution, Child, Launcher};
use crate::sampler::{Command, Provenance};
use crate::session::EventLoop;
use crate::sys::signals;
use crate::{ErrorKind, Gpus, Visibility, WorkerCommand, clock};

/// How long the job's start waits for the driver. After that it starts anyway, and sampling joins it when it can.
const DRIVER_TIMEOUT_US: i64 = 3 * SECOND;
/// When to look for the job's processes besides each second, so that those of a short job are seen too.
const GLANCES_US: [i64; 4] = [50 * MILLISECOND, 150 * MILLISECOND, 350 * MILLISECOND, 650 * MILLISECOND];

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The recording; %j is the job's id, %h the host, %r the rank [default: gpulse-DATE-TIME.gpulse]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Overwrite files that exist, rather than take a numbered name
    #[arg(short, long)]
    force: bool,
    /// Do not start the job if it cannot be recorded
    #[arg(long)]
    require_gpu: bool,
    /// Sample for this long before the job starts
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    lead: Option<Duration>,
    /// Sample for this long after it ends
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    tail: Option<Duration>,
    /// Print no report
    #[arg(short, long)]
    quiet: bool,
    /// The job
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

impl Args {
    fn if_taken(&self) -> IfTaken {
        if self.force { IfTaken::Overwrite } else { IfTaken::Number }
    }

    /// Lets a failure to record through, as a warning, unless the job must not run without a recording.
    fn tolerate<T>(&self, outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if self.require_gpu => Err(error.context("the job was not started")),
            Err(error) => {
                console::warn(format_args!("the job runs anyway, but: {error:#}"));
                Ok(None)
            }
        }
    }
}

/// Returns the job's exit status.
pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<u8> {
    let provenance = Provenance::here();
    let expand = |path: &Option<PathBuf>| path.as_ref().map(|path| destination::expand(path, &provenance)).transpose();
    let (path, json_path) = (expand(&args.output)?, expand(&args.json)?);
    if path.is_some() && path == json_path {
        return Err(Usage("-o and --json name the same file\nhint: give each its own".into()).into());
    }

    let config = args.sampling.config(Gpus::Visible(Visibility::from_env()));
    let caught = [&signals::FOR_THE_JOB[..], &[libc::SIGCHLD]].concat();
    let mut event_loop = EventLoop::start(config, worker, Purpose::Job, &caught)?;
    let launcher = Launcher::new(worker);
    let deadline = if args.require_gpu { Time::MAX } else { clock::now().plus(DRIVER_TIMEOUT_US) };
    if let Some(signal) = event_loop.wait_for_driver(deadline) {
        return Ok(signal_status(signal));
    }
    let has_gpu = check_driver(&args, &event_loop)?;

    let path = path.or_else(|| has_gpu.then(dated_name));
    let recording = path.map(|path| args.tolerate(Recording::create(&path, args.if_taken()))).transpose()?.flatten();
    let inventory = event_loop.supervisor.status().cloned().and_then(Result::ok).unwrap_or_default();
    let mut outputs = Outputs::new(recording, provenance.origin(&inventory));
    event_loop.catch_up(&mut outputs);
    if let Some(signal) = linger(&mut event_loop, args.lead.filter(|_| has_gpu), &mut outputs) {
        outputs.discard();
        return Ok(signal_status(signal));
    }

    let start = clock::now();
    let mut child = match launcher.start(&args.command, outputs.environment(), &event_loop.signals) {
        Ok(child) => child,
        Err(error) => {
            outputs.discard();
            return Err(unstartable(&args.command[0], &error));
        }
    };
    let command = job::quoted(args.command.iter().map(|word| word.to_string_lossy()));
    outputs.follow(Attribution { start, pid: child.pid, command }, child.filter);

    let end = follow(&mut child, &mut event_loop, &mut outputs);
    outputs.record(Record::Event(Event::new(clock::now(), None, EventKind::JobEnd(end))));
    linger(&mut event_loop, args.tail.filter(|_| has_gpu), &mut outputs);
    event_loop.supervisor.finish(&mut outputs);
    if let Some(Err(error)) = event_loop.supervisor.status().filter(|_| has_gpu) {
        console::warn(format_args!("no GPU was recorded: {error}"));
    }
    let (summary, recorded) = outputs.finish();
    report(&args, &summary, recorded.as_deref(), json_path.as_deref());
    Ok(end.exit_code.map_or(1, |code| code as u8))
}

fn signal_status(signal: i32) -> u8 {
    128 + signal as u8
}

/// Whether there is a GPU to record, or may yet be.
fn check_driver(args: &Args, event_loop: &EventLoop) -> anyhow::Result<bool> {
    match event_loop.supervisor.status() {
        // A GPU that was asked for by name and is not there is the user's slip, and better mended before a long job.
        Some(Err(error)) if error.kind() == ErrorKind::InvalidRequest => Err(error.clone().into()),
        Some(Err(error)) => Ok(args.tolerate::<()>(Err(error.clone().into()))?.is_some()),
        _ => Ok(true),
    }
}

fn dated_name() -> PathBuf {
    jiff::Zoned::now().strftime("gpulse-%Y%m%d-%H%M%S.gpulse").to_string().into()
}

/// Samples for a while with no job. Returns any signal that cut that short.
fn linger(event_loop: &mut EventLoop, time: Option<Duration>, outputs: &mut Outputs) -> Option<i32> {
    event_loop.sample_until(clock::now().plus(clock::micros(time?)), outputs)
}

/// An error with the status that a shell gives for it.
fn unstartable(program: &OsString, error: &io::Error) -> anyhow::Error {
    let (status, hint) = match error.kind() {
        io::ErrorKind::NotFound => (127, "check its name and PATH"),
        _ => (126, "check that it is a program, and that you may run it"),
    };
    Exit(status, format!("cannot run {}: {error}\nhint: {hint}", program.display())).into()
}

/// Samples, and passes signals on, until the job's first process ends.
fn follow(child: &mut Child, event_loop: &mut EventLoop, outputs: &mut Outputs) -> JobEnd {
    let start = clock::now();
    let mut glances = GLANCES_US.iter().map(|&offset_us| start.plus(offset_us)).peekable();
    loop {
        if glances.next_if(|&time| time <= clock::now()).is_some() {
            event_loop.supervisor.tell(Command::Glance);
        }
        let deadline = outputs.tend().min(glances.peek().copied().unwrap_or(Time::MAX));
        if event_loop.step(None, deadline, outputs) {
            let signals = std::iter::from_fn(|| event_loop.signals.take());
            signals.filter(|signal| signal.number != libc::SIGCHLD).for_each(|signal| child.forward(signal));
            if let Some(end) = child.reap(|pid| event_loop.supervisor.owns(pid)) {
                return end;
            }
        }
    }
}

/// The job has run, so nothing here may change the exit status.
fn report(args: &Args, summary: &Summary, recorded: Option<&Path>, json_path: Option<&Path>) {
    if let Some(path) = json_path {
        let (json, if_taken) = (summary.to_json(), args.if_taken());
        let write = move |path: &Path| {
            let mut file = Destination::open(path, if_taken)?;
            outputs::mention_renaming(path, &file.path);
            file.writer.write_all(json.as_bytes()).with_context(|| anyhow!("cannot write {}", file.path.display()))
        };
        destination::without_stalling(path, write).unwrap_or_else(|error| console::warn(format_args!("{error:#}")));
    }
    if !args.quiet {
        let footer = recorded.map(|path| format!("\nRecorded in {0}. For charts: gpulse view {0}", path.display()));
        console::say(format_args!(
            "\n{}{}",
            summary.to_string().trim_end(),
            footer.map_or(String::new(), |text| format!("\n{text}"))
        ));
    }
}
