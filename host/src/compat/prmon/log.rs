//! prmon's log: a file, and stdout too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};

use super::flags::Flags;
use super::table::Monitor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Level {
    Trace,
    Debug,
    Info,
    #[value(alias = "warn")]
    Warning,
    Error,
    Critical,
}

#[derive(Debug)]
pub(super) struct Log {
    file: Option<File>,
    thresholds: Vec<(Option<Monitor>, Level)>,
}

impl Log {
    /// A log that cannot be written is no reason to keep the job from running.
    pub(super) fn open(flags: &Flags) -> Self {
        let mut log = Self { file: None, thresholds: flags.level.clone() };
        match File::create(&flags.log_filename) {
            Ok(file) => log.file = Some(file),
            Err(error) => {
                log.say(Level::Error, None, format_args!("cannot write {}: {error}", flags.log_filename.display()))
            }
        }
        log.say(Level::Info, None, concat!("this is gpulse ", env!("CARGO_PKG_VERSION"), ", acting as prmon"));
        flags.ignored().for_each(|remark| log.say(Level::Error, None, remark));
        log
    }

    pub(super) fn say(&self, level: Level, monitor: Option<Monitor>, message: impl Display) {
        let set_for = |whom| self.thresholds.iter().rfind(|&&(other, _)| other == whom).map(|&(_, level)| level);
        if level < set_for(monitor).or(set_for(None)).unwrap_or(Level::Warning) {
            return;
        }
        let time = jiff::Zoned::now().strftime("%F %T%.3f");
        let monitor = monitor.map(|monitor| format!(" [{}]", monitor.name())).unwrap_or_default();
        let (level, message) = (format!("{level:?}").to_lowercase(), message.to_string().replace('\n', "; "));
        let line = format!("[{time}]{monitor} [{level}] {message}\n");
        io::stdout().write_all(line.as_bytes()).ok();
        self.file.iter().for_each(|mut file| _ = file.write_all(line.as_bytes()));
    }
}
