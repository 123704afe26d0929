//! `gpulse record`.

mod screen;
mod table;

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use gpulse_core::{Tee, Time};
use screen::{Format, Screen};

use super::console::Usage;
use super::destination::{self, IfTaken};
use super::rotation::{RotatingFiles, RotationArgs};
use super::sampling::SamplingArgs;
use super::units;
use crate::isolation::Purpose;
use crate::job::{AttachedTree, TrackedJob};
use crate::sampler::Provenance;
use crate::session::EventLoop;
use crate::sys::stderr::EventWarnings;
use crate::sys::{Signals, procfs};
use crate::{Config, Gpus, Session, Visibility, WorkerCommand, clock};

#[derive(Debug, clap::Args)]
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
    #[command(flatten)]
    rotation: RotationArgs,
    #[command(flatten)]
    sampling: SamplingArgs,
}

impl Args {
    fn check(&self) -> Result<(), Usage> {
        let is_to_stdout = self.output.as_deref() == Some(Path::new("-"));
        if is_to_stdout
            && (self.format.is_some() || self.rotation.rotation().is_some() || std::io::stdout().is_terminal())
        {
            return Err(Usage("-o - needs a pipe or a file to itself, and cannot rotate\nhint: give -o a name".into()));
        }
        Ok(())
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    args.check()?;
    let path = args.output.as_ref().map(|path| destination::expand(path, &Provenance::here())).transpose()?;
    let format = args.format.or(path.is_none().then_some(Format::Table));
    let no_such = |pid| anyhow!("there is no process {pid}\nhint: to start a job, use gpulse run -- COMMAND");
    let tree = args.pid.map(|pid| AttachedTree::find(pid).ok_or_else(|| no_such(pid))).transpose()?;
    let visibility = tree.as_ref().map_or_else(Visibility::from_env, AttachedTree::visibility);
    let job = tree.map(TrackedJob::attached);
    let config = Config { is_live: format.is_some(), ..args.sampling.config(Gpus::Visible(visibility)) };
    let screen = format.map(|format| Screen::new(format, &config, args.sampling.names_metrics()));

    let mut event_loop = EventLoop::new(&Signals::stopping())?;
    event_loop.start_sampling(config, worker, Purpose::Job);
    event_loop.inventory()?;
    let end = args.duration.map_or(Time::MAX, |duration| clock::now().plus(clock::micros(duration)));
    let if_taken = if args.force { IfTaken::OverwriteOrRefuse } else { IfTaken::Refuse };
    let files = path.map(|path| RotatingFiles::create(path, if_taken, args.rotation.rotation())).transpose()?;
    // A job that is running already cannot be told where to send its marks.
    let mut session = Session::new(None, Tee(EventWarnings, Tee(files, screen)));
    if let Some(job) = job {
        session.start_job(job);
    }
    event_loop.catch_up(&mut session);

    sample(&mut event_loop, &mut session, args.pid, end);
    if let Some(usage) = session.attached_tree().map(|tree| tree.usage()) {
        let sensor_settles = session.end_job_with(usage);
        event_loop.sample_until(sensor_settles, &mut session);
    }
    event_loop.finish_sampling(&mut session);
    let Tee(_, Tee(files, screen)) = session.close();
    files.map_or(Ok(()), |files| files.current.finish().map(drop))?;
    Ok(screen.map_or(Ok(()), Screen::finish)?)
}

type Outputs = Tee<EventWarnings, Tee<Option<RotatingFiles>, Option<Screen>>>;

/// Samples until there is a reason to stop.
fn sample(event_loop: &mut EventLoop, session: &mut Session<Outputs>, pid: Option<u32>, end: Time) {
    let exit = pid.and_then(procfs::exit_descriptor);
    while clock::now() < end && !event_loop.is_done() {
        let deadline = session.attached_tree().map_or(end, |tree| tree.next_refresh().min(end));
        let is_woken = event_loop.step(exit.as_ref().map(AsFd::as_fd), deadline, session);
        let is_signalled = is_woken && event_loop.signals.take().is_some();
        if is_signalled || session.attached_tree().is_some_and(|tree| tree.has_ended(is_woken)) {
            return;
        }
        let Tee(_, Tee(files, screen)) = session.outputs();
        if files.as_ref().is_some_and(|files| files.current.has_no_reader())
            || screen.as_ref().is_some_and(Screen::has_failed)
        {
            return;
        }
        if let Some(files) = files {
            files.rotate_if_due(event_loop);
        }
    }
}
