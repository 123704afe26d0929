//! The Prometheus exporter.
//!
//! This thread watches the workers and the signals, and keeps a [`State`] up to date. Another answers requests from
//! that, so nothing that the driver or the file system does can hold a scrape up.

mod address;
mod counters;
mod dcgm;
mod exposition;
mod http;
mod jobs;
mod native;
mod state;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use address::Address;
use anyhow::Context;
use exposition::Page;
use gpulse_core::schedule::Grid;
use gpulse_core::{Record, SECOND, Sink, Tee, Time};
use http::{Response, Status};
use state::State;

use crate::isolation::Purpose;
use crate::sampler::Provenance;
use crate::session::EventLoop;
use crate::sys::Signals;
use crate::sys::stderr::EventWarnings;
use crate::sys::{lock, stderr};
use crate::{Config, Error, ErrorKind, Session, SourceKind, WorkerCommand, clock};

/// Requests are answered once there is something to show, or after this long.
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

/// Where the exporter records what it serves.
pub(crate) trait Recording: Sink {
    /// Called after each wake-up, for what needs the sampler's help.
    fn tend(&mut self, event_loop: &mut EventLoop);
}

/// Serves until it is told to stop, and hands the recording back.
///
/// That is opened only once the port is ours, so that a service which fails again and again rotates no file away.
pub(crate) fn run<R: Recording>(
    options: &Options,
    config: Config,
    worker: &WorkerCommand,
    open_recording: impl FnOnce() -> anyhow::Result<Option<R>>,
) -> anyhow::Result<Option<R>> {
    let mut exporter = Exporter {
        event_loop: EventLoop::new(&[Signals::stopping(), vec![RELEASE, RESUME]].concat())?,
        state: SharedState(Arc::new(Mutex::new(State::new(&config, options.window)))),
        config,
        last_failure: None,
    };
    exporter.event_loop.start_sampling(exporter.config.clone(), worker, Purpose::Service);
    let jobs = options.job_folder.as_deref().map(jobs::Folder::new);
    let start_deadline = clock::now().plus(START_TIMEOUT_US);
    exporter.event_loop.wait_for_driver(start_deadline);
    exporter.check_status()?;
    let listener = options.address.bind()?;
    let mut session = Session::new(None, Tee(exporter.state.clone(), open_recording()?));
    exporter.wait_for_readings(start_deadline, &mut session)?;
    exporter.refresh(jobs.as_ref());
    listen(listener, options, &exporter.config, Arc::clone(&exporter.state.0))?;

    let mut seconds = Grid::new(clock::now(), SECOND);
    loop {
        exporter.step(seconds.next_tick(), &mut session)?;
        if seconds.poll(clock::now()).is_some() {
            exporter.refresh(jobs.as_ref());
        }
        if let Tee(_, Some(recording)) = session.outputs() {
            recording.tend(&mut exporter.event_loop);
        }
        match exporter.event_loop.signals.take().map(|signal| signal.number) {
            None => {}
            Some(RELEASE) => exporter.release(),
            Some(RESUME) => exporter.resume(worker),
            Some(_) => break,
        }
    }
    if let Tee(_, Some(_)) = session.outputs() {
        exporter.event_loop.finish_sampling(&mut session);
    }
    let Tee(_, recording) = session.close();
    Ok(recording)
}

/// The state, locked for one record at a time so that a scrape never waits long.
#[derive(Clone)]
struct SharedState(Arc<Mutex<State>>);

impl Sink for SharedState {
    fn record(&mut self, record: Record<'_>) {
        EventWarnings.record(record);
        lock(&self.0).record(record);
    }
}

struct Exporter {
    event_loop: EventLoop,
    state: SharedState,
    config: Config,
    /// Why there is no GPU, as last told.
    last_failure: Option<Error>,
}

impl Exporter {
    fn wait_for_readings(&mut self, deadline: Time, sink: &mut impl Sink) -> Result<(), Error> {
        self.event_loop.catch_up(sink);
        self.event_loop.wait_until(deadline, sink, |_, status| lock(&self.state.0).latest.is_complete(status));
        self.check_status()
    }

    /// Samples until something happens, a signal waits or `deadline` comes.
    fn step(&mut self, deadline: Time, sink: &mut impl Sink) -> Result<(), Error> {
        self.event_loop.step(None, deadline, sink);
        self.check_status()
    }

    /// Tells of a new failure. A driver may yet come, but a misnamed GPU or a file that cannot be replayed will not.
    fn check_status(&mut self) -> Result<(), Error> {
        let failure = self.event_loop.status().and_then(|status| status.as_ref().err());
        if failure == self.last_failure.as_ref() {
            return Ok(());
        }
        self.last_failure = failure.cloned();
        let Some(error) = failure else { return Ok(()) };
        let is_final = error.kind() == ErrorKind::InvalidRequest || matches!(self.config.source, SourceKind::Replay(_));
        if is_final && lock(&self.state.0).latest.gpus.is_empty() {
            return Err(error.clone());
        }
        stderr::warn(format_args!("still looking for a GPU: {error}"));
        Ok(())
    }

    fn refresh(&self, folder: Option<&jobs::Folder>) {
        let jobs = folder.map(jobs::Folder::read).unwrap_or_default();
        let mut state = lock(&self.state.0);
        state.jobs = jobs;
        state.latest.forget_stale_processes(clock::now());
    }

    fn release(&mut self) {
        if self.event_loop.is_started() {
            // The workers end and are reaped here, so whoever sees that it is released may go ahead.
            self.event_loop.stop_sampling();
            lock(&self.state.0).release();
            stderr::say("gpulse: the driver is released; send SIGUSR2 to resume");
        }
    }

    fn resume(&mut self, worker: &WorkerCommand) {
        if !self.event_loop.is_started() {
            self.event_loop.start_sampling(self.config.clone(), worker, Purpose::Service);
            lock(&self.state.0).is_released = false;
            stderr::say("gpulse: sampling resumes");
        }
    }
}

/// Starts the thread that answers on the port.
fn listen(listener: TcpListener, options: &Options, config: &Config, state: Arc<Mutex<State>>) -> anyhow::Result<()> {
    let address = listener.local_addr()?;
    let what = if matches!(config.source, SourceKind::Replay(_)) { "a replay, not a live GPU, " } else { "" };
    let routes =
        Routes { state, names: options.names, most_processes: options.most_processes, host: Provenance::here().host };
    let serve = move || http::serve(&listener, |path| routes.answer(path));
    std::thread::Builder::new().name("gpulse-http".into()).spawn(serve).context("cannot start a thread")?;
    stderr::say(format_args!("gpulse: serving {what}on http://{address}/metrics"));
    Ok(())
}

struct Routes {
    state: Arc<Mutex<State>>,
    names: Names,
    most_processes: Option<usize>,
    host: String,
}

impl Routes {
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
        let state = lock(&self.state);
        let now = clock::now();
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
