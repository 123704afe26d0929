//! Grid Engine's load sensor protocol, with the keys of the Open Grid Scheduler's GPU sensor.
//!
//! A sensor that exits between a request and its answer leaves `sge_execd` spinning, and a silent one has its last
//! values passed on as current. So every request is answered, from memory, whatever has become of the driver.

mod ecc;
mod keys;
mod readings;
mod requests;

use std::io::{self, Write};
use std::os::fd::AsFd;

use gpulse_core::{SECOND, Time};
pub(crate) use keys::METRICS;
use readings::Readings;
use requests::{Request, Requests};

use crate::isolation::Purpose;
use crate::session::EventLoop;
use crate::sys::Signals;
use crate::sys::stderr;
use crate::{Config, ErrorKind, WorkerCommand, clock};

/// How long the first answer waits for the driver to start. Grid Engine allows ten seconds for a `quit`.
const START_TIMEOUT_US: i64 = 8 * SECOND;
/// The same for a command that has no later answer to give.
const ONCE_TIMEOUT_US: i64 = 30 * SECOND;
/// How many GPUs `--complexes` provides for on a machine that has none, such as the master.
const USUAL_GPUS: u16 = 8;

/// What the sensor is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Answer the daemon's requests until it says `quit`.
    Serve,
    /// Print one report.
    Report,
    /// Print the rows for `qconf -Mc`: for this many GPUs, or else for those that are here.
    Complexes(Option<u16>),
}

pub(crate) fn run(task: Task, host: String, config: Config, worker: &WorkerCommand) -> anyhow::Result<()> {
    if let Task::Complexes(Some(count)) = task {
        return Ok(print(&keys::complexes(0..count))?);
    }
    let readings = Readings::new(&config);
    let mut event_loop = EventLoop::new(&Signals::stopping())?;
    event_loop.start_sampling(config, worker, Purpose::Service);
    let mut sensor = Sensor { event_loop, readings, host };
    if task == Task::Serve {
        return Ok(sensor.answer_requests()?);
    }
    sensor.wait_for_readings(clock::now().plus(ONCE_TIMEOUT_US));
    if let Some(Err(error)) = sensor.event_loop.status()
        && error.kind() == ErrorKind::InvalidRequest
    {
        return Err(error.clone().into());
    }
    sensor.mention_trouble();
    Ok(print(&if task == Task::Report { sensor.report() } else { sensor.complexes() })?)
}

/// Writes `text` in one call, since the daemon takes half a line for a line.
fn print(text: &str) -> io::Result<()> {
    // Rust's line buffer passes on at once, and whole, whatever ends with a newline.
    io::stdout().write_all(text.as_bytes())
}

struct Sensor {
    event_loop: EventLoop,
    readings: Readings,
    host: String,
}

impl Sensor {
    fn answer_requests(&mut self) -> io::Result<()> {
        let stdin = io::stdin();
        let mut requests = Requests::default();
        let mut buffer = [0; 512];
        let mut first_answer_by = Some(clock::now().plus(START_TIMEOUT_US));
        loop {
            if !self.event_loop.step(Some(stdin.as_fd()), Time::MAX, &mut self.readings) {
                continue;
            }
            if self.event_loop.signals.take().is_some() {
                return Ok(());
            }
            let length = match rustix::io::read(&stdin, &mut buffer) {
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => continue,
                Ok(0) | Err(_) => return Ok(()),
                Ok(length) => length,
            };
            for request in buffer[..length].iter().filter_map(|&byte| requests.push(byte)) {
                if request == Request::Quit {
                    return Ok(());
                }
                if let Some(deadline) = first_answer_by.take() {
                    self.wait_for_readings(deadline);
                    self.mention_trouble();
                }
                print(&self.report())?;
            }
        }
    }

    /// Samples until each GPU has been read once. A signal ends the wait, and stays pending.
    fn wait_for_readings(&mut self, deadline: Time) {
        self.event_loop
            .wait_until(deadline, &mut self.readings, |readings, status| readings.latest.is_complete(status));
    }

    fn mention_trouble(&self) {
        match self.event_loop.status() {
            None => stderr::warn("the GPU driver has not answered yet"),
            Some(Err(error)) => stderr::warn(error),
            Some(Ok(inventory)) if inventory.is_replay => stderr::warn("this is a replay, not a live GPU"),
            _ => {}
        }
    }

    fn report(&self) -> String {
        keys::report(&self.host, &self.readings, clock::anchor())
    }

    fn complexes(&self) -> String {
        let here: Vec<_> = self.readings.latest.whole_gpus().map(|gpu| gpu.info.index).collect();
        if here.is_empty() {
            stderr::warn(format_args!("these rows are for {USUAL_GPUS} GPUs\nhint: --complexes N gives them for N"));
            return keys::complexes(0..USUAL_GPUS);
        }
        keys::complexes(here)
    }
}
