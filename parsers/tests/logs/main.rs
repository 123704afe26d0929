//! Whole logs through [`LogParser`]. All but the snapshots, which need a file system, run as WASM too.

mod gpus;
mod mangling;
mod prefixes;
mod refusals;
mod scripts;
mod shapes;
#[cfg(not(target_family = "wasm"))]
mod snapshots;
mod times;

use gpulse_core::{Gpu, Metric, Reading, Record, Sample};
use gpulse_parsers::log::{LogError, LogOptions, LogParser, Outcome};

macro_rules! fixtures {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../../tests/fixtures/logs/", $name)))),+] };
}

const FIXTURES: &[(&str, &str)] = fixtures![
    "h100-query-gpu.csv",
    "h100-compute-apps.csv",
    "h100-pmon.txt",
    "h100-dmon.txt",
    "h100-table.txt",
    "h100-list.txt",
    "h100-q.txt",
    "h100-q.xml",
    "synthetic-q-mig.txt",
    "synthetic-stats.txt",
    "synthetic-dcgmi.txt",
    "synthetic-rocm-smi.txt",
    "synthetic-rocm-smi-labelled.txt",
    "synthetic-amd-smi-monitor.txt",
    "synthetic-amd-smi-metric.txt",
    "synthetic-amd-smi-table.txt",
    "synthetic-tegrastats.txt",
    "synthetic-gpustat.txt",
    "synthetic-gpulse.jsonl",
    "synthetic-gpulse.csv",
    "synthetic-no-index.csv",
    "synthetic-old-table.txt"
];

/// All that reading a log gives.
#[derive(Debug, PartialEq)]
struct Read {
    /// A line for each record.
    records: Vec<String>,
    samples: Vec<Sample>,
    outcome: Outcome,
}

impl Read {
    fn values(&self, gpu: u16, metric: Metric) -> Vec<Reading> {
        self.samples.iter().filter(|s| (s.series.gpu, s.series.metric) == (gpu, metric)).map(|s| s.value).collect()
    }

    /// Each sample's GPU and value, in whole units of a metric that counts in thousandths.
    fn rows(&self) -> Vec<(u16, i64)> {
        self.samples.iter().map(|sample| (sample.series.gpu, sample.value.unwrap() / 1000)).collect()
    }

    fn times_ms(&self) -> Vec<Option<i64>> {
        self.samples.iter().map(|sample| Some(sample.time?.as_us() / 1000)).collect()
    }

    fn has(&self, record: &str) -> bool {
        self.records.iter().any(|line| line == record)
    }
}

#[track_caller]
fn read(log: impl AsRef<[u8]>) -> Read {
    read_with(log, |_| {}).unwrap()
}

fn read_with(log: impl AsRef<[u8]>, set: impl FnOnce(&mut LogOptions)) -> Result<Read, LogError> {
    let mut options = LogOptions::default();
    set(&mut options);
    read_pieces([log.as_ref()], options)
}

fn read_pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>, options: LogOptions) -> Result<Read, LogError> {
    let (mut records, mut samples) = (Vec::new(), Vec::new());
    let mut sink = |record: Record<'_>| {
        records.push(describe(record));
        if let Record::Sample(sample) = record {
            samples.push(sample);
        }
    };
    let mut parser = LogParser::new(options);
    pieces.into_iter().try_for_each(|piece| parser.feed(piece, &mut sink))?;
    let outcome = parser.finish(&mut sink)?;
    Ok(Read { records, samples, outcome })
}

fn describe(record: Record<'_>) -> String {
    let line = match record {
        Record::Origin(origin) => format!("origin {} {}", origin.source, origin.driver),
        Record::Gpu(Gpu { index, parent: Some(parent), instance: Some(instance), .. }) => {
            format!("gpu {index} is instance {instance} of {parent}")
        }
        Record::Gpu(gpu) => format!("gpu {} {} {} {}", gpu.index, gpu.name, gpu.uuid, gpu.bus_id),
        Record::Process(process) => format!("process {} {}", process.pid, process.command),
        Record::Column(column) => format!("column {} {} {}", column.metric, column.name, column.unit.name()),
        Record::Watermark(watermark) => format!("watermark {} at {}", watermark.gpu, watermark.time.as_us()),
        Record::Event(event) => format!("event {:?} {:?}", event.gpu, event.kind),
        Record::Sample(Sample { time, series, value, .. }) => {
            let time = time.map_or("-".into(), |time| time.as_us().to_string());
            let pid = series.pid.map_or(String::new(), |pid| format!("/{pid}"));
            let value = value.map_or_else(|absence| absence.name().into(), |value| value.to_string());
            format!("  {time} {}{pid} {} {} {value}", series.gpu, series.metric, series.meaning.name())
        }
        other => format!("{other:?}"),
    };
    line.trim_end().into()
}
