//! `gpulse load-sensor`: Grid Engine's load sensor protocol, with the keys of the Open Grid Scheduler's GPU sensor.
//!
//! A sensor that exits between a request and its answer leaves `sge_execd` spinning, and a silent one has its last
//! values passed on as current. So every request is answered, from memory, whatever has become of the driver.

mod ecc;
mod keys;
mod requests;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use gpulse_core::{Record, SECOND, Sink, Time};
use requests::{Request, Requests};

use super::console;
use super::present::Present;
use super::sampling::SamplingArgs;
use super::session::Session;
use super::signals::Signals;
use crate::sampler::Provenance;
use crate::supervisor::Purpose;
use crate::{Config, ErrorKind, Gpus, WorkerCommand, clock};

/// How long the first answer waits for the driver to start. Grid Engine allows ten seconds for a `quit`.
const START_PATIENCE_US: i64 = 8 * SECOND;
/// The same for a command that has no later answer to give.
const ONCE_PATIENCE_US: i64 = 30 * SECOND;
/// How many GPUs `--complexes` provides for on a machine that has none, such as the master.
const USUAL_GPUS: u16 = 8;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Print one report and exit
    #[arg(long)]
    once: bool,
    /// Print the rows for `qconf -Mc`: for this many GPUs, or else for those that are here
    #[arg(long, conflicts_with = "once", value_name = "GPUS", value_parser = clap::value_parser!(u16).range(1..=100))]
    complexes: Option<Option<u16>>,
    /// The execution host's name, as the master knows it [default: $HOST, or else the machine's name]
    #[arg(long, env = "GPULSE_HOST", value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    sampling: SamplingArgs,
}

impl Args {
    fn config(&self) -> Config {
        let mut config = Config { is_live: true, ..self.sampling.config(Gpus::All) };
        if !self.sampling.names_metrics() {
            // All are cheap, and a GPU that has just recovered should not have half its keys.
            let period = config.interval.unwrap_or(Duration::from_secs(1));
            config.metrics = keys::METRICS.iter().map(|metric| (metric, Some(period))).collect();
        }
        config
    }

    fn host(&self) -> String {
        let mut given = self.host.clone().into_iter().chain(std::env::var("HOST"));
        given.find(|name| !name.is_empty()).unwrap_or_else(|| Provenance::here().host)
    }
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    if let Some(Some(count)) = args.complexes {
        return Ok(print(&keys::complexes(0..count))?);
    }
    let config = args.config();
    let readings = Readings { present: Present::new(&config), ecc: ecc::History::default() };
    let session = Session::start(config, worker, Purpose::Service, &Signals::stopping())?;
    let mut sensor = Sensor { session, readings, host: args.host() };
    if !args.once && args.complexes.is_none() {
        return Ok(sensor.answer_requests()?);
    }
    sensor.wait_for_readings(clock::now().plus(ONCE_PATIENCE_US));
    if let Some(Err(error)) = sensor.session.supervisor.status()
        && error.kind() == ErrorKind::InvalidRequest
    {
        return Err(error.clone().into());
    }
    sensor.mention_trouble();
    Ok(print(&if args.once { sensor.report() } else { sensor.complexes() })?)
}

/// Writes `text` in one call, since the daemon takes half a line for a line.
fn print(text: &str) -> io::Result<()> {
    // Rust's line buffer passes on at once, and whole, whatever ends with a newline.
    io::stdout().write_all(text.as_bytes())
}

struct Sensor {
    session: Session,
    readings: Readings,
    host: String,
}

impl Sensor {
    fn answer_requests(&mut self) -> io::Result<()> {
        let (stdin, mut requests, mut buffer) = (io::stdin(), Requests::default(), [0; 512]);
        let mut first_answer_by = Some(clock::now().plus(START_PATIENCE_US));
        loop {
            if !self.session.step(Some(stdin.as_fd()), Time::MAX, &mut self.readings) {
                continue;
            }
            if self.session.signals.take().is_some() {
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
        while !self.readings.present.is_complete(self.session.supervisor.status()) && clock::now() < deadline {
            if self.session.step(None, deadline, &mut self.readings) {
                return;
            }
        }
    }

    fn mention_trouble(&self) {
        match self.session.supervisor.status() {
            None => console::warn("the GPU driver has not answered yet"),
            Some(Err(error)) => console::warn(error),
            Some(Ok(inventory)) if inventory.is_replay => console::warn("this is a replay, not a live GPU"),
            _ => {}
        }
    }

    fn report(&self) -> String {
        keys::report(&self.host, &self.readings, clock::anchor())
    }

    fn complexes(&self) -> String {
        let here: Vec<_> = self.readings.present.whole_gpus().map(|gpu| gpu.info.index).collect();
        if here.is_empty() {
            console::warn(format_args!("these rows are for {USUAL_GPUS} GPUs\nhint: --complexes N gives them for N"));
            return keys::complexes(0..USUAL_GPUS);
        }
        keys::complexes(here)
    }
}

struct Readings {
    present: Present,
    ecc: ecc::History,
}

impl Sink for Readings {
    fn record(&mut self, record: Record<'_>) {
        self.present.record(record);
        match record {
            Record::Event(event) => console::mention(&event),
            Record::Sample(sample) => {
                self.ecc.note(&self.present.gpus[&sample.series.gpu].info, &sample, clock::anchor);
            }
            _ => {}
        }
    }
}
