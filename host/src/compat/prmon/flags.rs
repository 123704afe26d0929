//! prmon's command line. It is read apart from gpulse's own, since it has other rules and other exit statuses.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};
use gpulse_core::SECOND;

use super::log::Level;
use super::table::Monitor;
use crate::{SourceKind, clock, quantity};

const NOTES: &str = "\
The monitors are countmon, cpumon, iomon, memmon, netmon, nvidiamon and wallmon.
SIGUSR1 makes it write the summary and exit, and leaves the job running.";

/// Record what a job and its descendants use, as prmon does
#[derive(Debug, Parser)]
#[command(name = "prmon", after_help = NOTES, args_override_self = true, infer_long_args = true)]
#[command(override_usage = "prmon [OPTIONS] --pid N\n       prmon [OPTIONS] [--] COMMAND...")]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub(super) struct Flags {
    /// Follow this running process
    #[arg(short, long, group = "target", value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    pub(super) pid: Option<u32>,
    /// The time series
    #[arg(short, long, default_value = "prmon.txt", value_name = "FILE")]
    pub(super) filename: PathBuf,
    /// The summary; until the end it is in FILE_snapshot
    #[arg(short, long, default_value = "prmon.json", value_name = "FILE")]
    pub(super) json_summary: PathBuf,
    /// The log; its messages also go to stdout
    #[arg(short = 'o', long, default_value = "prmon.log", value_name = "FILE")]
    pub(super) log_filename: PathBuf,
    /// Whole seconds between rows
    #[arg(short, long = "interval", default_value = "30", value_name = "SECONDS", value_parser = interval_us)]
    pub(super) interval_us: i64,
    /// Leave HW out of the summary
    #[arg(short, long)]
    pub(super) suppress_hw_info: bool,
    /// Add Units to the summary
    #[arg(short, long)]
    pub(super) units: bool,
    /// Count this network device's traffic; may be repeated [default: all]
    #[arg(short, long, value_name = "DEVICE")]
    pub(super) netdev: Vec<String>,
    /// Leave this monitor's columns out; may be repeated, and PRMON_DISABLE_MONITOR adds to it
    #[arg(short, long, value_name = "MONITOR")]
    disable: Vec<String>,
    /// What to log: trace, debug, info, warn, error or critical; may be repeated [default: warn]
    #[arg(short, long, value_name = "[MONITOR:]LEVEL", value_parser = level)]
    pub(super) level: Vec<(Option<Monitor>, Level)>,
    /// Read memory from smaps_rollup, which is cheaper and has no vmem
    #[arg(short = 'm', long)]
    pub(super) fast_memmon: bool,
    /// Where to read the GPUs: auto, nvml, smi, amd or replay:FILE
    #[arg(long, env = "GPULSE_SOURCE", default_value = "auto")]
    pub(super) source: SourceKind,
    /// Read the AMD cards' sysfs from here
    #[arg(long, env = "GPULSE_SYSFS", default_value = "/sys", value_name = "DIR")]
    pub(super) sysfs: PathBuf,
    /// The job to start
    #[arg(group = "target", trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
    #[arg(skip)]
    unknown: Vec<OsString>,
}

impl Flags {
    /// Reads the words after the program's name. As in prmon, an unknown flag is passed over.
    pub(super) fn read(mut words: Vec<OsString>) -> Result<Self, clap::Error> {
        let mut unknown = Vec::new();
        loop {
            match Self::try_parse_from([&"prmon".into()].into_iter().chain(&words)) {
                Ok(mut flags) => {
                    let inherited = std::env::var("PRMON_DISABLE_MONITOR").unwrap_or_default();
                    flags.disable.extend(inherited.split(',').filter(|name| !name.is_empty()).map(String::from));
                    return Ok(Self { unknown, ..flags });
                }
                Err(error) => unknown.push(words.remove(unknown_flag(&error, &words).ok_or(error)?)),
            }
        }
    }

    pub(super) fn wants(&self, monitor: Monitor) -> bool {
        monitor == Monitor::Wall || self.disable.iter().all(|name| name != monitor.name())
    }

    /// What was asked for and is not heeded.
    pub(super) fn ignored(&self) -> impl Iterator<Item = String> {
        let monitors = self.disable.iter().filter_map(|name| match Monitor::named(name) {
            Some(Monitor::Wall) => Some("wallmon cannot be disabled (ignored)".to_owned()),
            Some(_) => None,
            None => Some(format!("there is no monitor '{name}' to disable (ignored)")),
        });
        self.unknown.iter().map(|flag| format!("there is no flag {} (ignored)", flag.display())).chain(monitors)
    }
}

/// The index of the flag that `error` is about, if it is about an unknown one.
fn unknown_flag(error: &clap::Error, words: &[OsString]) -> Option<usize> {
    let flag = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    words.iter().position(|word| word.to_string_lossy().split('=').next() == Some(&flag))
}

/// `Time` is in whole seconds and must not repeat, so anything finer is rounded up.
fn interval_us(text: &str) -> Result<i64, String> {
    let interval_us = clock::micros(quantity::duration(text)?.max(Duration::from_secs(1)));
    Ok(interval_us.saturating_add(SECOND - 1) / SECOND * SECOND)
}

fn level(text: &str) -> Result<(Option<Monitor>, Level), String> {
    let (monitor, level) = text.split_once(':').map_or((None, text), |(monitor, level)| (Some(monitor), level));
    let monitor =
        monitor.map(|name| Monitor::named(name).ok_or(format!("there is no monitor '{name}'"))).transpose()?;
    let level = clap::ValueEnum::from_str(level, true);
    Ok((monitor, level.map_err(|_| "the levels are trace, debug, info, warn, error and critical")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Flags, clap::Error> {
        Flags::read(line.split_whitespace().map(OsString::from).collect())
    }

    #[test]
    fn flags_are_read_as_getopt_reads_them() {
        let flags = read("-sui5 --json=a.json -n lo -n eth0 --interval 60 sh -c true -u").unwrap();
        assert!(flags.suppress_hw_info && flags.units);
        assert_eq!((flags.interval_us, flags.json_summary), (60 * SECOND, "a.json".into()));
        assert_eq!((flags.netdev.len(), flags.command.len()), (2, 4));
    }

    #[test]
    fn what_is_unknown_is_noted_and_passed_over() {
        let flags = read("--new=1 -x -d wallmon -d all -d netmon -- job -x").unwrap();
        assert_eq!(flags.command, ["job", "-x"]);
        assert_eq!(flags.ignored().count(), 4);
        assert!(flags.wants(Monitor::Wall) && flags.wants(Monitor::Cpu) && !flags.wants(Monitor::Network));
    }

    #[test]
    fn there_must_be_one_target_and_a_true_level() {
        for line in ["", "-p 7 -- job", "-p 1", "-p 7 -l loud", "-p 7 -l nomon:info", "-p 7 -i soon"] {
            assert!(read(line).is_err(), "{line}");
        }
    }

    #[test]
    fn an_interval_is_rounded_up_to_whole_seconds() {
        assert_eq!(["0", "0.5", "2", "2.1"].map(|text| interval_us(text).unwrap() / SECOND), [1, 1, 2, 3]);
    }
}
