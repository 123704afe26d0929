//! The built viewer with files inside it. `web-demo/page/embedded.ts` reads what this writes.
//!
//! The files go in as they are, gzipped, so that the page reads them as the command line does, skipped lines and all.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use gpulse_report::input::{DateOrder, ReadOptions, TimeZone};
use gpulse_report::{Machines, SummaryOptions};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// Made by `web-demo/build`.
const VIEWER: &str = include_str!("../../../assets/viewer.html");
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// The start of 2008. No log is older than nvidia-smi.
const EARLIEST: Timestamp = Timestamp::constant(1_199_145_600, 0);

/// Says what the files in a page are, and how to read them.
#[derive(Debug, Serialize)]
pub(super) struct Manifest {
    /// The names of the files of each run, in the order in which they are added.
    pub(super) runs: Vec<Vec<String>>,
    pub(super) options: Options,
    /// The name of the `--phases` file, which is added after all the others.
    pub(super) phases: Option<String>,
    /// The span at which the page opens.
    pub(super) from_us: Option<i64>,
    pub(super) to_us: Option<i64>,
}

#[derive(Debug, Serialize)]
pub(super) struct Options {
    columns: Option<String>,
    row_period_us: Option<i64>,
    day_first: Option<bool>,
    one_machine: Option<bool>,
    gpus: Vec<String>,
    /// The writer's zone goes along, so that a log's local times mean the same wherever the page is opened.
    zone: Vec<(i32, i32)>,
}

impl Manifest {
    pub(super) fn new(read: &ReadOptions, summary: &SummaryOptions) -> Self {
        let options = Options {
            columns: read.columns.clone(),
            row_period_us: read.row_period_us,
            day_first: read.date_order.map(|order| order == DateOrder::DayFirst),
            one_machine: (summary.machines != Machines::Guessed).then_some(summary.machines == Machines::One),
            gpus: read.gpus.clone(),
            zone: changes(&read.zone),
        };
        Self { runs: Vec::new(), options, phases: None, from_us: summary.from_us, to_us: summary.to_us }
    }
}

impl Default for Manifest {
    fn default() -> Self {
        let mut read = ReadOptions::default();
        read.zone = TimeZone::system();
        Self::new(&read, &SummaryOptions::default())
    }
}

/// From each Unix second on, the zone's offset in seconds, up to a year from now.
fn changes(zone: &TimeZone) -> Vec<(i32, i32)> {
    let latest = Timestamp::now() + SignedDuration::from_hours(366 * 24);
    let times = zone.following(EARLIEST).map(|change| change.timestamp()).take_while(|&time| time < latest);
    let change = |time: Timestamp| Some((time.as_second().try_into().ok()?, zone.to_offset(time).seconds()));
    [EARLIEST].into_iter().chain(times).map_while(change).collect()
}

/// A page that is being written, in flat memory.
#[derive(Debug)]
pub(super) struct Page<W: Write> {
    out: BufWriter<W>,
    tail: &'static str,
}

impl<W: Write> Page<W> {
    pub(super) fn begin(out: W, manifest: &Manifest) -> io::Result<Self> {
        let (head, tail) = VIEWER.split_at(VIEWER.rfind("</body>").unwrap_or(VIEWER.len()));
        let mut out = BufWriter::new(out);
        out.write_all(head.as_bytes())?;
        if !manifest.runs.is_empty() {
            // With no `<` left, no name can end the element or open a comment.
            let json = serde_json::to_string(manifest)?.replace('<', "\\u003c");
            writeln!(out, r#"<script type="application/json" id="manifest">{json}</script>"#)?;
        }
        Ok(Self { out, tail })
    }

    /// Adds the next file of the manifest.
    pub(super) fn add(&mut self, file: impl Read) -> io::Result<()> {
        self.out.write_all(br#"<script type="application/gzip" class="input">"#)?;
        let mut file = BufReader::new(file);
        let mut base64 = EncoderWriter::new(&mut self.out, &BASE64_STANDARD);
        if file.fill_buf()?.starts_with(GZIP_MAGIC) {
            io::copy(&mut file, &mut base64)?;
        } else {
            let mut gzip = GzEncoder::new(&mut base64, Compression::default());
            io::copy(&mut file, &mut gzip)?;
            gzip.finish()?;
        }
        base64.finish()?.write_all(b"</script>\n")
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.out.write_all(self.tail.as_bytes())?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_its_first_offset_and_then_each_change() {
        let berlin = changes(&TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
        assert_eq!(berlin[..3], [(1_199_145_600, 3600), (1_206_838_800, 7200), (1_224_982_800, 3600)]);
        assert_eq!(changes(&TimeZone::UTC), [(1_199_145_600, 0)]);
    }
}
