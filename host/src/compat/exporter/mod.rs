//! The Prometheus exporter.
//!
//! This thread watches the workers and the signals, and keeps a [`State`] up to date. Another answers requests from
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
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use address::Address;
use anyhow::Context;
use exposition::Page;
use gpulse_core::schedule::Grid;
use gpulse_core::{Record, SECOND, Sink, Time};
use http::{Response, Status};
use rustix::event::{PollFd, PollFlags};
use state::State;

use crate::isolation::{Purpose, Supervisor};
use crate::sampler::Provenance;
use crate::sys::Signals;
use crate::sys::{lock, stderr};
use crate::{Config, Error, ErrorKind, SourceKind, WorkerCommand, clock};

/// The port opens once there is something to show, or after this long.
const START_TIMEOUT_US: i64 = SECOND;
const RELEASE: i32 = libc::SIGUSR1;
const RESUME: i32 = libc::SIGUSR2;

/// What to serve, and where.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) address: Address,
    pub(crate) names: Names,
    /// How far back the peak power looks.
    pub(crate) window: Duration,
    /// For how many processes there are series, if for any.
    pub(crate) most_processes: Option<usize>,
    /// Where the scheduler says which jobs have each GPU.
    pub(crate) job_folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Names {
    /// Prometheus's conventions
    Gpulse,
    /// dcgm-exporter's, for existing dashboards
    Dcgm,
}

pub(crate) fn run(options: &Options, config: Config, worker: &WorkerCommand) -> anyhow::Result<()> {
    let signals = Signals::catch(&[Signals::stopping(), vec![RELEASE, RESUME]].concat());
    let signals = signals.context("cannot watch for signals")?;
    let mut exporter = Exporter {
        state: Arc::new(Mutex::new(State::new(&config, options.window))),
        supervisor: Some(Supervisor::start(config.clone(), worker.clone(), Purpose::Service)),
        config,
        complaint: None,
    };
    let jobs = options.job_folder.as_deref().map(jobs::Folder::new);
    exporter.wait_for_readings(clock::now().plus(START_TIMEOUT_US))?;
    exporter.tidy(jobs.as_ref());
    listen(options, &exporter.config, Arc::clone(&exporter.state))?;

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
            && !lock(&self.state).latest.is_complete(self.supervisor.as_ref().and_then(Supervisor::status))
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
                stderr::mention(event);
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
        if is_final && lock(&self.state).latest.gpus.is_empty() {
            return Err(error.clone());
        }
        stderr::warn(format_args!("still looking for a GPU: {error}"));
        Ok(())
    }

    fn tidy(&self, folder: Option<&jobs::Folder>) {
        let jobs = folder.map(jobs::Folder::read).unwrap_or_default();
        let mut state = lock(&self.state);
        state.jobs = jobs;
        state.latest.forget_stale_processes(clock::now());
    }

    fn release(&mut self) {
        // The workers end and are reaped here, so whoever sees that it is released may go ahead.
        if self.supervisor.take().map(drop).is_some() {
            lock(&self.state).release();
            stderr::say("gpulse: the driver is released; send SIGUSR2 to resume");
        }
    }

    fn resume(&mut self, worker: &WorkerCommand) {
        if self.supervisor.is_none() {
            self.supervisor = Some(Supervisor::start(self.config.clone(), worker.clone(), Purpose::Service));
            lock(&self.state).is_released = false;
            stderr::say("gpulse: sampling resumes");
        }
    }
}

/// Opens the port, and starts the thread that answers on it.
fn listen(options: &Options, config: &Config, state: Arc<Mutex<State>>) -> anyhow::Result<()> {
    let listener = options.address.bind()?;
    let address = listener.local_addr()?;
    let what = if matches!(config.source, SourceKind::Replay(_)) { "a replay, not a live GPU, " } else { "" };
    let site =
        Site { state, names: options.names, most_processes: options.most_processes, host: Provenance::here().host };
    let serve = move || http::serve(&listener, |path| site.answer(path));
    std::thread::Builder::new().name("gpulse-http".into()).spawn(serve).context("cannot start a thread")?;
    stderr::say(format_args!("gpulse: serving {what}on http://{address}/metrics"));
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
        let mut page = Page::new(state.latest.is_replay);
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
