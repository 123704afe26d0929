//! prmon's log: a file, and stdout too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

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
    pub(super) fn open(path: &Path, thresholds: Vec<(Option<Monitor>, Level)>) -> Self {
        let mut log = Self { file: None, thresholds };
        match File::create(path) {
            Ok(file) => log.file = Some(file),
            Err(error) => log.say(Level::Error, None, format_args!("cannot write {}: {error}", path.display())),
        }
        log.say(Level::Info, None, concat!("this is gpulse ", env!("CARGO_PKG_VERSION"), ", acting as prmon"));
        log
    }

    pub(super) fn say(&self, level: Level, monitor: Option<Monitor>, message: impl Display) {
        let set_for = |whom| self.thresholds.iter().rfind(|&&(other, _)| other == whom).map(|&(_, level)| level);
        if level < set_for(monitor).or(set_for(None)).unwrap_or(Level::Warning) {
            return;
        }
        let time = jiff::Zoned::now().strftime("%F %T%.3f");
        let monitor = monitor.map(|monitor| format!(" [{}]", monitor.name())).unwrap_or_default();
        let level = format!("{level:?}").to_lowercase();
        let message = message.to_string().replace('\n', "; ");
        let line = format!("[{time}]{monitor} [{level}] {message}\n");
        io::stdout().write_all(line.as_bytes()).ok();
        if let Some(mut file) = self.file.as_ref() {
            file.write_all(line.as_bytes()).ok();
        }
    }
}
