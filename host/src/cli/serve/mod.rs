//! `gpulse serve`: a Prometheus exporter.
//!
//! This thread tends the workers and the signals, and keeps a [`State`] up to date. Another answers requests from
//! that, so nothing that the driver or the file system does can hold a scrape up.

mod address;
mod dcgm;
mod exposition;
mod http;
mod jobs;
mod native;
mod state;
mod tally;

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use address::Address;
use anyhow::Context;
use exposition::Page;
use gpulse_core::schedule::Grid;
use gpulse_core::{Metric, MetricSet, Record, SECOND, Sink, Time};
use http::{Response, Status};
use rustix::event::{PollFd, PollFlags};
use state::State;

use super::sampling::SamplingArgs;
use super::signals::Signals;
use super::{console, units};
use crate::sampler::Provenance;
use crate::supervisor::{Purpose, Supervisor};
use crate::{Config, Error, ErrorKind, Gpus, SourceKind, WorkerCommand, clock};

/// The port opens once there is something to show, or after this long.
const START_PATIENCE_US: i64 = SECOND;
const LONGEST_WINDOW: Duration = Duration::from_secs(3600);
const RELEASE: i32 = libc::SIGUSR1;
const RESUME: i32 = libc::SIGUSR2;

#[derive(Debug, clap::Args)]
#[command(after_help = "SIGUSR1 makes it let go of the driver, so that a GPU can be reset. SIGUSR2 makes it resume.")]
pub(super) struct Args {
    /// Where to listen; a bare port is on loopback, and :PORT on every interface
    #[arg(long, default_value = "127.0.0.1:9400", value_name = "HOST:PORT")]
    listen: Address,
    /// Whose names, units and labels to use
    #[arg(long, default_value = "gpulse")]
    names: Names,
    /// How far back the peak power looks; make it no shorter than the scrape interval
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = window)]
    window: Duration,
    /// Add series for each process, for up to N of them: those that hold the most memory [default N: 100]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "100")]
    processes: Option<usize>,
    /// Take the label hpc_job from here: a file for each GPU, named 0 or 2.1, with a job id on each line
    #[arg(long, env = "DCGM_HPC_JOB_MAPPING_DIR", value_name = "DIR")]
    hpc_job_mapping_dir: Option<PathBuf>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Names {
    /// Prometheus's conventions
    Gpulse,
    /// dcgm-exporter's, for existing dashboards
    Dcgm,
}

fn window(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_secs(1)..=LONGEST_WINDOW;
    Some(units::duration(text)?).filter(|window| allowed.contains(window)).ok_or("it must be from 1s to 1h".into())
}

impl Args {
    fn config(&self) -> Config {
        let mut config = Config { is_live: true, ..self.sampling.config(Gpus::All) };
        let mut wanted: MetricSet = config.metrics.iter().map(|&(metric, _)| metric).collect();
        // dcgm-exporter has the profiling metrics on by default, and its dashboard shows one.
        if self.names == Names::Dcgm && !self.sampling.names_metrics() {
            wanted = MetricSet::ALL;
        }
        wanted = if self.processes.is_some() { wanted | MetricSet::PROCESS } else { wanted - MetricSet::PROCESS };
        let period = |metric: Metric| config.metrics.iter().find(|(other, _)| *other == metric)?.1;
        config.metrics = wanted.iter().map(|metric| (metric, period(metric))).collect();
        config
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    let signals = Signals::catch(&[Signals::stopping(), vec![RELEASE, RESUME]].concat());
    let (signals, config) = (signals.context("cannot watch for signals")?, args.config());
    let mut exporter = Exporter {
        state: Arc::new(Mutex::new(State::new(&config, args.window))),
        supervisor: Some(Supervisor::start(config.clone(), worker.clone(), Purpose::Service)),
        config,
        complaint: None,
    };
    let jobs = args.hpc_job_mapping_dir.as_deref().map(jobs::Folder::new);
    exporter.wait_for_readings(clock::now().plus(START_PATIENCE_US))?;
    exporter.tidy(jobs.as_ref());
    listen(&args, Arc::clone(&exporter.state))?;

    let mut seconds = Grid::new(clock::now(), SECOND);
    loop {
        exporter.step(Some(&signals), seconds.next_tick())?;
        if seconds.poll(clock::now()).is_some() {
            exporter.tidy(jobs.as_ref());
        }
        match signals.take().map(|signal| signal.number) {
            None => {}
            Some(RELEASE) => exporter.release(),
            Some(RESUME) => exporter.resume(worker),
            Some(_) => return Ok(()),
        }
    }
}

/// A panic on one side leaves the state fit for the other.
fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Exporter {
    state: Arc<Mutex<State>>,
    /// `None` while the driver is released.
    supervisor: Option<Supervisor>,
    config: Config,
    /// Why there is no GPU, as last told.
    complaint: Option<Error>,
}

impl Exporter {
    fn wait_for_readings(&mut self, deadline: Time) -> Result<(), Error> {
        while clock::now() < deadline
            && !lock(&self.state).present.is_complete(self.supervisor.as_ref().and_then(Supervisor::status))
        {
            self.step(None, deadline)?;
        }
        Ok(())
    }

    /// Samples until something happens, a signal waits or `deadline` comes.
    fn step(&mut self, signals: Option<&Signals>, deadline: Time) -> Result<(), Error> {
        let signals = signals.map(AsFd::as_fd);
        let Some(supervisor) = &mut self.supervisor else {
            let readable = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
            clock::wait(signals.map(readable).as_mut_slice(), deadline);
            return Ok(());
        };
        supervisor.step(signals.as_slice(), deadline, &mut |record: Record<'_>| {
            if let Record::Event(event) = &record {
                console::mention(event);
            }
            lock(&self.state).record(record);
        });
        let failure = supervisor.status().and_then(|status| status.as_ref().err());
        if failure != self.complaint.as_ref() {
            self.complaint = failure.cloned();
            self.complain()?;
        }
        Ok(())
    }

    /// A driver may yet come, but a GPU that was misnamed or a file that cannot be replayed will not.
    fn complain(&self) -> Result<(), Error> {
        let Some(error) = &self.complaint else { return Ok(()) };
        let is_final = error.kind() == ErrorKind::InvalidRequest || matches!(self.config.source, SourceKind::Replay(_));
        if is_final && lock(&self.state).present.gpus.is_empty() {
            return Err(error.clone());
        }
        console::warn(format_args!("still looking for a GPU: {error}"));
        Ok(())
    }

    fn tidy(&self, folder: Option<&jobs::Folder>) {
        let jobs = folder.map(jobs::Folder::read).unwrap_or_default();
        let mut state = lock(&self.state);
        state.jobs = jobs;
        state.present.forget_stale_processes(clock::now());
    }

    fn release(&mut self) {
        // The workers end and are reaped here, so whoever sees that it is released may go ahead.
        if self.supervisor.take().map(drop).is_some() {
            lock(&self.state).release();
            console::say("gpulse: the driver is released; send SIGUSR2 to resume");
        }
    }

    fn resume(&mut self, worker: &WorkerCommand) {
        if self.supervisor.is_none() {
            self.supervisor = Some(Supervisor::start(self.config.clone(), worker.clone(), Purpose::Service));
            lock(&self.state).is_released = false;
            console::say("gpulse: sampling resumes");
        }
    }
}

/// Opens the port, and starts the thread that answers on it.
fn listen(args: &Args, state: Arc<Mutex<State>>) -> anyhow::Result<()> {
    let listener = args.listen.bind()?;
    let address = listener.local_addr()?;
    let what = if matches!(args.config().source, SourceKind::Replay(_)) { "a replay, not a live GPU, " } else { "" };
    let site = Site { state, names: args.names, most_processes: args.processes, host: Provenance::here().host };
    let serve = move || http::serve(&listener, |path| site.answer(path));
    std::thread::Builder::new().name("gpulse-http".into()).spawn(serve).context("cannot start a thread")?;
    console::say(format_args!("gpulse: serving {what}on http://{address}/metrics"));
    Ok(())
}

struct Site {
    state: Arc<Mutex<State>>,
    names: Names,
    most_processes: Option<usize>,
    host: String,
}

impl Site {
    fn answer(&self, path: &str) -> Response {
        match path {
            "/metrics" => Response { status: Status::OK, content_type: exposition::CONTENT_TYPE, body: self.metrics() },
            "/health" => {
                let (is_well, text) = lock(&self.state).health(clock::now());
                Response::text(if is_well { Status::OK } else { Status::UNAVAILABLE }, text)
            }
            _ => {
                let status = if path == "/" { Status::OK } else { Status::NOT_FOUND };
                Response::text(status, "gpulse serves /metrics and /health.\n".into())
            }
        }
    }

    fn metrics(&self) -> String {
        let (state, now) = (lock(&self.state), clock::now());
        let mut page = Page::new(state.present.is_replay);
        let native = native::Writer::new(&state, now);
        match self.names {
            Names::Gpulse => native.readings(&mut page),
            Names::Dcgm => dcgm::write(&state, &self.host, now, &mut page),
        }
        native.additions(&mut page);
        if let Some(most) = self.most_processes {
            native.processes(most, &mut page);
        }
        page.finish()
    }
}
