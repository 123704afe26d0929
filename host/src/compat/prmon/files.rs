//! The text file, the summary and its snapshot. A file that cannot be written is logged, and the job goes on.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::flags::Flags;
use super::log::{Level, Log};
use super::table::UsageTable;

#[derive(Debug)]
pub(super) struct Files<'a> {
    flags: &'a Flags,
    log: &'a Log,
    text: Option<Text>,
    /// Those that have failed, which is said once for each.
    failed: Vec<&'a Path>,
}

impl<'a> Files<'a> {
    pub(super) fn create(flags: &'a Flags, table: &UsageTable, log: &'a Log) -> Self {
        let mut files = Self { flags, log, text: None, failed: Vec::new() };
        files.text = files.check(&flags.filename, Text::create(&flags.filename, &table.header()));
        files
    }

    pub(super) fn add_row(&mut self, unix_s: i64, table: &UsageTable) {
        let outcome = self.text.as_mut().map_or(Ok(()), |text| text.add_row(unix_s, &table.row(unix_s)));
        self.check(&self.flags.filename, outcome);
    }

    pub(super) fn snapshot(&mut self, summary: &Value) {
        let path = &self.flags.json_summary;
        if !path.metadata().is_ok_and(|found| !found.is_file()) {
            self.check(path, self.replace(&self.beside_summary("_snapshot"), summary));
        }
    }

    /// Whoever waits for the summary to exist never finds half of one.
    pub(super) fn finish(mut self, summary: &Value) {
        let path = &self.flags.json_summary;
        // Renaming would replace a link or a device, such as `/dev/stdout`, rather than write to it.
        let outcome = match path.symlink_metadata() {
            Ok(found) if !found.is_file() => write_json(path, summary),
            _ => self.replace(path, summary).or_else(|_| write_json(path, summary)),
        };
        if self.check(path, outcome).is_some() {
            fs::remove_file(self.beside_summary("_snapshot")).ok();
        }
    }

    fn replace(&self, path: &Path, summary: &Value) -> io::Result<()> {
        let draft = self.beside_summary("_tmp");
        write_json(&draft, summary).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn beside_summary(&self, suffix: &str) -> PathBuf {
        let mut name = self.flags.json_summary.clone().into_os_string();
        name.push(suffix);
        name.into()
    }

    fn check<T>(&mut self, path: &'a Path, outcome: io::Result<T>) -> Option<T> {
        if let Some(error) = outcome.as_ref().err().filter(|_| !self.failed.contains(&path)) {
            self.failed.push(path);
            self.log.say(Level::Error, None, format_args!("cannot write {}: {error}", path.display()));
        }
        outcome.ok()
    }
}

fn write_json(path: &Path, summary: &Value) -> io::Result<()> {
    fs::write(path, format!("{summary:#}\n"))
}

#[derive(Debug)]
struct Text {
    file: File,
    /// The last row's time and length.
    last: Option<(i64, i64)>,
}

impl Text {
    fn create(path: &Path, header: &str) -> io::Result<Self> {
        let mut file = File::create(path)?;
        file.write_all(header.as_bytes())?;
        Ok(Self { file, last: None })
    }

    /// Readers index by `Time`, so a second row in one second takes the place of the first. A pipe keeps the first.
    fn add_row(&mut self, unix_s: i64, row: &str) -> io::Result<()> {
        let replaced = self.last.filter(|&(time, _)| time == unix_s).map(|(_, length)| length);
        let start = self.file.seek(SeekFrom::Current(-replaced.unwrap_or(0))).ok();
        if start.is_none() && replaced.is_some() {
            return Ok(());
        }
        let outcome = self.file.write_all(row.as_bytes());
        // Half a row, as on a full disk, would shift every cell after it.
        let kept = if outcome.is_ok() { row.len() as u64 } else { 0 };
        if let Some(start) = start.filter(|_| replaced.is_some() || outcome.is_err()) {
            self.file.set_len(start + kept).and_then(|()| self.file.seek(SeekFrom::End(0))).ok();
        }
        self.last = outcome.is_ok().then_some((unix_s, row.len() as i64));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_time_has_two_rows() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut text = Text::create(&path, "Time\n").unwrap();
        for (time, row) in [(1, "1 a\n"), (2, "2 longer\n"), (2, "2 b\n"), (3, "3 c\n")] {
            text.add_row(time, row).unwrap();
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), "Time\n1 a\n2 b\n3 c\n");
    }
}
