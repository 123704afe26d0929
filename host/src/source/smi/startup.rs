//! The first queries to `nvidia-smi`: which GPUs there are, and which fields this driver has for them.

use std::io::ErrorKind;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use gpulse_core::{Metric, MetricSet, Record, Sample, Time};
use gpulse_parsers::line::{Dialect, Field, Heading, Notice};
use gpulse_parsers::log::{LogOptions, LogParser};

use super::child::{Child, ChildEvent};
use crate::clock;
use crate::source::{GpuIdentity, Unavailable};

/// Of two names for a field, this has the one that old drivers know too.
const FIELDS: &[&str] = &[
    "index",
    "uuid",
    "name",
    "pci.bus_id",
    "driver_version",
    "utilization.gpu",
    "utilization.memory",
    "utilization.encoder",
    "utilization.decoder",
    "power.draw",
    "enforced.power.limit",
    "memory.used",
    "memory.free",
    "memory.total",
    "memory.reserved",
    "temperature.gpu",
    "temperature.memory",
    "clocks.sm",
    "clocks.mem",
    "clocks.gr",
    "clocks.max.sm",
    "clocks.max.mem",
    "clocks.max.gr",
    "clocks_throttle_reasons.active",
    "pstate",
    "fan.speed",
    "ecc.errors.corrected.volatile.total",
    "ecc.errors.uncorrected.volatile.total",
];

/// What prmon asks, and so the one query that a stand-in for `nvidia-smi` is likely to answer.
const HARDWARE_FIELDS: &str = "clocks.max.sm,memory.total,gpu_name";

/// Without persistence mode, the driver takes a second or two to start each GPU.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 1 << 20;
const MAX_GPUS: u16 = 1024;

/// The results of the first queries.
#[derive(Debug, Default)]
pub(super) struct Startup {
    pub(super) driver: String,
    /// By index; `None` for a GPU that gave no row.
    pub(super) gpus: Vec<Option<GpuIdentity>>,
    pub(super) samples: Vec<Sample>,
    pub(super) time: Time,
    /// How long a run takes to give its rows.
    pub(super) duration: Duration,
    /// The fields that the driver accepts. With none, only the hardware list can be had.
    pub(super) fields: Vec<&'static str>,
}

impl Startup {
    pub(super) fn query() -> Result<Self, Unavailable> {
        let (sender, receiver) = mpsc::channel();
        let thread =
            std::thread::Builder::new().name("gpulse-smi".into()).spawn(move || sender.send(run_queries()).ok());
        thread.map_err(|error| Unavailable::new(format!("cannot start a thread: {error}"), ""))?;
        receiver.recv_timeout(TIMEOUT).unwrap_or_else(|_| Err(no_answer()))
    }

    /// The accepted fields that name a GPU or hold one of these metrics, with commas between them.
    pub(super) fn fields_for(&self, metrics: MetricSet) -> String {
        let is_wanted = |field: &&str| match metric_of(field) {
            Some(metric) => metrics.contains(metric),
            None => matches!(*field, "index" | "uuid"),
        };
        self.fields.iter().copied().filter(is_wanted).collect::<Vec<_>>().join(",")
    }

    /// Takes in what a run printed. Lines that cannot be read cost only their own GPU.
    fn read(&mut self, output: &str, columns: Option<String>) {
        let mut sink = |record: Record<'_>| match record {
            Record::Origin(origin) if self.driver.is_empty() => self.driver = origin.driver.into(),
            Record::Gpu(gpu) if gpu.index < MAX_GPUS => {
                let slot = usize::from(gpu.index);
                self.gpus.resize(self.gpus.len().max(slot + 1), None);
                let (uuid, name, bus_id) = (gpu.uuid.into(), gpu.name.into(), gpu.bus_id.into());
                self.gpus[slot].get_or_insert(GpuIdentity { uuid, name, bus_id, ..GpuIdentity::default() });
            }
            Record::Sample(sample) => self.samples.push(sample),
            _ => {}
        };
        let mut parser = parser(columns, None);
        parser.feed(output.as_bytes(), &mut sink).and_then(|()| parser.finish(&mut sink)).ok();
        self.time = clock::now();
    }
}

pub(super) fn parser(columns: Option<String>, row_period_us: Option<i64>) -> LogParser {
    let mut options = LogOptions::default();
    options.columns = columns;
    options.row_period_us = row_period_us;
    LogParser::new(options)
}

/// The arguments that ask for these fields of each GPU or process.
pub(super) fn query(subject: &str, fields: &str) -> Vec<String> {
    vec![format!("--query-{subject}={fields}"), "--format=csv,noheader,nounits".into()]
}

fn metric_of(field: &str) -> Option<Metric> {
    if let Field::Metric { metric, .. } = Heading::parse(field, Dialect::Query).field { Some(metric) } else { None }
}

fn run_queries() -> Result<Startup, Unavailable> {
    let deadline = Instant::now() + TIMEOUT;
    let mut startup = Startup { fields: FIELDS.into(), ..Startup::default() };
    let output = loop {
        let started = Instant::now();
        let output = run(&query("gpu", &startup.fields.join(",")), deadline)?;
        startup.duration = started.elapsed();
        let asked = startup.fields.len();
        let is_rejected = |field| output.lines().any(|line| Notice::parse(line) == Some(Notice::UnknownField(field)));
        startup.fields.retain(|&field| !is_rejected(field));
        if startup.fields.len() == asked || startup.fields.is_empty() {
            break output;
        }
    };
    startup.read(&output, Some(startup.fields.join(",")));
    if startup.gpus.is_empty() {
        startup.fields.clear();
        startup.read(&run(&["-L".into()], deadline)?, None);
        let hardware = run(&query("gpu", HARDWARE_FIELDS), deadline)?;
        let numbered: String = (0..).zip(hardware.lines()).map(|(index, row)| format!("{index}, {row}\n")).collect();
        startup.read(&numbered, Some(format!("index,{HARDWARE_FIELDS}")));
    }
    if startup.gpus.is_empty() {
        let words = output.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("it printed nothing");
        let words: String = words.chars().filter(|c| !c.is_control()).take(200).collect();
        let cause = format!("nvidia-smi lists no GPU: {words}");
        return Err(Unavailable::new(cause, "run nvidia-smi, and mend what it reports"));
    }
    Ok(startup)
}

/// All that a run prints. Its exit status says little: it fails if any one GPU does.
fn run(arguments: &[String], deadline: Instant) -> Result<String, Unavailable> {
    let mut child = Child::start(arguments).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Unavailable::new(
            "nvidia-smi is not on PATH",
            "install the NVIDIA driver, or start the container with GPU access",
        ),
        _ => Unavailable::new(format!("cannot run nvidia-smi: {error}"), "check that this user may run it"),
    })?;
    let mut output = Vec::new();
    while output.len() < MAX_BYTES {
        match child.next_event(deadline.saturating_duration_since(Instant::now()), None) {
            ChildEvent::Bytes(bytes) if Instant::now() < deadline => output.extend_from_slice(bytes),
            ChildEvent::End => break,
            _ => return Err(no_answer()),
        }
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}

fn no_answer() -> Unavailable {
    let cause = format!("nvidia-smi gave no answer in {} s", TIMEOUT.as_secs());
    Unavailable::new(cause, "the driver may have hung: look for Xid errors in the kernel's log")
}
