//! The flags and the reading that `report`, `usage`, `export` and `view` share.

mod instant;
mod output;
mod progress;
mod source;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use gpulse_core::Sink;
use gpulse_report::input::{DateOrder, Head, InputInfo, ReadOptions, TimeZone, WindowPlanner};
use gpulse_report::phases::PhaseList;
use gpulse_report::{Machines, Summarizer, Summary, SummaryOptions, printable};
use jiff::{Timestamp, Zoned};

use self::instant::Instant;
pub(super) use self::output::{OutputFile, create};
pub(super) use self::progress::Progress;
pub(super) use self::source::Source;
use super::console::{self, Usage};
use super::units;
use crate::Gpus;
use crate::clock::micros;

/// Which part of the files to read.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct PartArgs {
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
pub(super) struct ReadArgs {
    #[command(flatten)]
    part: PartArgs,
    /// Apply the phases in this file, whose columns are name,start_us,end_us
    #[arg(long, value_name = "CSV")]
    pub(super) phases: Option<PathBuf>,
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

/// Files that are ready to be read, and what the flags ask of them.
#[derive(Debug)]
pub(super) struct Files {
    /// Each file once, with the rotated files of a recorder together and in order.
    pub(super) sources: Vec<Source>,
    pub(super) read_options: ReadOptions,
    pub(super) options: SummaryOptions,
    /// How each of them starts, if that had to be looked up.
    pub(super) heads: Vec<Head>,
}

impl ReadArgs {
    /// The same, without `--from` and `--to`.
    pub(super) fn at_all_times(&self) -> Self {
        Self { part: PartArgs { from: None, to: None, ..self.part.clone() }, ..self.clone() }
    }

    /// Checks the flags against the files at `paths`, where `-` is stdin.
    pub(super) fn open(&self, paths: &[PathBuf]) -> anyhow::Result<Files> {
        let (mut read_options, mut options) = (ReadOptions::default(), summary_options());
        read_options.columns.clone_from(&self.columns);
        read_options.date_order = self.dates;
        read_options.row_period_us = self.row_period.map(micros);
        options.machines = self.machines.unwrap_or_default();
        options.phases = self.phases.as_deref().map(read_phases).transpose()?.unwrap_or_default();
        self.part.open(paths, read_options, options)
    }
}

impl PartArgs {
    /// Checks the flags against the files at `paths`, and adds what they ask for to the options.
    pub(super) fn open(
        &self,
        paths: &[PathBuf],
        read_options: ReadOptions,
        options: SummaryOptions,
    ) -> anyhow::Result<Files> {
        let mut seen = HashSet::new();
        let mut sources = paths.iter().map(|path| Source::open(path)).collect::<anyhow::Result<Vec<_>>>()?;
        sources.retain(|source| seen.insert(source.identity()));

        let mut files = Files { sources, read_options, options, heads: Vec::new() };
        files.read_options.zone = files.options.zone.clone();
        if files.sources.len() > 1 || self.from.is_some() || self.to.is_some() {
            files.put_in_order()?;
        }
        let now = Timestamp::now().to_zoned(files.options.zone.clone());
        files.options.from_us = self.from.map(|from| files.resolve(from, "--from", None, &now)).transpose()?;
        files.options.to_us = self.to.map(|to| files.resolve(to, "--to", files.options.from_us, &now)).transpose()?;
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
}

/// Every command gives times in the machine's zone.
pub(super) fn summary_options() -> SummaryOptions {
    let mut options = SummaryOptions::default();
    options.zone = TimeZone::system();
    options
}

fn read_phases(path: &Path) -> anyhow::Result<PhaseList> {
    let mut source = Source::open(path)?;
    PhaseList::read(source.bytes()?).with_context(|| format!("cannot use the phases in {}", printable(source.name())))
}

impl Files {
    fn put_in_order(&mut self) -> anyhow::Result<()> {
        let heads = self.sources.iter_mut().map(|source| source.head(&self.read_options));
        let heads = heads.collect::<anyhow::Result<Vec<_>>>()?;
        let mut sorted: Vec<_> = heads.into_iter().zip(self.sources.drain(..)).collect();
        sorted.sort_by(|(a, _), (b, _)| a.cmp(b));
        (self.heads, self.sources) = sorted.into_iter().unzip();
        Ok(())
    }

    /// Puts the recorders of each host in the order in which they started, for an output that goes by time.
    pub(super) fn put_recorders_in_time_order(&mut self) {
        (self.heads, self.sources) = Head::by_time(self.heads.drain(..).zip(self.sources.drain(..)));
    }

    /// From now on reads only what the window needs, if the files allow that.
    pub(super) fn seek_window(&mut self) {
        let Some(mut planner) = WindowPlanner::new(&self.options) else { return };
        // What is wrong with a file is said when it is read in earnest.
        let plans = self.sources.iter_mut().map(|source| planner.plan(&mut source.bytes().ok()?).ok()?);
        if let Some(plans) = plans.collect::<Option<Vec<_>>>().filter(|_| planner.is_enough()) {
            self.sources.iter_mut().zip(plans).for_each(|(source, parts)| source.read_only(parts));
        }
    }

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
    fn warn_of_day(&mut self, flag: &str, unix_us: i64) -> anyhow::Result<()> {
        let a_day_later_us = self.start_us().unwrap_or(unix_us).min(unix_us).saturating_add(DAY_US);
        if self.sources.iter_mut().rev().any(|source| source.reaches(a_day_later_us, &self.read_options)) {
            let taken = Timestamp::from_microsecond(unix_us)?.to_zoned(self.options.zone.clone());
            let (day, time) = (taken.strftime("%A %F"), taken.strftime("%F %T"));
            console::warn(format_args!(
                "the input covers several days, and {flag} was taken to be on {day}\n\
                 hint: name the day, as in {flag} '{time}'"
            ));
        }
        Ok(())
    }

    /// Reads each file into `sink`, until `is_done`, and calls `end_file` with the name and the description of each.
    ///
    /// Among several, one that cannot be read at all is left out with a warning: a task may have died before its first write.
    pub(super) fn read_all<S: Sink>(
        &mut self,
        sink: &mut S,
        progress: &mut Progress,
        is_done: fn(&S) -> bool,
        mut end_file: impl FnMut(&mut S, &str, &InputInfo),
    ) -> anyhow::Result<Vec<InputInfo>> {
        let count = self.sources.len();
        let (mut infos, mut failures) = (Vec::new(), 0);
        for source in &mut self.sources {
            let info = match source.read(&self.read_options, sink, progress, is_done) {
                Ok(info) => info,
                Err(error) if failures + 1 == count => return Err(error),
                Err(error) => {
                    failures += 1;
                    let mut info = InputInfo::default();
                    info.format = "unreadable";
                    info.skipped = 1;
                    info.warnings.push(format!("it is left out: {}", error.root_cause()));
                    info.missing_gpus.clone_from(&self.read_options.gpus);
                    info
                }
            };
            end_file(sink, source.name(), &info);
            infos.push(info);
            if is_done(sink) {
                break;
            }
        }
        let is_missing = |name: &&String| infos.iter().all(|info| info.missing_gpus.contains(name));
        if let Some(name) = self.read_options.gpus.iter().find(is_missing) {
            bail!("the input has no GPU {}\nhint: `gpulse report` lists its GPUs", printable(name));
        }
        Ok(infos)
    }

    /// Says on stderr what of the files could not be read. `infos` is what [`read_all`](Self::read_all) gave.
    pub(super) fn warn_of(&self, infos: &[InputInfo]) {
        let faulty = self.sources.iter().zip(infos).filter(|(_, info)| info.skipped > 0 || !info.warnings.is_empty());
        for (number, (source, info)) in faulty.enumerate() {
            if number == MAX_FILES_WARNED_OF {
                console::warn("more files have such faults: `gpulse report --json` lists them under `inputs`");
                break;
            }
            warn_of_file(source.name(), info);
        }
    }

    /// Reads every file as part of one job.
    pub(super) fn summarize(&mut self) -> anyhow::Result<Summary> {
        self.seek_window();
        let mut summarizer = Summarizer::new(self.options.clone());
        let mut progress = Progress::new(self.sources.iter().map(Source::size).sum(), true);
        let infos = self.read_all(&mut summarizer, &mut progress, |_| false, Summarizer::end_input)?;
        drop(progress);
        self.warn_of(&infos);
        let summary = summarizer.finish();
        let is_windowed = self.options.from_us.or(self.options.to_us).is_some();
        if is_windowed && summary.duration_s.is_none() {
            bail!(
                "nothing was recorded between --from and --to\nhint: without them, the report gives the start and the length"
            );
        }
        Ok(summary)
    }
}

const MAX_FILES_WARNED_OF: usize = 10;
const DAY_US: i64 = 24 * 3600 * gpulse_core::SECOND;

fn warn_of_file(name: &str, info: &InputInfo) {
    let name = printable(name);
    for warning in &info.warnings {
        console::warn(format_args!("{name}: {warning}"));
    }
    let what = match (info.format, info.skipped) {
        (_, 0) | ("unreadable", _) => return,
        ("recording", 1) => "damaged chunk",
        ("recording", _) => "damaged chunks",
        (_, 1) => "line that could not be read",
        _ => "lines that could not be read",
    };
    console::warn(format_args!("{name}: skipped {} {what}", info.skipped));
    for line in &info.first_skipped {
        console::say(format_args!("  line {}: {}: {}", line.number, line.reason, line.text));
    }
}
