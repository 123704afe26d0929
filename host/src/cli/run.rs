//! `gpulse run`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use gpulse_core::{JobEnd, MILLISECOND, Record, Sink, Tee, Time};
use gpulse_report::{Summarizer, Summary, printable};

use super::console::{self, Exit, Usage};
use super::destination::{self, Destination, IfTaken};
use super::recording::RecordingFile;
use super::sampling::SamplingArgs;
use super::{files, units};
use crate::isolation::Purpose;
use crate::job::{Child, Launcher, TrackedJob};
use crate::marks::Collector;
use crate::sampler::{Command, Provenance};
use crate::session::{DRIVER_TIMEOUT_US, EventLoop};
use crate::sys::Signals;
use crate::{Config, ErrorKind, Gpus, Session, Visibility, WorkerCommand, clock};

/// When to look for the job's processes besides each second, so that those of a short job are seen too.
const EARLY_READS_US: [i64; 4] = [50 * MILLISECOND, 150 * MILLISECOND, 350 * MILLISECOND, 650 * MILLISECOND];
/// No program opens a GPU and runs a kernel in less, so the power sensor has nothing more to show of a shorter job.
const SHORTEST_GPU_JOB_US: i64 = 10 * MILLISECOND;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The recording; %j is the job's id, %h the host, %r the rank [default: gpulse-DATE-TIME.gpulse]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A label for this run, which `gpulse compare` shows
    #[arg(long, value_parser = run_name)]
    name: Option<String>,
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
    #[command(flatten)]
    detail: super::report::Detail,
    /// The job
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

const MAX_NAME_CHARS: usize = 200;

fn run_name(text: &str) -> Result<String, String> {
    match text.trim().chars().count() {
        1..=MAX_NAME_CHARS => Ok(printable(text.trim()).to_string()),
        _ => Err(format!("expected 1 to {MAX_NAME_CHARS} characters")),
    }
}

impl Args {
    /// What to sample. Unless the metrics are named, that includes GPM: it tells a busy GPU from a full one.
    fn config(&self) -> Config {
        let config = self.sampling.config(Gpus::Visible(Visibility::from_env()));
        if self.sampling.names_metrics() { config } else { config.with_optional_gpm() }
    }

    fn if_taken(&self) -> IfTaken {
        if self.force { IfTaken::OverwriteOrNumber } else { IfTaken::Number }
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
    let path = expand(&args.output)?;
    let json_path = expand(&args.json)?;
    if path.is_some() && path == json_path {
        return Err(Usage("-o and --json name the same file\nhint: give each its own".into()).into());
    }

    let mut event_loop = EventLoop::new(&Signals::for_a_parent())?;
    event_loop.start_sampling(args.config(), worker, Purpose::Job);
    let launcher = Launcher::new(worker);
    let deadline = if args.require_gpu { Time::MAX } else { clock::now().plus(DRIVER_TIMEOUT_US) };
    if let Some(signal) = event_loop.wait_for_driver(deadline) {
        return Ok(signal_status(signal));
    }
    let has_gpu = check_driver(&args, &event_loop)?;

    let if_taken = args.if_taken();
    let create = |path: PathBuf| {
        let file = destination::without_stalling(&path, move |path| open(path, if_taken));
        args.tolerate(file.and_then(|file| Ok(RecordingFile::new(file)?)))
    };
    let writes_stdout = [&path, &json_path].into_iter().flatten().any(|path| destination::is_stdout(path));
    let file = path.or_else(|| has_gpu.then(dated_name)).map(create).transpose()?.flatten();
    let marks =
        Collector::new().inspect_err(|error| console::warn(format_args!("phase marks will be ignored: {error}")));
    let session = Session::new(
        marks.ok().map(|marks| marks.with_sysfs(args.config().sysfs)),
        Tee(file, Summarizer::new(files::summary_options())),
    );
    let mut run = Run { event_loop, session, has_gpu };
    // The recording says where it is from, even if the driver never answers.
    let inventory = run.event_loop.status().cloned().and_then(Result::ok).unwrap_or_default();
    run.session.record(Record::Origin(provenance.origin(&inventory)));
    run.event_loop.catch_up(&mut run.session);
    if let Some(signal) = run.sample_until(after(args.lead)) {
        run.discard();
        return Ok(signal_status(signal));
    }

    let start = clock::now();
    let mut child = match launcher.start(&args.command, run.session.environment(), &run.event_loop.signals) {
        Ok(child) => child,
        Err(error) => {
            run.discard();
            return Err(unstartable(&args.command[0], &error));
        }
    };
    release_streams(writes_stdout).ok();
    run.session
        .start_job(TrackedJob::started(start, &child, &args.command).named(args.name.as_deref().unwrap_or_default()));
    let end = run.follow(&mut child);
    let may_have_used_a_gpu = clock::now().since(start) >= SHORTEST_GPU_JOB_US;
    let sensor_settles = run.session.end_job_with(end);
    let tail_ends = after(args.tail);
    run.sample_until(if may_have_used_a_gpu { tail_ends.max(sensor_settles) } else { tail_ends });
    let (summary, recorded) = run.finish();
    report(&args, &summary, recorded.as_deref(), json_path.as_deref());
    Ok(end.exit_code.map_or(1, |code| code as u8))
}

/// Leaves stdin and stdout to the job, so that the other end of a pipe sees when the job closes it.
fn release_streams(keeps_stdout: bool) -> io::Result<()> {
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    if !keeps_stdout {
        rustix::stdio::dup2_stdout(&nothing)?;
    }
    Ok(())
}

fn after(time: Option<Duration>) -> Time {
    clock::now().plus(time.map_or(0, clock::micros))
}

fn signal_status(signal: i32) -> u8 {
    128 + signal as u8
}

/// Whether there is a GPU to record, or may yet be.
fn check_driver(args: &Args, event_loop: &EventLoop) -> anyhow::Result<bool> {
    match event_loop.status() {
        // A GPU that was asked for by name and is not there is the user's slip, and better mended before a long job.
        Some(Err(error)) if error.kind() == ErrorKind::InvalidRequest => Err(error.clone().into()),
        Some(Err(error)) => Ok(args.tolerate::<()>(Err(error.clone().into()))?.is_some()),
        _ => Ok(true),
    }
}

fn dated_name() -> PathBuf {
    jiff::Zoned::now().strftime("gpulse-%Y%m%d-%H%M%S.gpulse").to_string().into()
}

/// An error with the status that a shell gives for it.
fn unstartable(program: &OsString, error: &io::Error) -> anyhow::Error {
    let (status, hint) = match error.kind() {
        io::ErrorKind::NotFound => (127, "check its name and PATH"),
        _ => (126, "check that it is a program, and that you may run it"),
    };
    Exit(status, format!("cannot run {}: {error}\nhint: {hint}", program.display())).into()
}

struct Run {
    event_loop: EventLoop,
    session: Session<Tee<Option<RecordingFile>, Summarizer>>,
    /// Whether there is a GPU to record, or may yet be.
    has_gpu: bool,
}

impl Run {
    /// Samples with no job running, if there is a GPU. Returns any signal that cut that short.
    fn sample_until(&mut self, deadline: Time) -> Option<i32> {
        self.has_gpu.then(|| self.event_loop.sample_until(deadline, &mut self.session))?
    }

    /// Samples, and passes signals on, until the job's first process ends.
    fn follow(&mut self, child: &mut Child) -> JobEnd {
        let Self { event_loop, session, .. } = self;
        let start = clock::now();
        let mut early_reads = EARLY_READS_US.iter().map(|&offset_us| start.plus(offset_us)).peekable();
        loop {
            if early_reads.next_if(|&time| time <= clock::now()).is_some() {
                event_loop.tell(Command::ReadMemory);
            }
            let deadline = session.poll().min(early_reads.peek().copied().unwrap_or(Time::MAX));
            if event_loop.step(None, deadline, session) {
                let signals = std::iter::from_fn(|| event_loop.signals.take());
                signals.filter(|signal| signal.number != libc::SIGCHLD).for_each(|signal| child.forward(signal));
                if let Some(end) = child.reap(|pid| event_loop.is_worker(pid)) {
                    return end;
                }
            }
        }
    }

    /// Gives up before the job has started, and removes its recording.
    fn discard(mut self) {
        if let Tee(Some(RecordingFile { path, .. }), _) = self.session.outputs()
            && path.symlink_metadata().is_ok_and(|found| found.is_file())
            && path != Path::new("-")
        {
            std::fs::remove_file(path).ok();
        }
    }

    /// Ends the stream. Returns the report, and the recording's path if that is whole.
    fn finish(mut self) -> (Summary, Option<PathBuf>) {
        self.event_loop.finish_sampling(&mut self.session);
        if let Some(Err(error)) = self.event_loop.status().filter(|_| self.has_gpu) {
            console::warn(format_args!("no GPU was recorded: {error}"));
        }
        let Tee(file, summarizer) = self.session.close();
        let has_warned = file.as_ref().is_some_and(|file| file.is_failing && !file.has_no_reader());
        let recorded = file.map(RecordingFile::finish).transpose();
        if let (Err(error), false) = (&recorded, has_warned) {
            console::warn(format_args!("{error:#}"));
        }
        (summarizer.finish(), recorded.ok().flatten())
    }
}

/// Opens a file, and says so if it has got another name.
fn open(path: &Path, if_taken: IfTaken) -> anyhow::Result<Destination> {
    let file = Destination::open(path, if_taken)?;
    if file.path != path {
        let (asked, taken) = (path.display(), file.path.display());
        console::say(match if_taken {
            IfTaken::Number => format!("gpulse: {asked} exists, so writing {taken} (--force overwrites)"),
            _ => format!("gpulse: another gpulse is writing {asked}, so writing {taken} (%r in a name is the rank)"),
        });
    }
    Ok(file)
}

/// The job has run, so nothing here may change the exit status.
fn report(args: &Args, summary: &Summary, recorded: Option<&Path>, json_path: Option<&Path>) {
    if let Some(path) = json_path {
        let json = summary.to_json();
        let if_taken = args.if_taken();
        let write = move |path: &Path| {
            let mut file = open(path, if_taken)?;
            file.writer.write_all(json.as_bytes()).with_context(|| anyhow!("cannot write {}", file.path.display()))
        };
        destination::without_stalling(path, write).unwrap_or_else(|error| console::warn(format_args!("{error:#}")));
    }
    if !args.quiet {
        let footer = recorded.map(|path| format!("\nRecorded in {0}. For charts: gpulse view {0}", path.display()));
        console::say(format_args!(
            "\n{}{}",
            args.detail.text(summary).trim_end(),
            footer.map_or(String::new(), |text| format!("\n{text}"))
        ));
    }
}
