//! The flags that `report`, `usage`, `export`, `compare` and `view` share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use gpulse_report::input::{DateOrder, ReadOptions, TimeZone};
use gpulse_report::phases::PhaseList;
use gpulse_report::{Machines, SummaryOptions, printable};
use jiff::{Timestamp, Zoned};

use super::instant::Instant;
use super::{Files, Source};
use crate::Gpus;
use crate::cli::console::{self, Usage};
use crate::cli::units;
use crate::clock::micros;

const DAY_US: i64 = 24 * 3600 * gpulse_core::SECOND;
/// Up to this size, the search for joined recordings is made even where a window could be found by seeking.
const ALWAYS_SEARCHED_BYTES: u64 = 4 << 20;

/// How much of the files a command needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cli) enum Extent {
    /// What the figures of the window depend on, which may be found by seeking.
    Window,
    All,
}

/// Which part of the files to read.
#[derive(Clone, Debug, clap::Args)]
pub(in crate::cli) struct PartArgs {
    /// Start here: a time from the start (90s) or before now (-1h), a time of day (14:05, 'yesterday 02:10'), a date
    /// and time, or Unix time
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = Instant::parse)]
    from: Option<Instant>,
    /// End here, in the same forms as --from
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = Instant::parse)]
    to: Option<Instant>,
    /// Only these GPUs: indices or UUIDs
    #[arg(long, value_name = "A,B")]
    gpus: Option<Gpus>,
}

/// How to read the files, and which part of them.
#[derive(Clone, Debug, clap::Args)]
pub(in crate::cli) struct ReadArgs {
    #[command(flatten)]
    part: PartArgs,
    /// Apply the phases in this file, whose columns are name,start_us,end_us
    #[arg(long, value_name = "CSV")]
    pub(in crate::cli) phases: Option<PathBuf>,
    /// The columns of a log that has no header, such as timestamp,index,power.draw
    #[arg(long, value_name = "A,B,C", allow_hyphen_values = true)]
    columns: Option<String>,
    /// The spacing of the samples of a log that has no times, such as 1s
    #[arg(long, value_name = "PERIOD", value_parser = units::period)]
    row_period: Option<Duration>,
    /// The order of a date such as 01/02/2026, where a log leaves it in doubt
    #[arg(long, value_name = "dmy|mdy", value_parser = date_order)]
    dates: Option<DateOrder>,
    /// Whether several logs are of one machine, where they do not say
    #[arg(long, value_name = "one|separate", value_parser = machines)]
    machines: Option<Machines>,
}

fn machines(text: &str) -> Result<Machines, &'static str> {
    match text {
        "one" => Ok(Machines::One),
        "separate" => Ok(Machines::Separate),
        _ => Err("expected one if the logs are of one machine, or separate if each is of its own"),
    }
}

fn date_order(text: &str) -> Result<DateOrder, &'static str> {
    match text {
        "dmy" => Ok(DateOrder::DayFirst),
        "mdy" => Ok(DateOrder::MonthFirst),
        _ => Err("expected dmy for the day first, or mdy for the month first"),
    }
}

impl ReadArgs {
    /// The same, without `--from` and `--to`.
    pub(in crate::cli) fn at_all_times(&self) -> Self {
        Self { part: PartArgs { from: None, to: None, ..self.part.clone() }, ..self.clone() }
    }

    /// Checks the flags against the files at `paths`, where `-` is stdin.
    pub(in crate::cli) fn open(&self, paths: &[PathBuf], extent: Extent) -> anyhow::Result<Files> {
        let (mut read_options, mut options) = (ReadOptions::default(), summary_options());
        read_options.columns.clone_from(&self.columns);
        read_options.date_order = self.dates;
        read_options.row_period_us = self.row_period.map(micros);
        options.machines = self.machines.unwrap_or_default();
        options.phases = self.phases.as_deref().map(read_phases).transpose()?.unwrap_or_default();
        self.part.open(paths, extent, read_options, options)
    }
}

impl PartArgs {
    /// Checks the flags against the files at `paths`, and adds what they ask for to the options.
    pub(in crate::cli) fn open(
        &self,
        paths: &[PathBuf],
        extent: Extent,
        read_options: ReadOptions,
        options: SummaryOptions,
    ) -> anyhow::Result<Files> {
        let mut seen = HashSet::new();
        let mut sources = paths.iter().map(|path| Source::open(path)).collect::<anyhow::Result<Vec<_>>>()?;
        sources.retain(|source| seen.insert(source.identity()));

        let mut files = Files { sources, read_options, options, heads: Vec::new() };
        files.read_options.zone = files.options.zone.clone();
        let is_windowed = self.from.is_some() || self.to.is_some();
        if files.sources.len() > 1 || is_windowed {
            files.put_in_order()?;
            self.find_window(&mut files)?;
        }
        // The search for joined recordings reads every byte, which seeking is there to avoid.
        let is_small = files.size() <= Some(ALWAYS_SEARCHED_BYTES);
        if is_small {
            self.split_joined(&mut files)?;
        }
        let is_sought = extent == Extent::Window && files.seek_window();
        if !is_small && !is_sought {
            self.split_joined(&mut files)?;
        }
        if files.options.from_us.zip(files.options.to_us).is_some_and(|(from_us, to_us)| from_us >= to_us) {
            bail!(Usage("--from must be before --to".to_owned()));
        }
        // The day of --to follows from that of --from.
        match (self.from.zip(files.options.from_us), self.to.zip(files.options.to_us)) {
            (Some((Instant::TimeOfDay(_), unix_us)), _) => files.warn_of_day("--from", unix_us)?,
            (None, Some((Instant::TimeOfDay(_), unix_us))) => files.warn_of_day("--to", unix_us)?,
            _ => {}
        }
        // This comes last, so that a time means the same whichever GPUs are chosen.
        if let Some(Gpus::Listed(names)) = &self.gpus {
            files.read_options.gpus.clone_from(names);
        }
        Ok(files)
    }

    fn split_joined(&self, files: &mut Files) -> anyhow::Result<()> {
        if files.split_joined()? {
            files.put_in_order()?;
            self.find_window(files)?;
        }
        Ok(())
    }

    fn find_window(&self, files: &mut Files) -> anyhow::Result<()> {
        let now = Timestamp::now().to_zoned(files.options.zone.clone());
        files.options.from_us = self.from.map(|from| files.resolve(from, "--from", None, &now)).transpose()?;
        files.options.to_us = self.to.map(|to| files.resolve(to, "--to", files.options.from_us, &now)).transpose()?;
        Ok(())
    }
}

/// Every command gives times in the machine's zone.
pub(in crate::cli) fn summary_options() -> SummaryOptions {
    let mut options = SummaryOptions::default();
    options.zone = TimeZone::system();
    options
}

fn read_phases(path: &Path) -> anyhow::Result<PhaseList> {
    let source = Source::open(path)?;
    PhaseList::read(source.bytes()?).with_context(|| format!("cannot use the phases in {}", printable(source.name())))
}

impl Files {
    /// The first timestamp in any of the heads.
    fn start_us(&self) -> Option<i64> {
        self.heads.iter().filter_map(|head| head.start_us).min()
    }

    fn resolve(&self, instant: Instant, flag: &str, after_us: Option<i64>, now: &Zoned) -> anyhow::Result<i64> {
        let Some(start_us) = self.start_us() else {
            bail!("{flag} needs times, and the input has none\nhint: for a log with no times, give --row-period");
        };
        instant.to_unix_us(start_us, after_us, now).map_err(|error| Usage(format!("{flag}: {error}")).into())
    }

    /// Names the day that a bare time of day was taken to be on, if the input could have meant another.
    fn warn_of_day(&self, flag: &str, unix_us: i64) -> anyhow::Result<()> {
        let a_day_later_us = self.start_us().unwrap_or(unix_us).min(unix_us).saturating_add(DAY_US);
        if self.sources.iter().rev().any(|source| source.reaches(a_day_later_us, &self.read_options)) {
            let taken = Timestamp::from_microsecond(unix_us)?.to_zoned(self.options.zone.clone());
            let (day, time) = (taken.strftime("%A %F"), taken.strftime("%F %T"));
            console::warn(format_args!(
                "the input covers several days, and {flag} was taken to be on {day}\n\
                 hint: name the day, as in {flag} '{time}'"
            ));
        }
        Ok(())
    }
}
