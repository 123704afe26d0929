//! The properties that the fuzz targets share.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use gpulse_core::{Metric, Record, Sink};
use gpulse_report::input::{InputInfo, ReadError, ReadOptions, Reader};

/// A digest of a stream of records.
#[derive(Debug, Default)]
pub struct Digest(DefaultHasher);

impl Digest {
    /// Equal for equal streams.
    pub fn value(&self) -> u64 {
        self.0.finish()
    }
}

impl Sink for Digest {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => (sample.time, sample.series, sample.value).hash(&mut self.0),
            Record::Watermark(watermark) => (watermark.gpu, watermark.time).hash(&mut self.0),
            other => format!("{other:?}").hash(&mut self.0),
        }
    }
}

/// Checks that a log's samples refer only to what has been declared, and that its names are safe to print.
#[derive(Debug, Default)]
struct LogRules {
    gpus: HashSet<u16>,
    pids: HashSet<u32>,
    columns: HashSet<Metric>,
}

impl Sink for LogRules {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Gpu(gpu) => {
                [gpu.name, gpu.uuid, gpu.bus_id].into_iter().for_each(assert_printable);
                self.gpus.insert(gpu.index);
            }
            Record::Process(process) => {
                assert_printable(process.command);
                self.pids.insert(process.pid);
            }
            Record::Column(column) => {
                assert_printable(column.name);
                assert!(self.columns.insert(column.metric), "a column was declared twice");
            }
            Record::Origin(origin) => assert_printable(origin.driver),
            Record::Sample(sample) => {
                let series = sample.series;
                assert!(self.gpus.contains(&series.gpu) && series.pid.is_none_or(|pid| self.pids.contains(&pid)));
                match series.metric.info() {
                    Some(info) => assert_eq!(info.is_of_process(), series.pid.is_some(), "{series:?}"),
                    None => assert!(self.columns.contains(&series.metric), "{series:?}"),
                }
            }
            _ => {}
        }
    }
}

fn assert_printable(text: &str) {
    assert!(!text.chars().any(char::is_control), "a control character in {text:?}");
}

/// Reads an input in pieces of one length, and gives `sink` its records too.
pub fn read(
    bytes: &[u8],
    piece: usize,
    options: &ReadOptions,
    sink: &mut impl Sink,
) -> (u64, Result<InputInfo, ReadError>) {
    let mut digest = Digest::default();
    let mut both = |record: Record<'_>| {
        digest.record(record);
        sink.record(record);
    };
    let mut reader = Reader::new(options);
    let fed = bytes.chunks(piece.max(1)).try_for_each(|piece| reader.feed(piece, &mut both));
    let outcome = fed.and_then(|()| reader.finish(&mut both));
    (digest.value(), outcome)
}

/// A sink that takes no notice.
pub fn ignore(_: Record<'_>) {}

/// Checks `body` as a log of its own and below each of `headers`, so that the fuzzer soon reaches their rows.
pub fn check_log(headers: &[&str], body: &[u8]) {
    // The input's length picks the header and the options, so that a seed can be a plain log.
    let header = headers.get(body.len() % (headers.len() + 1)).unwrap_or(&"");
    let mut options = ReadOptions::default();
    options.row_period_us = body.len().is_multiple_of(7).then_some(250_000);
    // Enough blank space for the detector to take it for text.
    let log = [&[b' '; 256][..], b"\n", header.as_bytes(), body].concat();

    let whole = read(&log, log.len(), &options, &mut LogRules::default());
    // One more reading tries every change that must make no difference.
    let changed = match log.contains(&b'\r') {
        true => log.clone(),
        false => log.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n\0\0"[..]),
    };
    let piece = 1 + body.len() % 61;
    assert_eq!(read(&changed, piece, &options, &mut ignore), whole, "pieces, CRLF or NULs made a difference");
    match &whole.1 {
        Ok(info) => {
            let lines = 1 + log.iter().filter(|byte| b"\r\n\0".contains(byte)).count() as u64;
            assert!(info.skipped <= lines && info.first_skipped.iter().all(|line| line.number <= lines));
            info.first_skipped.iter().for_each(|line| assert_printable(&line.text));
            info.columns.iter().for_each(|column| assert_printable(&column.name));
            info.hosts.iter().for_each(|gpu| assert_printable(&gpu.host));
        }
        Err(error) => assert_printable(&error.to_string()),
    }
}
